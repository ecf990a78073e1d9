package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// An upgrade starts the binary again with inheritVariable set to a JSON list of
// names. Descriptor 3 is a pipe for the new process's one report, and the named
// files follow it: the lock by its path, and each listener by its address. Old and
// new releases meet here, so this must not change.
//
// tableflip does the like, but refuses an upgrade while the process before last is
// still draining, and cannot forget a listener that a reload has dropped.
const (
	inheritVariable = "HOOKPROXY_INHERIT"
	reportFD        = 3
	upgradeTimeout  = 20 * time.Second
)

// report is what a new process says once it serves, or has given up.
type report struct {
	Listening []string `json:"listening"`
	Error     string   `json:"error"`
}

// Upgrade hands the listeners to a new process and returns its pid, or changes nothing.
func (s *server) Upgrade() (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pid, taken, err := s.startSuccessor()
	if err != nil {
		s.log.Error("upgrade failed; the old process stays", zap.Error(err))
		return 0, err
	}
	s.upgraded = true
	notify("MAINPID=%d", pid)
	_ = s.lock.Close()
	for address, l := range s.listeners {
		if l.shared = slices.Contains(taken, address.String()); l.shared {
			s.closeListener(address)
		}
	}
	s.log.Info("upgraded; this process ends with its last client", zap.Int("pid", os.Getpid()), zap.Int("new_pid", pid))
	s.admin.SetDraining()
	for _, t := range s.tables {
		s.retire(t.service)
	}
	s.passSignals(pid)
	s.end()
	return pid, nil
}

// passSignals sends on a stop or a reload that came during the upgrade, when its sender could not know the new pid.
func (s *server) passSignals(pid int) {
	if s.stopAsked.Load() {
		_ = syscall.Kill(pid, syscall.SIGTERM) // it fails only if that process has ended already
	}
	for {
		select {
		case received := <-s.changes:
			if received == syscall.SIGHUP {
				_ = syscall.Kill(pid, syscall.SIGHUP)
			}
		default:
			return
		}
	}
}

func (s *server) startSuccessor() (pid int, taken []string, err error) {
	switch {
	case s.ending.Err() != nil:
		return 0, nil, errEnding
	case os.Getpid() == 1:
		return 0, nil, errors.New("a container ends with its first process; replace the container instead")
	}
	names, files := []string{LockPath(s.runtime.StateDir)}, []syscall.Conn{s.lock}
	for address, l := range s.listeners {
		names, files = append(names, address.String()), append(files, l.Listener.(syscall.Conn))
	}

	// The new process takes the admin socket, and reaches this one here.
	e := s.adminEndpoint(admin.OldSocketPath(s.runtime.StateDir, os.Getpid()), s.config)
	l, err := s.listen(&change{}, e, nil)
	if err != nil {
		return 0, nil, err
	}
	s.listeners[e.address] = l
	l.serve(e, s.runtime)
	resumeOverlap := s.runtime.PauseOverlap()
	if pid, taken, err = spawn(names, files); err != nil {
		resumeOverlap()
		err = errors.Join(err, s.config.PHPSetup().Install()) // the new process may have written its own files
		s.closeListener(e.address)
	}
	return pid, taken, err
}

func spawn(names []string, files []syscall.Conn) (pid int, taken []string, err error) {
	reports, reporter, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = reports.Close() }()
	child, err := startAgain(names, append([]syscall.Conn{os.Stdin, os.Stdout, os.Stderr, reporter}, files...))
	_ = reporter.Close()
	if err != nil {
		return 0, nil, fmt.Errorf("cannot start %s: %w", os.Args[0], err)
	}
	var r report
	_ = reports.SetReadDeadline(time.Now().Add(upgradeTimeout))
	if err = json.NewDecoder(reports).Decode(&r); err == nil && r.Error == "" {
		go func() { _, _ = child.Wait() }()
		return child.Pid, r.Listening, nil
	}
	_ = child.Kill()
	state, _ := child.Wait()
	switch {
	case r.Error != "":
		return 0, nil, errors.New(r.Error)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, nil, fmt.Errorf("the new %s was not ready within %v", os.Args[0], upgradeTimeout)
	}
	return 0, nil, fmt.Errorf("the new %s ended before it was ready: %v", os.Args[0], state)
}

// startAgain runs this process's command line. os/exec would put the listeners, which we still serve, in blocking mode.
func startAgain(names []string, files []syscall.Conn) (*os.Process, error) {
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return nil, err
	}
	list, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	attributes := syscall.ProcAttr{Env: append(os.Environ(), inheritVariable+"="+string(list))}
	for _, file := range files {
		raw, err := file.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { attributes.Files = append(attributes.Files, fd) })
		}
		if err != nil {
			return nil, err
		}
	}
	pid, err := syscall.ForkExec(path, os.Args, &attributes)
	if err != nil {
		return nil, err
	}
	return os.FindProcess(pid)
}

// parent is the process that is upgrading to this one. It is nil on a plain start.
type parent struct {
	reporter *os.File
	files    map[string]*os.File
}

func inherit() (*parent, error) {
	list, ok := os.LookupEnv(inheritVariable)
	if !ok {
		return nil, nil
	}
	var names []string
	if err := errors.Join(json.Unmarshal([]byte(list), &names), os.Unsetenv(inheritVariable)); err != nil {
		return nil, fmt.Errorf("%s is for upgrades alone; unset it: %w", inheritVariable, err)
	}
	p := &parent{reporter: os.NewFile(reportFD, "report"), files: map[string]*os.File{}}
	for i, name := range names {
		syscall.CloseOnExec(reportFD + 1 + i)
		p.files[name] = os.NewFile(uintptr(reportFD+1+i), name)
	}
	return p, nil
}

// take returns the inherited file of this name, or nil.
func (p *parent) take(name string) *os.File {
	if p == nil {
		return nil
	}
	defer delete(p.files, name)
	return p.files[name]
}

func (p *parent) report(listeners map[socket.Address]*listener, failure error) {
	if p == nil {
		return
	}
	var r report
	if failure != nil {
		r.Error = failure.Error()
	}
	for address := range listeners {
		r.Listening = append(r.Listening, address.String())
	}
	for _, unused := range p.files {
		_ = unused.Close()
	}
	_ = json.NewEncoder(p.reporter).Encode(r) // a parent that has died needs no report
	_ = p.reporter.Close()
}
