package php

import (
	"cmp"
	"io/fs"
	"net"
	"net/netip"
	"path/filepath"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Settings is the config file's [php] table. docs/configuration.md describes it.
type Settings struct {
	Dir         multiplex.Path     `toml:"dir"`
	CAFiles     []multiplex.Path   `toml:"ca_files"`
	SocketGroup string             `toml:"socket_group"`
	SocketMode  multiplex.FileMode `toml:"socket_mode"`
}

// DefaultSettings opens the script socket to all users, so that FPM reaches it whoever it runs as. A caller
// learns only the forward proxy's settings and a token for its own process.
func DefaultSettings() Settings { return Settings{SocketMode: 0o666} }

// NewSetup returns the setup of a config that has no tables yet.
func NewSetup(stateDir string, settings Settings) *Setup {
	s := &Setup{
		StateDir: stateDir,
		Dir:      cmp.Or(string(settings.Dir), filepath.Join(stateDir, "php")),
		Access:   socket.Access{Mode: fs.FileMode(settings.SocketMode), Group: settings.SocketGroup},
	}
	for _, file := range settings.CAFiles {
		s.CAFiles = append(s.CAFiles, string(file))
	}
	return s
}

// AddTable takes what PHP needs of a table. Of several that would serve, the first is used.
func (s *Setup) AddTable(protocol string, table multiplex.Table) {
	for _, address := range table.Common().Listen {
		if protocol == "mysql" && address.IsUnix() {
			s.MySQLSocket = cmp.Or(s.MySQLSocket, address.Target)
		}
	}
	proxy, ok := table.(multiplex.ScriptProxy)
	if !ok || s.Forward.Address != "" {
		return
	}
	if route, ok := proxy.ScriptRoute(); ok {
		if address := loopback(route.Listen); address != "" {
			s.Forward = Forward{address, route.Intercept, route.HookStreams, string(table.Common().CAFile)}
		}
	}
}

// loopback returns a way to one of the listeners by TCP on loopback, or "". PHP has no TLS over a socket file,
// and a client from any other address would be kept from targets on loopback.
func loopback(listeners []socket.Address) string {
	for _, address := range listeners {
		if address.IsUnix() {
			continue
		}
		if address.IsLocal() {
			return address.Target
		}
		host, port, _ := net.SplitHostPort(address.Target)
		if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
			return net.JoinHostPort("127.0.0.1", port)
		}
	}
	return ""
}
