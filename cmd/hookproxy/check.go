package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hookproxy/hookproxy/internal/check"
	"github.com/hookproxy/hookproxy/internal/printable"
)

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [POOL_FILE...]",
		Short: "Check the config, the upstreams and FPM pool files",
		Long: `Validate the config, try its listeners, reach each upstream, and look for conflicts in FPM pool files.
It changes nothing, and may run beside the proxy. It exits with 1 if it finds a problem.`,
		Example: "  hookproxy check --fpm-pool /etc/php/8.2/fpm/pool.d/www.conf",
	}
	pools := command.Flags().StringArray("fpm-pool", nil, "an FPM pool `file` to check; the same as naming it as an argument")
	offline := command.Flags().Bool("offline", false, "do not reach the upstreams")
	show := printer(command, func(findings []check.Finding) (text string) {
		for _, finding := range findings {
			text += fmt.Sprintf("%-8s %s\n", finding.Level, printable.Line(finding.Text))
		}
		return text
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		config, err := loadConfig(command)
		if err != nil {
			return err
		}
		report := check.New(command.Context(), config)
		report.Add(check.OK, "%s is valid", configPath(command))
		report.Listeners()
		if !*offline {
			report.Upstreams(command.Context())
		}
		for _, pool := range append(*pools, args...) {
			report.PoolFile(pool)
		}
		return errors.Join(show(report.Findings), report.Err())
	}
	return command
}
