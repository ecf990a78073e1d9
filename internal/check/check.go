// Package check finds what would keep a valid config from working on this host:
// in its folders and listeners, at its upstreams, and in FPM's pool files. It changes nothing.
package check

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/internal/config"
	"github.com/hookproxy/hookproxy/internal/server"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const patience = 5 * time.Second

// Level says how bad a finding is.
type Level string

// The levels. Only a problem fails the check.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is one line of a report.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
}

// Report collects the findings about one config.
type Report struct {
	Findings []Finding

	config  *config.Config
	running bool // a proxy has this state_dir
}

// New starts a report.
func New(ctx context.Context, c *config.Config) *Report {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := admin.NewClient(admin.SocketPath(string(c.StateDir))).Status(ctx)
	// The admin socket of another user's proxy cannot be opened, but is there.
	return &Report{config: c, running: !errors.Is(err, admin.ErrNotRunning) && exists(admin.SocketPath(string(c.StateDir)))}
}

// Add adds a finding.
func (r *Report) Add(level Level, format string, args ...any) {
	// Pools share a php.ini, and so its faults.
	if finding := (Finding{level, fmt.Sprintf(format, args...)}); !slices.Contains(r.Findings, finding) {
		r.Findings = append(r.Findings, finding)
	}
}

// Err counts the problems, or is nil.
func (r *Report) Err() error {
	problems := 0
	for _, finding := range r.Findings {
		if finding.Level == Problem {
			problems++
		}
	}
	if problems == 0 {
		return nil
	}
	return fmt.Errorf("problems found: %d", problems)
}

// Listeners checks state_dir, and that each address can be listened on.
func (r *Report) Listeners() {
	if err := r.stateDir(); err != nil {
		r.Add(Problem, "%v", r.config.Locate(multiplex.BadSetting("state_dir", "%w", err)))
	}
	for _, table := range r.config.Tables {
		for _, address := range table.Common().Listen {
			r.listener(address, "listen", table.Locate)
		}
	}
	for _, address := range r.config.MetricsListen {
		r.listener(address, "metrics_listen", r.config.Locate)
	}
}

func (r *Report) stateDir() error {
	dir := string(r.config.StateDir)
	nearest, info := nearestExisting(dir)
	if info == nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; choose another path", nearest)
	}
	// Root may be checking for the service's user, who owns the folder.
	uid := os.Geteuid()
	if uid == 0 || r.running {
		// In a folder of root's that is open to all, the lock shows who that is.
		if lock, err := os.Stat(server.LockPath(dir)); err == nil && info.Sys().(*syscall.Stat_t).Uid == 0 {
			info = lock
		}
		uid = int(info.Sys().(*syscall.Stat_t).Uid)
	} else if err := writable(nearest); err != nil {
		return err
	}
	if exposure := server.Exposure(dir, uid); exposure != "" {
		r.Add(Warning, "%s", exposure)
	}
	return server.CheckStateDir(dir, uid)
}

func (r *Report) listener(address socket.Address, setting string, locate func(error) error) {
	if r.running && accepts(address) {
		r.Add(OK, "%s is served", address)
	} else if err := couldListen(address); err != nil {
		r.Add(Problem, "%v", locate(multiplex.BadSetting(setting, "%w", err)))
	} else {
		r.Add(OK, "%s is free", address)
	}
}

func couldListen(address socket.Address) error {
	if !address.IsUnix() {
		listener, err := socket.Listen(address, socket.Access{})
		if err != nil {
			return err
		}
		return listener.Close()
	}
	if _, err := socket.IsStale(address.Target); err != nil {
		return err
	}
	nearest, _ := nearestExisting(filepath.Dir(address.Target))
	return writable(nearest)
}

func accepts(address socket.Address) bool {
	conn, err := net.DialTimeout(address.Network, address.Target, patience)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil || errors.Is(err, fs.ErrPermission)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func nearestExisting(path string) (string, fs.FileInfo) {
	for !exists(path) && path != "/" {
		path = filepath.Dir(path)
	}
	info, _ := os.Stat(path) // nil for a link that leads nowhere
	return path, info
}

func writable(dir string) error {
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("this user cannot write to %s (%w); run the check as the proxy's user, or choose another path", dir, err)
	}
	return nil
}

// Upstreams reaches each table's upstream.
func (r *Report) Upstreams(ctx context.Context) {
	// Hooks write to state_dir as they open, and the real one may be another user's.
	scratch, err := os.MkdirTemp("", "hookproxy-check-")
	if err != nil {
		r.Add(Problem, "the upstreams were not checked: %v", err)
		return
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	runtime := multiplex.NewRuntime(zap.NewNop(), scratch)
	defer runtime.Close()

	var tables []config.Table
	var services []*multiplex.Service
	for _, table := range r.config.Tables {
		service, err := runtime.Open(table.Protocol, table.Table)
		if err != nil {
			r.Add(Problem, "%v", table.Locate(err))
			continue
		}
		defer service.Close()
		tables, services = append(tables, table), append(services, service)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, result := range admin.CheckUpstreams(ctx, services) {
		if result.Err != nil {
			r.Add(Problem, "%v", tables[i].Locate(multiplex.BadSetting("upstream", "%w%s", result.Err, advice(result.Err))))
		} else {
			r.Add(OK, "%s on %s: %s", services[i].Protocol, services[i].Name(), result.Found)
		}
	}
}

func advice(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "; check the host name"
	}
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return "; start the server, or check the address"
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return "; check that this is the right kind of server, and that no firewall is in the way"
	}
	return ""
}
