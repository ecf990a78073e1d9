package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ErrNotRunning says that nothing listens on the admin socket.
var ErrNotRunning = errors.New("hookproxy is not running")

const oldSuffix = ".old"

// SocketPath returns the admin socket of the proxy that has this state_dir.
func SocketPath(stateDir string) string { return filepath.Join(stateDir, "admin.sock") }

// OldSocketPath returns the admin socket of a process that is draining after an upgrade.
func OldSocketPath(stateDir string, pid int) string {
	return filepath.Join(stateDir, strconv.Itoa(pid)+oldSuffix)
}

// OldPIDs lists the processes that are draining after an upgrade. It removes the sockets of those that crashed.
func OldPIDs(stateDir string) []int {
	pids := []int{}
	entries, _ := os.ReadDir(stateDir) // if it cannot be read, none can be reached
	for _, entry := range entries {
		name, isOld := strings.CutSuffix(entry.Name(), oldSuffix)
		pid, err := strconv.Atoi(name)
		if !isOld || err != nil || entry.Type() != fs.ModeSocket {
			continue
		}
		conn, err := net.Dial("unix", OldSocketPath(stateDir, pid))
		if err == nil {
			_ = conn.Close()
			pids = append(pids, pid)
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(OldSocketPath(stateDir, pid))
		}
	}
	return pids
}

// Client talks to one admin socket.
type Client struct {
	path string
	http http.Client
}

// NewClient returns a client of the admin socket at path.
func NewClient(path string) *Client {
	return &Client{path: path, http: http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
		MaxIdleConnsPerHost:   16,
		ResponseHeaderTimeout: time.Minute,
	}}}
}

// Reload has the proxy read its config again.
func (c *Client) Reload(ctx context.Context) error {
	_, err := ask[any](ctx, c, http.MethodPost, "/reload")
	return err
}

// Upgrade has the proxy start its binary again, and returns the new pid.
func (c *Client) Upgrade(ctx context.Context) (int, error) {
	return ask[int](ctx, c, http.MethodPost, "/upgrade")
}

// Stop has the proxy begin to drain.
func (c *Client) Stop(ctx context.Context) error {
	_, err := ask[any](ctx, c, http.MethodPost, "/stop")
	return err
}

// ScriptStarts tells an old process that the PHP worker pid is about to run a script.
func (c *Client) ScriptStarts(ctx context.Context, pid int) error {
	_, err := ask[any](ctx, c, http.MethodPost, "/script?pid="+strconv.Itoa(pid))
	return err
}

func ask[T any](ctx context.Context, c *Client, method, target string) (answer T, err error) {
	body, err := c.open(ctx, method, target)
	if err != nil {
		return answer, err
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(body)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(text, &answer)
}

func (c *Client) open(ctx context.Context, method, target string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://hookproxy"+target, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.explain(err)
	}
	if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		text, _ := io.ReadAll(response.Body)
		return nil, errors.New(strings.TrimSpace(string(text)))
	}
	return response.Body, nil
}

func (c *Client) explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%w: nothing listens on %s; start it, or name its file with --config", ErrNotRunning, c.path)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: permission denied; run this as the proxy's user, or with sudo", c.path)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("no answer on %s: %w", c.path, err)
}
