package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// recent is how long a connection may have idled and still be trusted not to be
// closed just now. Servers' idle timeouts start at two seconds.
const recent = time.Second

// handshakePatience is how long calls wait for a shared handshake before they make their own.
const handshakePatience = time.Second

// probation is how soon after a reply a server closes, if it closes after each without saying so.
const probation = 25 * time.Millisecond

// errHandshake marks a failure of TLS on a connection that had been made.
var errHandshake = errors.New("TLS handshake with the upstream")

type lease = multiplex.Lease[endpoint, *upstream]

// upstream is a pooled connection. It is dialed blank, and its first borrower
// makes it plain HTTP, TLS to one name, HTTP/2 or a tunnel.
type upstream struct {
	conn      *socket.Conn
	urlPrefix string // set if requests go to a parent proxy
	resolved  string // the name that was looked up to dial ip; empty if there was none
	ip        netip.Addr
	// ownListener marks a connection to one of our own routes. Kept idle, it would hold up a stop like a running script.
	ownListener bool

	// These change only while one borrower has the connection to itself.
	blank            bool
	used             bool          // it has carried an HTTP/1 call
	reused           bool          // it has been borrowed for a second
	name             string        // as in target
	wantsCertificate bool          // the server asked for a client's, and got none
	rested           time.Time     // when it was dialed, or last released
	idleLimit        time.Duration // from the server's Keep-Alive; 0 if it named none

	multiplexed atomic.Pointer[http.ClientConn] // nil for HTTP/1
}

func newUpstream(conn *socket.Conn) *upstream {
	return &upstream{conn: conn, blank: true, rested: time.Now()}
}

// Capacity implements multiplex.Upstream.
func (u *upstream) Capacity() int {
	if streams := u.multiplexed.Load(); streams != nil {
		return streams.Available() + streams.InFlight()
	}
	return 1
}

// Quiet implements multiplex.Upstream.
func (u *upstream) Quiet() bool {
	if streams := u.multiplexed.Load(); streams != nil {
		return streams.Available() > 0
	}
	return u.conn.Quiet()
}

// Close implements multiplex.Upstream.
func (u *upstream) Close() error {
	if streams := u.multiplexed.Load(); streams != nil {
		return streams.Close()
	}
	return u.conn.Close()
}

// purpose is what a connection is borrowed for.
type purpose uint8

const (
	forCall   purpose = iota
	forStream         // a call that could not be sent a second time, since its body is not kept
	forTunnel
	forProof // that the endpoint is up
)

// need says which connections of an endpoint can serve a borrower.
type need struct {
	purpose purpose
	name    string
	http2   bool // will do
}

// Rate implements multiplex.Fit.
func (n *need) Rate(u *upstream) int {
	const usable, warm = 1, 2
	multiplexed := u.multiplexed.Load() != nil
	switch {
	case u.blank && (n.purpose == forCall || n.purpose == forProof || time.Since(u.rested) < recent):
		return usable
	case u.blank || n.purpose == forTunnel:
		return -1
	case n.purpose == forProof:
		return multiplex.BestFit
	case u.name != n.name || multiplexed && !n.http2:
		return -1
	case multiplexed:
		return multiplex.BestFit
	case n.purpose == forStream && time.Since(u.rested) > recent,
		u.idleLimit > 0 && time.Since(u.rested) > u.idleLimit-recent/2:
		return -1 // the server's close might cross the request
	case n.http2:
		return warm
	}
	return multiplex.BestFit
}

// borrow returns a connection to c.target that is ready for c.need.
func (c *call) borrow() (*lease, error) {
	h := c.hook
	c.need.name = c.target.name
	l := h.pool.TryBorrow(c.target.endpoint, &c.need)
	if l == nil && c.need.http2 && !h.knows(lacksHTTP2, c.target) {
		if err := c.awaitFirstHandshake(); err != nil {
			return nil, err
		}
	}
	return c.ready(l)
}

// ready makes l fit for the call, or another connection if l is nil or has died.
func (c *call) ready(l *lease) (_ *lease, err error) {
	for ; ; l = nil {
		if l == nil {
			if l, err = c.hook.pool.Borrow(c.co, c.target.endpoint, &c.need); err != nil {
				return nil, err
			}
		}
		up := l.Conn
		if !up.blank || c.need.name == "" {
			return l, nil
		}
		if time.Since(up.rested) < recent || up.Quiet() {
			return c.handshake(l)
		}
		l.Release(false)
	}
}

// closesUnannounced watches a connection that has just carried its first call, if its server is not yet
// known to keep any open. A request that met such a close would fail, and could not be sent again.
func (c *call) closesUnannounced(up *upstream) bool {
	if !up.used || up.reused {
		return false
	}
	if up.reused = true; c.hook.knows(keepsAlive, c.target) {
		return false
	}
	_ = up.conn.SetReadDeadline(up.rested.Add(probation))
	err := up.conn.Fill()
	_ = up.conn.SetReadDeadline(time.Time{})
	if !errors.Is(err, os.ErrDeadlineExceeded) || !up.conn.Quiet() {
		return true
	}
	c.hook.learn(keepsAlive, c.target)
	return false
}

// awaitFirstHandshake lets one of a burst of calls find out whether one HTTP/2
// connection will serve them all. A handshake that hangs holds up none of them for long.
func (c *call) awaitFirstHandshake() error {
	h, to := c.hook, c.target
	done := h.handshakes.DoChan(fmt.Sprint(to), func() (any, error) {
		first := &call{hook: h, target: to, need: need{name: to.name, http2: true}}
		return nil, h.leaveInPool(func() (*lease, error) { return first.ready(nil) })
	})
	select {
	case result := <-done:
		return result.Err
	case <-time.After(handshakePatience):
		h.handshakes.Forget(fmt.Sprint(to))
		return nil
	case <-c.death():
		return c.unwatch()
	}
}

// leaveInPool gets a connection for others to find. It runs under singleflight, where a panic would end the process.
func (h *hook) leaveInPool(borrow func() (*lease, error)) error {
	err := errPanicked // until borrow returns
	h.service.Contain(func() {
		var l *lease
		if l, err = borrow(); err == nil {
			l.Release(true)
		}
	})
	return err
}

// handshake starts TLS on a blank connection, and releases it if that fails.
func (c *call) handshake(l *lease) (secured *lease, err error) {
	defer func() {
		if secured == nil {
			l.Release(false)
		}
	}()
	ctx, cancel := c.hook.service.DialContext()
	defer cancel()
	c.watch(l.Conn.conn, leftGrace)
	err = c.hook.secure(ctx, l.Conn, c.need)
	if err = cmp.Or(c.unwatch(), err); err != nil {
		return nil, err
	}
	if l.Conn.multiplexed.Load() != nil {
		l.Share()
	} else if c.need.http2 {
		c.hook.learn(lacksHTTP2, c.target)
	}
	return l, nil
}

// secure runs the TLS handshake, which verifies the server's certificate.
func (h *hook) secure(ctx context.Context, up *upstream, n need) error {
	config := h.upstreamTLS.Clone()
	config.ServerName, config.NextProtos = n.name, []string{"http/1.1"}
	if n.http2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	if len(config.Certificates) == 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			up.wantsCertificate = true
			return &tls.Certificate{}, nil
		}
	}
	if err := up.conn.StartTLSClient(ctx, config); err != nil {
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
			err = fmt.Errorf("%w; if its CA is a private one, name it in ca_file", err)
		}
		return fmt.Errorf("%w: %w", errHandshake, err)
	}
	up.blank, up.name, up.rested = false, n.name, time.Now()
	if up.conn.TLS().ConnectionState().NegotiatedProtocol != "h2" {
		return nil
	}
	return up.multiplex(ctx)
}
