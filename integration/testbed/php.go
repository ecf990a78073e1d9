package testbed

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// PHP runs source, which starts with "<?php", in the command-line interpreter and returns what it printed,
// warnings included. Each env is "NAME=value".
func (b *Bed) PHP(source string, env ...string) (string, error) {
	script, err := b.File("script.php", source)
	if err != nil {
		return "", err
	}
	return b.Run(Command{
		Args: []string{"php", "-d", "display_errors=1", "-d", "log_errors=0", "-d", "error_reporting=-1", script},
		Env:  env,
	})
}

// FPMOptions describes a PHP-FPM pool.
type FPMOptions struct {
	// Root is the document root. If it is empty, a new folder is made that holds Files.
	Root string
	// Files maps relative paths to content.
	Files map[string]string
	// Workers is the fixed number of workers; 1 if zero.
	Workers int
	// Pool holds more lines for the pool file, such as the output of php-config, or "user = www-data".
	Pool string
	// INI holds settings that act as if they stood in php.ini.
	INI map[string]string
	// Env holds "NAME=value" variables for the scripts.
	Env []string
}

// FPM is a running PHP-FPM with one pool. PHP's warnings appear in its pages.
type FPM struct {
	*Process
	// Root is the document root, Socket the path of the FastCGI socket, and ConfigFile that of the pool file.
	Root, Socket, ConfigFile string
}

const fpmConfig = `[global]
error_log = /dev/null
daemonize = no
[www]
listen = %s
listen.mode = 0666
listen.backlog = 4096
pm = static
pm.max_children = %d
clear_env = no
catch_workers_output = yes
%s
`

// StartFPM starts PHP-FPM. Its workers run as the current user unless the pool lines name another.
func (b *Bed) StartFPM(o FPMOptions) (*FPM, error) {
	f := &FPM{Root: o.Root, Socket: b.Path("fpm.sock")}
	var err error
	if f.Root == "" {
		if f.Root, err = b.Folder("www", o.Files); err != nil {
			return nil, err
		}
	}
	if f.ConfigFile, err = b.File("fpm.conf", fmt.Sprintf(fpmConfig, f.Socket, cmp.Or(o.Workers, 1), o.Pool)); err != nil {
		return nil, err
	}
	sessions, err := b.Folder("sessions", nil)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(sessions, 0o777|os.ModeSticky); err != nil {
		return nil, err
	}
	// The opcode cache would ignore files as new as ours, and keep one that a test has rewritten.
	ini := map[string]string{
		"display_errors": "1", "html_errors": "0", "session.save_path": sessions,
		"opcache.file_update_protection": "0", "opcache.revalidate_freq": "0",
	}
	maps.Copy(ini, o.INI)
	args := []string{"php-fpm*", "--allow-to-run-as-root", "--force-stderr", "--fpm-config", f.ConfigFile}
	for _, name := range slices.Sorted(maps.Keys(ini)) {
		args = append(args, "-d", name+"="+ini[name])
	}
	var starts int
	f.Process = b.process(Command{Args: args, Env: o.Env}, func() error {
		// FPM listens before it has forked its workers, so only its log tells that all are there.
		seen := strings.Count(f.Log(), "ready to handle connections")
		if seen == starts {
			return fmt.Errorf("%s is not ready", f.Socket)
		}
		starts = seen
		return nil
	})
	return f, f.Start()
}

// Get requests a page such as "/index.php?p=1" and returns its body. A status other than 200 is an error.
func (f *FPM) Get(uri string) (string, error) {
	page, err := f.Do(Request{URI: uri})
	if err == nil && page.Status != 200 {
		err = fmt.Errorf("GET %s: status %d\n%s%s", uri, page.Status, tail(page.Body), tail(page.Stderr))
	}
	return page.Body, err
}

// OldPHP returns the path of the command-line interpreter of PHP "7.4" or "7.3". It has neither curl nor MySQL.
func OldPHP(version string) (string, error) { return findConda("php"+version, "php") }
