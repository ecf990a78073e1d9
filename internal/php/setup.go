// Package php is the PHP side of the proxy: the files that hook a script, the settings that load them, and the
// socket on which each script reports its start and end. It knows no hook, only the forward proxy's address.
package php

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Setup is what the PHP side needs to know of one configuration. Its paths are absolute.
type Setup struct {
	// StateDir holds the script socket and the proxy's CA.
	StateDir string
	// Access says who may open the script socket.
	Access socket.Access
	// Dir holds the files that PHP reads.
	Dir string
	// CAFiles are the site's own roots for curl, which the proxy's CA is added to.
	CAFiles []string
	// MySQLSocket is the proxy's first unix listener for MySQL, if it has one.
	MySQLSocket string
	Forward     Forward
}

// Forward describes the forward proxy that scripts' HTTP calls are sent to.
type Forward struct {
	// Address is "host:port". If it is empty, no HTTP call is hooked.
	Address string
	// Intercept lists the hosts whose HTTPS the proxy opens.
	Intercept []string
	// HookStreams sends PHP's streams to the proxy too, which opens all their HTTPS.
	HookStreams bool
	// CAFile holds the roots that the proxy trusts upstream, besides the system's.
	CAFile string
}

// SocketPath returns where scripts report.
func (s *Setup) SocketPath() string { return filepath.Join(s.StateDir, "script.sock") }

// Prepend returns the path of the file that PHP runs before each script.
func (s *Setup) Prepend() string { return s.path("prepend.php") }

func (s *Setup) path(name string) string { return filepath.Join(s.Dir, name) }

// checkPaths refuses paths that PHP would read as something else: inside quotes its ini files expand ${...}
// and escapes, and PHP_INI_SCAN_DIR is split at colons.
func (s *Setup) checkPaths() error {
	for _, path := range []string{s.Dir, s.MySQLSocket} {
		if strings.ContainsAny(path, `"$\:`) || strings.ContainsFunc(path, unicode.IsControl) {
			return fmt.Errorf(`PHP's settings cannot name %q: use a path without " $ \ : or control characters`, path)
		}
	}
	return nil
}
