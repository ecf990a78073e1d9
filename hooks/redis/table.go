package redis

import (
	"os"
	"strings"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Protocol wires the hook in as [[redis]].
var Protocol = multiplex.Protocol{Name: "redis", NewTable: newTable}

// Table is a [[redis]] table. docs/configuration.md describes its settings.
type Table struct {
	multiplex.Settings
	Upstream      socket.Address   `toml:"upstream"`
	Seeds         []socket.Address `toml:"seeds"`
	SingleServer  bool             `toml:"single_server"`
	Overlap       bool             `toml:"overlap"`
	ClientBuffer  multiplex.Size   `toml:"client_buffer"`
	TLS           bool             `toml:"tls"`
	TLSServerName string           `toml:"tls_server_name"`

	Sentinel             string         `toml:"sentinel"`
	SentinelUser         string         `toml:"sentinel_user"`
	SentinelPasswordFile multiplex.Path `toml:"sentinel_password_file"`
}

func newTable() multiplex.Table {
	t := &Table{Settings: multiplex.DefaultSettings(), ClientBuffer: 256 << 20}
	// Each subscriber and blocked client needs a connection, so the limit is the server's own default.
	t.MaxConnections = 10_000
	return t
}

// Validate implements [multiplex.Table].
func (t *Table) Validate() error {
	switch {
	case t.Upstream == socket.Address{}:
		return multiplex.BadSetting("upstream", `no address is given; add upstream = "127.0.0.1:6379" or "unix:/path"`)
	case t.ClientBuffer < 2*streamBacklog:
		return multiplex.BadSetting("client_buffer", `must be at least "2MiB"`)
	case t.Sentinel == "" && t.SentinelPasswordFile != "":
		return multiplex.BadSetting("sentinel_password_file", `is only for Sentinel; add sentinel = "NAME", the name of the primary`)
	case t.SentinelUser != "" && t.SentinelPasswordFile == "":
		return multiplex.BadSetting("sentinel_user", "a user needs a password; add sentinel_password_file")
	}
	_, err := t.sentinelLogin()
	return err
}

// sentinelLogin returns the AUTH request for sentinels, or nil.
func (t *Table) sentinelLogin() ([]byte, error) {
	if t.SentinelPasswordFile == "" {
		return nil, nil
	}
	content, err := os.ReadFile(string(t.SentinelPasswordFile))
	if err != nil {
		return nil, multiplex.BadSetting("sentinel_password_file", "%w; name a file that the proxy can read", err)
	}
	password := strings.TrimRight(string(content), "\r\n")
	if t.SentinelUser == "" {
		return resp.AppendRequest(nil, "AUTH", password), nil
	}
	return resp.AppendRequest(nil, "AUTH", t.SentinelUser, password), nil
}

// addresses returns the upstream and then the seeds.
func (t *Table) addresses() []socket.Address {
	return append([]socket.Address{t.Upstream}, t.Seeds...)
}
