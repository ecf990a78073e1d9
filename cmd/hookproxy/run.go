package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/internal/php"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func runCommand() *cobra.Command {
	return &cobra.Command{Use: "run", Short: "Serve clients", Args: cobra.NoArgs, RunE: run}
}

func run(command *cobra.Command, _ []string) error {
	config, err := loadConfig(command)
	if err != nil {
		return err
	}
	logConfig := zap.NewProductionConfig()
	logConfig.Encoding, logConfig.Level = config.LogFormat, zap.NewAtomicLevelAt(config.LogLevel)
	logConfig.DisableStacktrace = true
	log, err := logConfig.Build()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(config.StateDir), 0o755); err != nil {
		return config.Locate(multiplex.BadSetting("state_dir", "%w", err))
	}
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	runtime := multiplex.NewRuntime(log, string(config.StateDir))
	runtime.SetSlowCall(config.SlowCall)
	services := make([]*multiplex.Service, len(config.Tables))
	for i, table := range config.Tables {
		if services[i], err = runtime.Open(table.Protocol, table.Table); err != nil {
			return table.Locate(err)
		}
	}
	setup := config.PHPSetup()
	if err := setup.Install(); err != nil {
		return err
	}
	scriptListener, err := socket.Listen(socket.Unix(setup.SocketPath()), setup.Access)
	if err != nil {
		return config.Locate(multiplex.BadSetting("state_dir", "%w", err))
	}
	defer func() { _ = scriptListener.Close() }()
	scripts := php.NewServer(&runtime.Scripts, log)
	scripts.Use(setup)
	go scripts.Serve(scriptListener)
	for i, table := range config.Tables {
		for _, address := range table.Common().Listen {
			listener, err := socket.Listen(address, table.Common().Access())
			if err != nil {
				return table.Locate(multiplex.BadSetting("listen", "%w", err))
			}
			defer func() { _ = listener.Close() }()
			runtime.SetListeners(append(runtime.Listeners(), listener.Addr()))
			go multiplex.Accept(listener, log, services[i].Admit)
		}
	}
	<-ctx.Done()
	return nil
}
