package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/internal/admin/view"
	"github.com/hookproxy/hookproxy/internal/config"
	"github.com/hookproxy/hookproxy/internal/printable"
	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

// adminCommand completes a command that talks to the running proxy.
func adminCommand(command *cobra.Command, run func(proxy *admin.Client, args []string) error) *cobra.Command {
	if command.Args == nil {
		command.Args = cobra.NoArgs
	}
	command.Flags().Int("pid", 0, "ask this old `process`, which is draining after an upgrade")
	command.RunE = func(command *cobra.Command, args []string) error {
		proxy, err := adminClient(command)
		if err != nil {
			return err
		}
		return run(proxy, args)
	}
	return command
}

func adminClient(command *cobra.Command) (*admin.Client, error) {
	stateDir, err := config.StateDir(configPath(command))
	if err != nil {
		return nil, explainMissing(command, err)
	}
	if pid, _ := command.Flags().GetInt("pid"); pid != 0 {
		return admin.NewClient(admin.OldSocketPath(stateDir, pid)), nil
	}
	return admin.NewClient(admin.SocketPath(stateDir)), nil
}

// reportCommand completes an admin command that prints one answer, as text or as JSON.
func reportCommand[T any](command *cobra.Command, ask func(proxy *admin.Client, args []string) (T, error), text func(T) string) *cobra.Command {
	show := printer(command, text)
	return adminCommand(command, func(proxy *admin.Client, args []string) error {
		answer, err := ask(proxy, args)
		if err != nil {
			return err
		}
		return show(answer)
	})
}

// printer gives a command --json, and returns what prints a value in the chosen form.
func printer[T any](command *cobra.Command, text func(T) string) func(T) error {
	asJSON := command.Flags().Bool("json", false, "print JSON, on one line")
	return func(value T) error {
		if !*asJSON {
			_, err := io.WriteString(command.OutOrStdout(), text(value))
			return err
		}
		line, err := json.Marshal(value)
		if err == nil {
			_, err = fmt.Fprintln(command.OutOrStdout(), printable.Escape(string(line), ""))
		}
		return err
	}
}

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each hook's clients, connections, calls, waits and pins",
		Long:  "Show each hook's counters since the process started. SAVED counts round trips that were answered locally.",
	}
	return reportCommand(command, func(proxy *admin.Client, _ []string) (admin.Status, error) {
		return proxy.Status(command.Context())
	}, view.Status)
}

func listCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List every coroutine, with its script, state and pin",
		Long:  "List every coroutine, which is one client connection. FOR is the time that it has spent in its state.",
	}
	return reportCommand(command, func(proxy *admin.Client, _ []string) ([]admin.Coroutine, error) {
		return proxy.List(command.Context())
	}, view.List)
}

func patternsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "patterns",
		Short: "List what overlap has learned",
		Long:  "List the runs of reads that are sent early, by page. Literals, keys and the words of URLs are left out.",
	}
	return reportCommand(command, func(proxy *admin.Client, _ []string) ([]pattern.Pattern, error) {
		return proxy.Patterns(command.Context())
	}, view.Patterns)
}

func cancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a coroutine's call, upstream too",
		Long: "Stop the call that a coroutine is waiting for, upstream too. Its script gets an error.\n" +
			"A client that is pinned between calls is disconnected, which ends its transaction and its locks. hookproxy list shows the ids.",
		Example:           "  hookproxy cancel 812\n  hookproxy cancel --disconnect 812",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeCoroutines,
	}
	disconnect := command.Flags().Bool("disconnect", false, "close the client, whatever it is doing")
	return reportCommand(command, func(proxy *admin.Client, args []string) (admin.Coroutine, error) {
		return proxy.Cancel(command.Context(), args[0], *disconnect)
	}, func(co admin.Coroutine) string {
		return printable.Line(fmt.Sprintf("canceled coroutine %d: %s %s", co.ID, co.Hook, co.Call)) + "\n"
	})
}

func completeCoroutines(command *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if proxy, err := adminClient(command); err == nil && len(args) == 0 {
		all, _ := proxy.List(command.Context()) // with no proxy there is nothing to offer
		for _, co := range all {
			ids = append(ids, cobra.CompletionWithDesc(fmt.Sprint(co.ID), co.Hook+", "+string(co.State)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func reloadCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reload",
		Short: "Have the running proxy read its config again",
		Long:  "Do what SIGHUP does, and say how it went. A bad file is refused, and the old config stays.",
	}
	return adminCommand(command, func(proxy *admin.Client, _ []string) error {
		if err := proxy.Reload(command.Context()); err != nil {
			return err
		}
		_, err := fmt.Fprintln(command.OutOrStdout(), "reloaded")
		return err
	})
}

func upgradeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "upgrade",
		Short: "Hand the running proxy's listeners to a new binary",
		Long: "Do what SIGUSR2 does, and say how it went. Put the new binary in the old one's place first.\n" +
			"If it fails to start, the old process stays.",
	}
	return adminCommand(command, func(proxy *admin.Client, _ []string) error {
		pid, err := proxy.Upgrade(command.Context())
		if err == nil {
			_, err = fmt.Fprintln(command.OutOrStdout(), "upgraded; the new pid is", pid)
		}
		return err
	})
}
