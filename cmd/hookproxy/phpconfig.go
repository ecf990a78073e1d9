package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hookproxy/hookproxy/internal/check"
	"github.com/hookproxy/hookproxy/internal/printable"
)

func phpConfigCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "php-config",
		Short: "Print the lines that hook an FPM pool",
		Long: "Print the lines that hook every script of a PHP-FPM pool. Add them to the pool's file and reload FPM.\n" +
			"They stay harmless while the proxy is down: calls then go direct.\n" +
			"What would clash with them in a pool file or its php.ini, such as open_basedir, is named on standard error.",
		Example: "  hookproxy php-config --config /etc/hookproxy/config.toml >> /etc/php/8.2/fpm/pool.d/www.conf",
		Args:    cobra.NoArgs,
	}
	mysqlSocket := mysqlSocketFlag(command)
	pools := command.Flags().StringArray("fpm-pool", nil, "the pool `file` that the lines are for; by default, all in the usual places")
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := loadConfig(command)
		if err != nil {
			return err
		}
		setup := config.PHPSetup()
		obstacles, iniRoots := check.Obstacles(setup, *pools)
		lines, err := setup.PoolLines(*mysqlSocket, iniRoots)
		if err != nil {
			return err
		}
		for _, obstacle := range obstacles {
			fmt.Fprintln(os.Stderr, "before you reload FPM:", printable.Line(obstacle.Text))
		}
		if err := setup.InstallIfMissing(); err != nil {
			fmt.Fprintf(os.Stderr, "%v\nStart the proxy before you reload FPM: pages fail while these files are missing.\n", err)
		}
		_, err = fmt.Fprint(command.OutOrStdout(), lines)
		return err
	}
	return command
}

func mysqlSocketFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("mysql-socket", false,
		`also point PHP's default MySQL sockets at the proxy, for sites that say "localhost"`)
}
