package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Access says who may open a socket file.
type Access struct {
	Mode  fs.FileMode
	Group string // a name or a number; empty keeps the process's group
}

// Listen opens a listener. It replaces a socket file that a crash left
// behind, but never one that a live process serves.
func Listen(address Address, access Access) (net.Listener, error) {
	var config net.ListenConfig
	if address.IsUnix() {
		if err := clearPath(address.Target); err != nil {
			return nil, err
		}
		// Linux gives the file the socket's mode, so nobody gets in before Apply.
		config.Control = func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
		}
	}
	listener, err := config.Listen(context.Background(), address.Network, address.Target)
	if err != nil {
		return nil, explainListen(address, err)
	}
	if address.IsUnix() {
		if err := access.Apply(address.Target); err != nil {
			_ = listener.Close()
			return nil, err
		}
	}
	return listener, nil
}

// Apply gives the file at path this group and mode.
func (a Access) Apply(path string) error {
	if a.Group != "" {
		gid, err := GroupID(a.Group)
		if err != nil {
			return err
		}
		if err := os.Chown(path, -1, gid); err != nil {
			return fmt.Errorf("cannot give the socket to group %q: %w; add the proxy's user to that group", a.Group, err)
		}
	}
	return os.Chmod(path, a.Mode)
}

// GroupID resolves a group's name or number.
func GroupID(group string) (int, error) {
	if gid, err := strconv.Atoi(group); err == nil {
		return gid, nil
	}
	found, err := user.LookupGroup(group)
	if err != nil {
		return 0, fmt.Errorf("there is no group %q; name the group that PHP runs as, such as www-data", group)
	}
	return strconv.Atoi(found.Gid)
}

func clearPath(path string) error {
	if err := CheckPath(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("cannot make the socket's folder: %w; create it for this user, or choose another path", err)
	}
	if stale, err := IsStale(path); !stale {
		return err
	}
	return os.Remove(path)
}

// IsStale reports whether path is a socket file that nobody serves. Its error says that the path is taken.
func IsStale(path string) (bool, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return false, nil // nothing is there, or listening will name the cause
	}
	if info.Mode().Type() != fs.ModeSocket {
		return false, fmt.Errorf("%s exists and is not a socket; move it away, or choose another path", path)
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("%s may be in use by another process (%w); stop it, or choose another path", path, err)
	}
	_ = conn.Close()
	return false, fmt.Errorf("%s is in use by a running process; stop it, or choose another path", path)
}

func explainListen(address Address, err error) error {
	fix := "check the address"
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		fix = "stop the process that has it, or choose another port"
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		fix = "use an address of this host, such as 127.0.0.1"
	case errors.Is(err, fs.ErrPermission) && address.IsUnix():
		fix = "choose a folder that this user can write to"
	case errors.Is(err, fs.ErrPermission):
		fix = "use a port above 1023"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("cannot listen on %s: %w; %s", address, err, fix)
}
