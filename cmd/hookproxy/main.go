// Command hookproxy is a local proxy that runs the MySQL, Redis and HTTP calls
// of blocking clients as coroutines on shared upstream connections.
package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hookproxy/hookproxy/internal/config"
	"github.com/hookproxy/hookproxy/internal/printable"
)

// installedConfig is where the Debian package and the container image keep the config.
const installedConfig = "/etc/hookproxy/config.toml"

func main() {
	if err := rootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, printable.Escape(err.Error(), "\n\t"))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hookproxy",
		Short: "Shared MySQL, Redis and HTTP connections for unmodified PHP",
		Long: `hookproxy runs beside PHP-FPM. Scripts connect to it instead of to MySQL, Redis and HTTP servers.
It answers their logins locally, and runs their calls on a few shared connections.`,
		Example: `  hookproxy init --mysql db.internal:3306 --redis cache.internal:6379
  hookproxy check
  hookproxy run`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringP("config", "c", defaultConfig(), "the config `file`; also set by $HOOKPROXY_CONFIG")
	_ = root.MarkPersistentFlagFilename("config", "toml") // fails only for an unknown flag
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	cobra.EnableCommandSorting = false
	addGroup(root, "Set up:", initCommand(), checkCommand(), phpConfigCommand())
	addGroup(root, "Run:", runCommand(), reloadCommand(), upgradeCommand(), execCommand())
	addGroup(root, "Look inside:", statusCommand(), topCommand(), listCommand(), cancelCommand(), traceCommand(), patternsCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// defaultConfig is the working directory's file, unless only an installed one exists.
func defaultConfig() string {
	path := "config.toml"
	if !exists(path) && exists(installedConfig) {
		path = installedConfig
	}
	return cmp.Or(os.Getenv("HOOKPROXY_CONFIG"), path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func configPath(command *cobra.Command) string { return command.Flag("config").Value.String() }

func loadConfig(command *cobra.Command) (*config.Config, error) {
	c, err := config.Load(configPath(command), protocols)
	return c, explainMissing(command, err)
}

func explainMissing(command *cobra.Command, err error) error {
	if err != nil && !exists(configPath(command)) {
		return fmt.Errorf("%w; name it with --config, or write one with hookproxy init", err)
	}
	return err
}
