package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

var errStateDirMoved = errors.New("a running proxy cannot move to another folder; change it back, or restart the proxy")

func pidPath(stateDir string) string  { return filepath.Join(stateDir, "hookproxy.pid") }
func lockPath(stateDir string) string { return filepath.Join(stateDir, "lock") }

// claimStateDir makes the folder and locks it. The kernel drops the lock with
// the last process that has it open, so a crash leaves none behind.
func claimStateDir(dir string, parent *parent) (*os.File, error) {
	if err := CheckStateDir(dir, os.Geteuid()); err != nil {
		return nil, err
	}
	if parent != nil {
		if lock := parent.take(lockPath(dir)); lock != nil {
			return lock, nil
		}
		return nil, errStateDirMoved
	}
	if err := makeSafeDir(dir); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(lockPath(dir), os.O_RDWR|os.O_CREATE, 0o600)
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

// makeSafeDir makes a folder that all can enter and only we can change. PHP runs its files with the site's rights.
func makeSafeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("%w; create the folder for this user, or choose another", err)
	}
	if err := checkDir(dir, os.Geteuid()); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&0o011 == 0o011 {
		return err
	}
	return os.Chmod(dir, info.Mode()|0o011)
}

// CheckStateDir reports why dir, which need not exist yet, cannot be the state_dir of the user uid.
func CheckStateDir(dir string, uid int) error {
	const largestPID = 1 << 22
	if socket.CheckPath(admin.OldSocketPath(dir, largestPID)) != nil {
		return fmt.Errorf("%s is too long to hold the proxy's sockets; use a shorter path", dir)
	}
	return checkDir(dir, uid)
}

// checkDir reports how anyone but root and the user uid could replace the files in dir.
func checkDir(dir string, uid int) error {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		resolved = dir
	}
	if err := checkOwners(resolved, uid, false); err != nil {
		return err
	}
	for _, path := range []string{dir, resolved} {
		for ; path != "/"; path = filepath.Dir(path) {
			if err := checkOwners(path, uid, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOwners looks at one step of a path. In a sticky folder, such as /tmp, others can add entries but not replace ours.
func checkOwners(path string, uid int, stickyWillDo bool) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil // it is yet to be made, and making it will name any other cause
	}
	owner, mode := info.Sys().(*syscall.Stat_t), info.Mode()
	const risk = "could replace the files that PHP runs"
	switch {
	case owner.Uid != 0 && int(owner.Uid) != uid:
		return fmt.Errorf("%s belongs to another user (uid %d), who %s; run the proxy as that user, or choose another folder", path, owner.Uid, risk)
	case mode&fs.ModeSymlink != 0 || stickyWillDo && mode&fs.ModeSticky != 0:
	case mode&0o002 != 0 || mode&0o020 != 0 && !isPrivateGroup(owner):
		return fmt.Errorf("%s is writable by other users, who %s; run chmod go-w on it, or choose another folder", path, risk)
	}
	return nil
}

// isPrivateGroup reports whether a file's group is root's, or its owner's own, as with Ubuntu's umask of 002.
func isPrivateGroup(file *syscall.Stat_t) bool {
	owner, userErr := user.LookupId(strconv.Itoa(int(file.Uid)))
	group, groupErr := user.LookupGroupId(strconv.Itoa(int(file.Gid)))
	return file.Gid == 0 || userErr == nil && groupErr == nil && owner.Username == group.Name
}
