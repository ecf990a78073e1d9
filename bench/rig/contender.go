package rig

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// The contenders' names.
const (
	Direct     = "direct"
	Persistent = "persistent"
	Relay      = "bare relay"
	Twemproxy  = "twemproxy"
	Nginx      = "nginx"
	ProxySQL   = "ProxySQL"
	Hookproxy  = "hookproxy"
	Overlap    = "hookproxy, overlap"
)

// Contender is one way for clients to reach an upstream.
type Contender struct {
	Name string
	// Addr is where clients connect: "host:port" or "unix:/path".
	Addr string
	// Process stands between client and upstream. It is nil for a direct connection.
	Process *testbed.Process
	// Proxy is set if that process is hookproxy.
	Proxy *testbed.Proxy
	// Away is the contender's own path to the upstream, which counts its connections. It is nil at no distance.
	Away *testbed.Away
	// PoolLines go into the pool file of the FPM that serves the contender's pages.
	PoolLines string
}

// Named returns a copy of the contender under another name.
func (c *Contender) Named(name string) *Contender {
	renamed := *c
	renamed.Name = name
	return &renamed
}

// Upstream is a server, as contenders are put in front of it.
type Upstream struct {
	// Hook is "mysql", "redis" or "http".
	Hook string
	// Addr is the server's "host:port".
	Addr string
	// Distance is the round trip to the server; zero for the same host.
	Distance time.Duration
	// TCP makes contenders listen on a port. Otherwise they listen on a unix socket.
	TCP bool
	// CA signed the certificate of a server that is reached by TLS. It is nil for any other.
	CA *testbed.CA
}

// contender starts a contender's path to u. It returns the address at which that path reaches the server.
func (r *Run) contender(name string, u Upstream) (c *Contender, upstream string) {
	c = &Contender{Name: name, Addr: "unix:" + r.Path(u.Hook+".sock")}
	if u.TCP {
		c.Addr = r.Addr()
	}
	if u.Distance == 0 {
		return c, u.Addr
	}
	c.Away = r.Away(u.Addr, u.Distance)
	return c, c.Away.Addr
}

// start runs the program that stands in the contender's middle.
func (r *Run) start(c *Contender, args ...string) *Contender {
	var err error
	c.Process, err = r.Start(testbed.Command{Args: args}, func() error { return testbed.Accepts(c.Addr) })
	r.Check(err)
	return c
}

// Direct is a connection to the server itself.
func (r *Run) Direct(u Upstream) *Contender {
	c, upstream := r.contender(Direct, u)
	c.Addr = upstream
	return c
}

// Persistent is Direct under the name by which a page knows to keep its connection between requests.
func (r *Run) Persistent(u Upstream) *Contender { return r.Direct(u).Named(Persistent) }

// Relay is the bare Go relay.
func (r *Run) Relay(u Upstream) *Contender {
	binary, err := relayBinary()
	r.Check(err)
	c, upstream := r.contender(Relay, u)
	return r.start(c, binary, c.Addr, upstream)
}

var relayBinary = sync.OnceValues(func() (string, error) { return testbed.Build("bench/cmd/relay") })

// Hookproxy is the proxy with one table, at its defaults but for the given lines. For HTTP the table is a route.
func (r *Run) Hookproxy(u Upstream, lines ...string) *Contender {
	c, upstream := r.contender(Hookproxy, u)
	if u.Hook == "http" {
		upstream = u.scheme() + upstream
	}
	return r.startProxy(c, u, append(lines, fmt.Sprintf("upstream = %q", upstream)))
}

// Overlap is Hookproxy for MySQL or Redis, with learned overlap on and the pool hooked.
func (r *Run) Overlap(u Upstream) *Contender {
	return r.Hooked(r.Hookproxy(u, "overlap = true")).Named(Overlap)
}

// Forward is hookproxy as a forward proxy on a TCP port. Its clients name the server themselves.
func (r *Run) Forward(u Upstream, lines ...string) *Contender {
	return r.startProxy(&Contender{Name: Hookproxy, Addr: r.Addr()}, u, lines)
}

func (r *Run) startProxy(c *Contender, u Upstream, lines []string) *Contender {
	if u.CA != nil {
		lines = append(lines, fmt.Sprintf("ca_file = %q", u.CA.File))
	}
	c.Proxy = r.Proxy("[[%s]]\nlisten = [%q]\n%s\n", u.Hook, c.Addr, strings.Join(lines, "\n"))
	c.Process = c.Proxy.Process
	return c
}

// Hooked gives the contender's FPM pool the lines that `hookproxy php-config` prints.
func (r *Run) Hooked(c *Contender) *Contender {
	var err error
	c.PoolLines, err = c.Proxy.Run("php-config")
	r.Check(err)
	return c
}

func (u Upstream) scheme() string {
	if u.CA != nil {
		return "https://"
	}
	return "http://"
}
