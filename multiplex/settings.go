package multiplex

import (
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Settings are what every table has. docs/configuration.md describes them.
type Settings struct {
	Listen      []socket.Address `toml:"listen"`
	Allow       []socket.Network `toml:"allow"`
	SocketGroup string           `toml:"socket_group"`
	SocketMode  FileMode         `toml:"socket_mode"`
	MaxClients  int              `toml:"max_clients"`

	PoolSize       int           `toml:"pool_size"`
	MaxConnections int           `toml:"max_connections"` // 0 follows PoolSize; read it with ConnectionLimit
	WaitTimeout    time.Duration `toml:"wait_timeout"`
	ConnectTimeout time.Duration `toml:"connect_timeout"`
	CallTimeout    time.Duration `toml:"call_timeout"`
	IdleTimeout    time.Duration `toml:"idle_timeout"`
	MaxLifetime    time.Duration `toml:"max_lifetime"`

	OverlapWindow time.Duration `toml:"overlap_window"`

	CAFile   Path `toml:"ca_file"`
	CertFile Path `toml:"cert_file"`
	KeyFile  Path `toml:"key_file"`
}

// DefaultSettings returns the defaults, of which a protocol may change some.
func DefaultSettings() Settings {
	return Settings{
		SocketMode:     0o660,
		MaxClients:     20_000,
		PoolSize:       16,
		WaitTimeout:    10 * time.Second,
		ConnectTimeout: 10 * time.Second,
		IdleTimeout:    time.Minute,
		MaxLifetime:    30 * time.Minute,
		OverlapWindow:  200 * time.Millisecond,
	}
}

// Common returns s, so that a struct which embeds it is part of the way to a [Table].
func (s *Settings) Common() *Settings { return s }

// ConnectionLimit returns the hard limit on upstream connections.
func (s *Settings) ConnectionLimit() int {
	if s.MaxConnections > 0 {
		return s.MaxConnections
	}
	return max(256, 4*s.PoolSize)
}

// Access returns who may open the table's socket files.
func (s *Settings) Access() socket.Access {
	return socket.Access{Mode: fs.FileMode(s.SocketMode), Group: s.SocketGroup}
}

// Admits reports whether peer may be a client: it is on this host, or in `allow`.
func (s *Settings) Admits(peer socket.Peer) bool {
	return peer.IsLocal() || slices.ContainsFunc(s.Allow, func(network socket.Network) bool {
		return network.Contains(peer.Addr.Addr())
	})
}

// Check validates the common settings.
func (s *Settings) Check() error {
	if len(s.Listen) == 0 {
		return BadSetting("listen", `no address is given; add listen = ["127.0.0.1:PORT"] or ["unix:/path"]`)
	}
	for _, address := range s.Listen {
		if !address.IsLocal() && len(s.Allow) == 0 {
			return BadSetting("listen", `%q can be reached from other hosts; listen on 127.0.0.1, or name their networks with allow = ["10.0.0.0/8"]`, address)
		}
	}
	if s.PoolSize < 1 {
		return BadSetting("pool_size", "must be at least 1")
	}
	if s.SocketGroup != "" {
		if _, err := socket.GroupID(s.SocketGroup); err != nil {
			return BadSetting("socket_group", "%w", err)
		}
	}
	_, err := s.UpstreamTLS()
	return err
}

// SettingError is a mistake in one setting of a table.
type SettingError struct {
	Key string
	Err error
}

// BadSetting reports a mistake in the setting named key. The text gives the cause and the fix.
func BadSetting(key, format string, args ...any) error {
	return &SettingError{Key: key, Err: fmt.Errorf(format, args...)}
}

func (e *SettingError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *SettingError) Unwrap() error { return e.Err }

// Path is a setting that names a file. The config's reader makes it absolute.
type Path string

// Size is a setting in bytes, written as a number or like "64MiB".
type Size int64

// UnmarshalText parses a size.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf(`%q is not a size; write it like "64MiB"`, text)
	}
	*s = Size(n)
	return nil
}

// FileMode is a setting for permissions, written in octal.
type FileMode fs.FileMode

// UnmarshalText parses a mode.
func (m *FileMode) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(strings.TrimPrefix(string(text), "0o"), 8, 9)
	if err != nil {
		return fmt.Errorf(`%q is not a file mode; write it in octal, like "0660"`, text)
	}
	*m = FileMode(n)
	return nil
}
