// Package server is the life of one proxy process: it starts, reloads, hands
// its listeners to a new binary, and drains. It knows no protocol.
package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/internal/config"
	"github.com/hookproxy/hookproxy/internal/logging"
	"github.com/hookproxy/hookproxy/internal/php"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

var errEnding = errors.New("this process is draining, and takes no more changes")

type server struct {
	version string
	load    func() (*config.Config, error)
	log     *logging.Logger
	runtime *multiplex.Runtime
	scripts *php.Server
	admin   *admin.Server
	older   *olderProcesses
	lock    *os.File

	// end is called once the process has been upgraded or told to stop.
	ending context.Context
	end    context.CancelFunc
	// cutOff is called when the clients' time is up.
	overdue  context.Context
	cutOff   context.CancelFunc
	retiring sync.WaitGroup
	// stopAsked is set before a stop waits for its turn, and changes holds the signals that wait for theirs.
	stopAsked atomic.Bool
	changes   chan os.Signal

	// mu makes reloads, upgrades and the stop take turns.
	mu        sync.Mutex
	config    *config.Config
	tables    []*table
	listeners map[socket.Address]*listener
	upgraded  bool
	stopping  bool
}

// Run serves the config that load returns, until the process has drained after a stop or an upgrade.
func Run(version string, load func() (*config.Config, error)) error {
	// Signals wait here during start-up, instead of killing the process.
	stops, changes := make(chan os.Signal, 2), make(chan os.Signal, 8)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(changes, syscall.SIGHUP, syscall.SIGUSR2)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the proxy with it
	syscall.Umask(0o022)           // PHP's user must reach the folders that we make

	s := &server{version: version, load: load, changes: changes, listeners: map[socket.Address]*listener{}}
	s.ending, s.end = context.WithCancel(context.Background())
	s.overdue, s.cutOff = context.WithCancel(context.Background())
	if err := s.start(); err != nil {
		return err
	}
	go s.obeyChanges()
	go s.obeyStops(stops)

	<-s.ending.Done()
	s.retiring.Wait()
	s.finish()
	return nil
}

func (s *server) start() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	parent, err := inherit()
	if err != nil {
		return err
	}
	defer func() { parent.report(s.listeners, err) }()
	next, err := s.load()
	if err != nil {
		return err
	}
	stateDir := string(next.StateDir)
	if s.lock, err = claimStateDir(stateDir, parent); err != nil {
		return next.Locate(multiplex.BadSetting("state_dir", "%w", err))
	}
	s.log = logging.New(os.Stderr, next.LogLevel, next.LogFormat)
	s.runtime = multiplex.NewRuntime(s.log.Logger, stateDir)
	s.older = findOlder(s.runtime)
	s.scripts = php.NewServer(&s.runtime.Scripts, s.log.Logger)
	s.scripts.BeforeStart = s.older.scriptStarts
	s.admin = admin.NewServer(s.runtime, s.version, s)
	if err := s.apply(next, parent); err != nil {
		return err
	}
	if err := writePID(stateDir); err != nil {
		s.log.Error("cannot write the pid file", zap.Error(err))
	}
	s.log.Info("ready", zap.String("version", s.version), zap.Int("pid", os.Getpid()), zap.String("state_dir", stateDir))
	if parent == nil {
		notify(daemon.SdNotifyReady)
	}
	return nil
}

func (s *server) obeyChanges() {
	for received := range s.changes {
		// Both log their outcome.
		if received == syscall.SIGHUP {
			_ = s.Reload()
		} else {
			_, _ = s.Upgrade()
		}
	}
}

func (s *server) obeyStops(signals <-chan os.Signal) {
	<-signals
	go s.Stop()
	<-signals
	s.log.Warn("told again to stop; not waiting for clients")
	s.cutOff()
}

// Reload applies the config file again, or changes nothing.
func (s *server) Reload() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.reload(); err != nil {
		s.log.Error("reload refused; the old config stays", zap.Error(err))
		return err
	}
	s.log.Info("reloaded")
	return nil
}

func (s *server) reload() error {
	if s.ending.Err() != nil {
		return errEnding
	}
	next, err := s.load()
	if err != nil {
		return err
	}
	if next.StateDir != s.config.StateDir {
		return next.Locate(multiplex.BadSetting("state_dir", "%w", errStateDirMoved))
	}
	return s.apply(next, nil)
}

// Stop lets running scripts and transactions finish, and then ends the process.
func (s *server) Stop() {
	s.stopAsked.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return
	}
	s.stopping = true
	s.log.Info("stopping once running scripts have finished", zap.Duration("drain_timeout", s.config.DrainTimeout))
	if s.config.DrainTimeout > 0 {
		time.AfterFunc(s.config.DrainTimeout, s.cutOff)
	}
	if s.upgraded {
		return
	}
	notify(daemon.SdNotifyStopping)
	s.admin.SetDraining()
	s.scripts.Use(&php.Setup{}) // new scripts make their HTTP calls directly
	s.retiring.Go(s.drain)
	s.retiring.Go(func() { s.older.stop(s.overdue) })
	s.end()
}

func (s *server) finish() {
	grace, cancel := context.WithTimeout(s.overdue, closeTimeout)
	defer cancel()
	await(grace, func() bool { return !s.admin.Answering() })
	s.mu.Lock()
	defer s.mu.Unlock()
	for address := range s.listeners {
		s.closeListener(address)
	}
	if !s.upgraded {
		_ = os.Remove(pidPath(s.runtime.StateDir))
	}
	s.log.Info("stopped", zap.Int("pid", os.Getpid()))
}

// notify tells systemd, if it started the process.
func notify(format string, args ...any) {
	_, _ = daemon.SdNotify(false, fmt.Sprintf(format, args...))
}
