package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/internal/admin/view"
)

// The escape sequences of top.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l"
	leaveScreen = "\x1b[?25h\x1b[?1049l"
	clearScreen = "\x1b[H\x1b[J"
)

func traceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trace [TEXT]",
		Short: "Show the next page's calls as a waterfall",
		Long: `Wait for the next page whose method and URL contain TEXT, and show its calls on all hooks as a waterfall.
It marks what was answered locally, what overlapped, and what was repeated.

Pages are known through the lines of hookproxy php-config. Their MySQL and Redis calls are known on unix listeners.`,
		Example: "  hookproxy trace /checkout\n  hookproxy trace --slower 500ms --count 10 --json",
		Args:    cobra.MaximumNArgs(1),
	}
	var filter admin.Filter
	command.Flags().DurationVar(&filter.Slower, "slower", 0, "only pages that take at least this `time`")
	command.Flags().BoolVar(&filter.Literals, "literals", false, "show calls as they were sent, with whatever secrets they hold")
	count := command.Flags().UintP("count", "n", 1, "the `number` of pages to show; 0 goes on until Ctrl-C")
	timeout := command.Flags().Duration("timeout", 0, "give up after this `time`")
	show := printer(command, func(page admin.Page) string {
		width, _ := screenSize()
		return view.Waterfall(page, width) + "\n"
	})
	return adminCommand(command, func(proxy *admin.Client, args []string) error {
		if len(args) > 0 {
			filter.Match = args[0]
		}
		ctx := command.Context()
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, *timeout, fmt.Errorf(
				"no matching page within %v; does the FPM pool have the lines of hookproxy php-config?", *timeout))
			defer cancel()
		}
		var shown uint
		var printErr error
		err := proxy.Trace(ctx, filter, func() { command.PrintErrln("waiting for a page...") }, func(page admin.Page) bool {
			printErr, shown = show(page), shown+1
			return printErr == nil && shown != *count
		})
		return errors.Join(err, printErr)
	})
}

func topCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "top",
		Short: "Watch the hooks and the slowest calls, live",
		Long:  "Show each hook's rates and the slowest calls of each interval, until q or Ctrl-C. Into a pipe, it prints one screen after another.",
	}
	interval := command.Flags().DurationP("interval", "i", time.Second, "the `time` between screens, from 100ms to 30s")
	count := command.Flags().UintP("count", "n", 0, "the `number` of screens to show; 0 is no limit")
	return adminCommand(command, func(proxy *admin.Client, _ []string) error {
		if *interval < 100*time.Millisecond || *interval > 30*time.Second {
			return errors.New("--interval must be from 100ms to 30s")
		}
		ctx, quit := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer quit()
		out := command.OutOrStdout()
		live := *count == 0 && term.IsTerminal(int(os.Stdout.Fd()))
		if live {
			var restore func()
			out, restore = takeScreen(quit)
			defer restore()
		}
		for shown := uint(0); *count == 0 || shown < *count; shown++ {
			seen, err := proxy.Watch(ctx, *interval)
			if err != nil && shown > 0 { // an upgrade ends the process that was asked
				seen, err = proxy.Watch(ctx, *interval)
			}
			if ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			width, height := screenSize()
			screen := view.Top(seen, width, height-1)
			if live {
				screen = clearScreen + screen
			} else {
				screen += "\n"
			}
			if _, err := io.WriteString(out, screen); err != nil {
				return err
			}
		}
		return nil
	})
}

// takeScreen switches to the terminal's second screen, and calls quit on q, Ctrl-C or Ctrl-D.
func takeScreen(quit func()) (screen io.Writer, restore func()) {
	fmt.Print(enterScreen)
	keyboard := int(os.Stdin.Fd())
	before, err := term.MakeRaw(keyboard)
	if err != nil {
		return os.Stdout, func() { fmt.Print(leaveScreen) }
	}
	go func() {
		defer quit()
		for key := []byte{0}; key[0] != 'q' && key[0] != 3 && key[0] != 4; {
			if _, err := os.Stdin.Read(key); err != nil {
				return
			}
		}
	}()
	// A Terminal adds the carriage returns that raw mode leaves out.
	return term.NewTerminal(os.Stdout, ""), func() {
		_ = term.Restore(keyboard, before)
		fmt.Print(leaveScreen)
	}
}

// screenSize returns the size of the terminal. A pipe's lines are not cut.
func screenSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || width == 0 {
		return math.MaxInt32, 30
	}
	return width, height
}
