// Package testbed runs real programs for the integration tests, the demo and the benchmark: databases, PHP,
// nginx and the built hookproxy binary, each in a scratch folder and on free loopback ports.
//
// A [Bed] returns errors and needs no test. [For] and [Once] wrap one for tests. The package knows the
// proxy only as its users do: by its command line, its config file and its sockets.
package testbed

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// janitorScript outlives this process, however that ends. It is told which process groups are alive, and
// when its input closes it kills them and removes the scratch folder.
const janitorScript = `
trap '' INT TERM HUP
groups=' '
while read -r change id; do
	case $change$groups in
	+*) groups="$groups$id " ;;
	-*" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
	esac
done
for id in $groups; do kill -9 "-$id"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`

// Bed is a scratch folder and the programs that run in it. Its methods are safe for concurrent use.
type Bed struct {
	// Dir is the scratch folder. Its path is short enough for unix sockets, and other users may enter it.
	Dir string

	janitor *exec.Cmd
	orders  io.WriteCloser // the janitor's input
	serial  atomic.Int64

	mu      sync.Mutex
	closers []func() error
}

// New makes an empty bed. The bed is cleaned up by Close, or else when this process ends.
func New() (*Bed, error) {
	dir, err := os.MkdirTemp("/tmp", "hookproxy-")
	if err != nil {
		return nil, err
	}
	b := &Bed{Dir: dir, janitor: exec.Command("sh", "-c", janitorScript, "janitor", dir)}
	b.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if b.orders, err = b.janitor.StdinPipe(); err == nil {
		err = errors.Join(os.Chmod(dir, 0o755), b.janitor.Start())
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return b, nil
}

// Close ends all programs and removes the scratch folder. It reports a data race or a panic in any proxy.
func (b *Bed) Close() error {
	b.mu.Lock()
	closers := b.closers
	b.closers = nil
	b.mu.Unlock()

	var errs []error
	for _, closer := range slices.Backward(closers) {
		errs = append(errs, closer())
	}
	return errors.Join(append(errs, b.orders.Close(), b.janitor.Wait())...)
}

// OnClose has Close call f, before it undoes anything that was set up earlier.
func (b *Bed) OnClose(f func() error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closers = append(b.closers, f)
}

// Path returns an unused path in the scratch folder that ends in name.
func (b *Bed) Path(name string) string {
	return filepath.Join(b.Dir, fmt.Sprintf("%d-%s", b.serial.Add(1), name))
}

// Folder makes a new folder in the scratch folder, with the given files (relative path to content) in it.
func (b *Bed) Folder(name string, files map[string]string) (string, error) {
	dir := b.Path(name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return "", err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// File writes a new file in the scratch folder and returns its path.
func (b *Bed) File(name, content string) (string, error) {
	path := b.Path(name)
	return path, os.WriteFile(path, []byte(content), 0o644)
}

// Addr returns a free "127.0.0.1:port" that stays reserved until Close, also while nothing listens on it.
// It panics if the machine has no port to give.
func (b *Bed) Addr() string {
	// Ports below the kernel's ephemeral range are never taken by an outgoing connection. Holding the UDP
	// port of the same number keeps every other bed away, in this process or another.
	const first, count = 10000, 22000
	var err error
	for range 1000 {
		addr := "127.0.0.1:" + strconv.Itoa(first+rand.IntN(count))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", addr); err != nil {
			_ = claim.Close()
			continue
		}
		_ = probe.Close()
		b.OnClose(claim.Close)
		return addr
	}
	panic(fmt.Errorf("testbed: no free port: %w", err))
}
