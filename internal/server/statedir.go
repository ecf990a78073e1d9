package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

var errStateDirMoved = errors.New("a running proxy cannot move to another folder; change it back, or restart the proxy")

func pidPath(stateDir string) string { return filepath.Join(stateDir, "hookproxy.pid") }

// LockPath returns the file that keeps a second instance out.
func LockPath(stateDir string) string { return filepath.Join(stateDir, "lock") }

// claimStateDir makes the folder and locks it. The kernel drops the lock with
// the last process that has it open, so a crash leaves none behind.
func claimStateDir(dir string, parent *parent) (*os.File, error) {
	if err := CheckStateDir(dir, os.Geteuid()); err != nil {
		return nil, err
	}
	if parent != nil {
		if lock := parent.take(LockPath(dir)); lock != nil {
			return lock, nil
		}
		return nil, errStateDirMoved
	}
	if err := makeSafeDir(dir); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(LockPath(dir), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%w; give the folder to this user, or choose another", err)
	}
	// A file system that has no locks still leaves the admin socket, which is never taken over.
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		_ = lock.Close()
		pid, _ := os.ReadFile(pidPath(dir))
		return nil, fmt.Errorf("%s is in use by a running hookproxy (pid %s); stop it, or give each instance its own state_dir",
			dir, strings.TrimSpace(string(pid)))
	}
	return lock, nil
}

func writePID(stateDir string) error {
	path := pidPath(stateDir)
	if err := os.WriteFile(path+".new", fmt.Appendln(nil, os.Getpid()), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// CheckStateDir reports why dir, which need not exist yet, cannot be the state_dir of the user uid.
func CheckStateDir(dir string, uid int) error {
	const largestPID = 1 << 22
	if socket.CheckPath(admin.OldSocketPath(dir, largestPID)) != nil {
		return fmt.Errorf("%s is too long to hold the proxy's sockets; use a shorter path", dir)
	}
	return checkOwners(dir, uid)
}
