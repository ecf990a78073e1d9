package main

import (
	"fmt"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"
)

func execCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command with its PHP hooked",
		Long: "Run a command so that any PHP in it is hooked, as php-config's lines hook an FPM pool.\n" +
			"The command takes this process's place, with its input, signals and exit status.",
		Example: "  hookproxy exec --config /etc/hookproxy/config.toml -- php artisan queue:work",
		Args:    cobra.MinimumNArgs(1),
	}
	command.Flags().SetInterspersed(false)
	mysqlSocket := mysqlSocketFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		config, err := loadConfig(command)
		if err != nil {
			return err
		}
		program, err := exec.LookPath(args[0])
		if err != nil {
			return err
		}
		environment, err := config.PHPSetup().Environment(command.Context(), args, *mysqlSocket)
		if err != nil {
			return err
		}
		return fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, args, environment))
	}
	return command
}
