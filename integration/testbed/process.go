package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a server with its own process group. It can be stopped and started again, on the same
// addresses and with the same files.
type Process struct {
	// Command is what Start runs. It may be changed while the server is down.
	Command Command
	// LogFile receives the standard output and error of every run.
	LogFile string

	bed     *Bed
	ready   func() error
	current atomic.Pointer[run]
}

// run is one life of a Process.
type run struct {
	pid   int
	sweep func()
	ended chan struct{}
	err   error // how it ended; set before ended is closed
}

// Start runs a server until the bed closes, and waits until ready, if not nil, returns nil.
func (b *Bed) Start(c Command, ready func() error) (*Process, error) {
	p := b.process(c, ready)
	return p, p.Start()
}

func (b *Bed) process(c Command, ready func() error) *Process {
	p := &Process{Command: c, LogFile: b.Path(filepath.Base(c.Args[0]) + ".log"), bed: b, ready: ready}
	b.OnClose(func() error { p.Kill(); return nil })
	return p
}

// Start starts the server again after Stop or Kill, and waits until it is ready.
func (p *Process) Start() error {
	cmd, err := p.bed.command(context.Background(), p.Command)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(p.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	sweep, err := p.bed.launch(cmd)
	if err != nil {
		return err
	}
	r := &run{pid: cmd.Process.Pid, sweep: sweep, ended: make(chan struct{})}
	go func() {
		r.err = cmd.Wait()
		close(r.ended)
	}()
	p.current.Store(r)
	if p.ready == nil {
		return nil
	}

	var died error
	err = Await(func() error {
		select {
		case <-r.ended:
			died = errors.Join(errors.New("it exited"), r.err)
			return nil
		default:
			return p.ready()
		}
	})
	if err = errors.Join(err, died); err != nil {
		p.Kill()
		return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(cmd.Path), err, tail(p.Log()))
	}
	return nil
}

// PID returns the id of the process that Start started, which is also that of its process group.
func (p *Process) PID() int { return p.current.Load().pid }

// Signal sends sig to the process that Start started.
func (p *Process) Signal(sig syscall.Signal) error { return syscall.Kill(p.PID(), sig) }

// Wait waits, for at most Patience, until the process that Start started has ended, and tells how it did.
func (p *Process) Wait() error {
	r := p.current.Load()
	select {
	case <-r.ended:
		return r.err
	case <-time.After(Patience):
		return fmt.Errorf("%s is still running", p.Command.Args[0])
	}
}

// Stop asks the server and its children to end, with SIGTERM, and waits for that.
func (p *Process) Stop() error {
	defer p.Kill()
	if err := syscall.Kill(-p.PID(), syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait()
}

// Kill ends the server and its children at once, as a crash would.
func (p *Process) Kill() {
	if r := p.current.Load(); r != nil {
		r.sweep()
		<-r.ended
	}
}

// Restart is Stop and then Start.
func (p *Process) Restart() error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.Start()
}

// Freeze suspends the server: its connections stay open, and nothing is answered until Thaw.
func (p *Process) Freeze() error {
	if err := syscall.Kill(-p.PID(), syscall.SIGSTOP); err != nil {
		return err
	}
	return Await(p.stopped) // each thread runs on until it takes the signal
}

// Thaw lets a frozen server go on.
func (p *Process) Thaw() error { return syscall.Kill(-p.PID(), syscall.SIGCONT) }

// Log returns all that the server has printed so far.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.LogFile)
	return string(log)
}

// AwaitLog waits until the log holds text.
func (p *Process) AwaitLog(text string) error {
	return Await(func() error {
		if log := p.Log(); !strings.Contains(log, text) {
			return fmt.Errorf("no %q in the log:\n%s", text, tail(log))
		}
		return nil
	})
}
