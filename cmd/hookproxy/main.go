// Command hookproxy is a local proxy that runs the MySQL, Redis and HTTP calls
// of blocking clients as coroutines on shared upstream connections.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hookproxy/hookproxy/internal/config"
)

func main() {
	root := &cobra.Command{
		Use:           "hookproxy",
		Short:         "Shared MySQL, Redis and HTTP connections for unmodified PHP",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringP("config", "c", "config.toml", "the config `file`")
	root.AddCommand(
		runCommand(),
		phpConfigCommand(),
		execCommand(),
	)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func loadConfig(command *cobra.Command) (*config.Config, error) {
	return config.Load(command.Flag("config").Value.String(), protocols)
}
