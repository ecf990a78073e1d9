package http

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Protocol wires in the [[http]] tables.
var Protocol = multiplex.Protocol{Name: "http", NewTable: func() multiplex.Table { return newTable() }}

// Table is one [[http]] table. docs/configuration.md describes its settings.
type Table struct {
	multiplex.Settings
	Upstream string `toml:"upstream"`

	Intercept   []string `toml:"intercept"`
	HookStreams bool     `toml:"hook_streams"`
	Overlap     []string `toml:"overlap"`
	HTTP2       bool     `toml:"http2"`

	ParentProxy    string         `toml:"parent_proxy"`
	ParentAuthFile multiplex.Path `toml:"parent_auth_file"`
	ParentExcept   []string       `toml:"parent_except"`

	FirstByteTimeout time.Duration `toml:"first_byte_timeout"`
	StallTimeout     time.Duration `toml:"stall_timeout"`
	HeaderTimeout    time.Duration `toml:"header_timeout"`
}

func newTable() *Table {
	t := &Table{
		Settings:      multiplex.DefaultSettings(),
		HTTP2:         true,
		ParentExcept:  []string{"localhost", "127.0.0.0/8", "::1"},
		HeaderTimeout: time.Minute,
	}
	// Neither may fail a call that works directly: curl waits as long, and each FPM worker has its own connections.
	t.ConnectTimeout, t.MaxConnections = 5*time.Minute, 1024
	return t
}

// Validate implements multiplex.Table.
func (t *Table) Validate() error {
	_, err := t.policy()
	return err
}

// ScriptRoute implements multiplex.ScriptProxy.
func (t *Table) ScriptRoute() (multiplex.ScriptRoute, bool) {
	return multiplex.ScriptRoute{Listen: t.Listen, Intercept: t.Intercept, HookStreams: t.HookStreams}, t.Upstream == ""
}

// policy is a table's settings in the form that calls use.
type policy struct {
	route     *origin // nil for a forward proxy
	intercept hostList
	overlap   prefixList
	parent    *parent // nil if there is none
}

func (t *Table) policy() (p policy, err error) {
	if p.route, err = t.route(); err != nil {
		return p, err
	}
	if p.intercept, err = parseHostList(t.Intercept); err != nil {
		return p, multiplex.BadSetting("intercept", "%w", err)
	}
	if p.overlap, err = parsePrefixList(t.Overlap, p.route); err != nil {
		return p, multiplex.BadSetting("overlap", "%w", err)
	}
	p.parent, err = t.parent()
	return p, err
}

func (t *Table) route() (*origin, error) {
	const forwardOnly = "only a forward proxy has this setting; remove it, or remove upstream"
	switch {
	case t.Upstream == "" && t.CertFile != "":
		return nil, multiplex.BadSetting("cert_file", "a forward proxy would show this certificate to any host, for any client; use a table with an upstream")
	case t.Upstream == "":
		return nil, nil
	case len(t.Intercept) > 0:
		return nil, multiplex.BadSetting("intercept", forwardOnly)
	case t.HookStreams:
		return nil, multiplex.BadSetting("hook_streams", forwardOnly)
	case strings.HasPrefix(t.Upstream, "unix:"):
		address, err := socket.ParseAddress(t.Upstream)
		if err != nil {
			return nil, multiplex.BadSetting("upstream", "%w", err)
		}
		return &origin{address: address}, nil
	}
	route, err := parseOriginURL(t.Upstream)
	if err != nil {
		return nil, multiplex.BadSetting("upstream", "%w", err)
	}
	return &route, nil
}

// origin is a server as a URL names it.
type origin struct {
	address   socket.Address
	secure    bool
	authority string // what a client would send as Host; empty for a socket file
}

// parseOrigin reads a host with an optional port.
func parseOrigin(authority string, secure bool) (origin, error) {
	named := url.URL{Host: strings.ToLower(authority)}
	host, port, usual := named.Hostname(), named.Port(), "80"
	if secure {
		usual = "443"
	}
	if port == "" {
		port = usual
	}
	address, err := socket.ParseAddress(net.JoinHostPort(host, port))
	if err == nil && (host == "" || address.IsUnix()) {
		err = errors.New("the host is missing")
	}
	return origin{address, secure, strings.TrimSuffix(authority, ":"+usual)}, err
}

// parseOriginURL never quotes text in an error, since it may hold a password.
func parseOriginURL(text string) (origin, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return origin{}, errors.New(`this is not an HTTP URL; write it like "https://api.example.com" or "http://10.0.0.5:8080"`)
	case u.User != nil:
		return origin{}, errors.New("the URL holds a user name; remove it, since no password stands in this file")
	case len(u.Path) > 1 || u.RawQuery != "" || u.Fragment != "":
		return origin{}, errors.New("the URL has a path or a query; end it after the host, since each request keeps its own")
	}
	return parseOrigin(u.Host, u.Scheme == "https")
}
