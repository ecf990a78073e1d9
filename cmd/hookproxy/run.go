package main

import (
	"github.com/spf13/cobra"

	"github.com/hookproxy/hookproxy/internal/config"
	"github.com/hookproxy/hookproxy/internal/server"
)

func runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Serve clients",
		Long: `Serve clients in the foreground, and log to standard error.

  SIGHUP           reads the config again; a bad file is refused, and the old config stays
  SIGUSR2          hands the listeners to a new binary; if that fails to start, the old one stays
  SIGTERM, SIGINT  finishes running scripts and transactions, up to drain_timeout; a second one stops at once`,
		Example: "  hookproxy run --config /etc/hookproxy/config.toml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return server.Run(buildVersion(), func() (*config.Config, error) { return loadConfig(command) })
		},
	}
}
