package testbed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ErrNotTested marks a server that comes from conda-forge, on a machine that has no micromamba to install
// it. It is the only missing program that skips a test, and never in CI.
var ErrNotTested = errors.New("NOT TESTED: micromamba is not installed")

// Find locates a program in PATH or in the folders where Debian keeps servers. The name may be a pattern.
func Find(name string) (string, error) {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", "/usr/local/sbin") {
		if matches, _ := filepath.Glob(filepath.Join(dir, name)); len(matches) > 0 {
			return matches[len(matches)-1], nil
		}
	}
	return "", fmt.Errorf("%s is not installed; run `make setup`", name)
}

// findConda locates a program in one of the environments that scripts/setup.sh makes.
func findConda(environment, name string) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, environment, "bin", name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
		return "", fmt.Errorf("%s from conda-forge was %w", name, ErrNotTested)
	}
	return "", fmt.Errorf("%s is not installed; run `make setup`", path)
}

// cacheDir returns the folder that keeps what is too slow to make for every run.
func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "hookproxy"), err
}

// exclusively runs f while no other process does so for the same path.
func exclusively(path string, f func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return f()
}

// Command is a program to run.
type Command struct {
	// Args holds the program, by path or as Find takes it, and its arguments.
	Args []string
	// Env holds "NAME=value" additions to this process's environment, from which proxy variables are removed.
	Env []string
	// Dir is the working directory; the scratch folder if empty.
	Dir string
	// Stdin is the input of a program that is run to its end.
	Stdin string
	// User, if set, is whom to run as. Only root can use it.
	User *syscall.Credential
}

func (b *Bed) command(ctx context.Context, c Command) (*exec.Cmd, error) {
	path := c.Args[0]
	if !filepath.IsAbs(path) {
		var err error
		if path, err = Find(path); err != nil {
			return nil, err
		}
	}
	cmd := exec.CommandContext(ctx, path, c.Args[1:]...)
	cmd.Dir = cmp.Or(c.Dir, b.Dir)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), proxyVariable.MatchString), c.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: c.User}
	return cmd, nil
}

var proxyVariable = regexp.MustCompile(`(?i)^(http|https|all|no)_proxy=`)

// launch starts cmd in the janitor's care. The returned function kills what is left of its process group.
func (b *Bed) launch(cmd *exec.Cmd) (sweep func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	group := cmd.Process.Pid
	_, _ = fmt.Fprintln(b.orders, "+", group)
	return sync.OnceFunc(func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		_, _ = fmt.Fprintln(b.orders, "-", group)
	}), nil
}

// Run runs a program to its end, for at most five minutes, and returns its standard output.
// If it fails, the error wraps an *exec.ExitError and quotes all that it printed.
func (b *Bed) Run(c Command) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	cmd, err := b.command(ctx, c)
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	cmd.WaitDelay = 10 * time.Second
	sweep, err := b.launch(cmd)
	if err != nil {
		return "", err
	}
	defer sweep()
	if err := cmd.Wait(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", filepath.Base(cmd.Path), err, tail(stdout.String()), tail(stderr.String()))
	}
	return stdout.String(), nil
}

// tail shortens output for an error message.
func tail(output string) string {
	const limit = 8 << 10
	if len(output) <= limit {
		return output
	}
	return "[...]" + output[len(output)-limit:]
}
