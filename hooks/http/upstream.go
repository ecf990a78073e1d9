package http

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// recent is how long a connection may have idled and still be trusted not to be
// closed just now. Servers' idle timeouts start at two seconds.
const recent = time.Second

// errHandshake marks a failure of TLS on a connection that had been made.
var errHandshake = errors.New("TLS handshake with the upstream")

type lease = multiplex.Lease[endpoint, *upstream]

// upstream is a pooled connection. It is dialed blank, and its first borrower
// makes it plain HTTP, TLS to one name, HTTP/2 or a tunnel.
type upstream struct {
	conn      *socket.Conn
	urlPrefix string // set if requests go to a parent proxy

	// These change only while one borrower has the connection to itself.
	blank            bool
	used bool // it has carried an HTTP/1 call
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
	for {
		l := h.pool.TryBorrow(c.target.endpoint, &c.need)
		if l == nil && c.need.http2 && !h.knows(lacksHTTP2, c.target) {
			if err := c.awaitFirstHandshake(); err != nil {
				return nil, err
			}
		}
		if l == nil {
			var err error
			if l, err = h.pool.Borrow(c.co, c.target.endpoint, &c.need); err != nil {
				return nil, err
			}
		}
		if !l.Conn.blank || c.need.name == "" || c.need.purpose == forTunnel {
			return l, nil
		}
		if usable, err := c.handshake(l); usable || err != nil {
			return l, err
		}
	}
}

// awaitFirstHandshake lets one of a burst of calls find out whether one HTTP/2
// connection will serve them all. Whatever it finds, the others go on afterwards.
func (c *call) awaitFirstHandshake() error {
	h, to := c.hook, c.target
	done := h.handshakes.DoChan(fmt.Sprint(to), func() (any, error) {
		first := &call{hook: h, target: to, need: need{name: to.name, http2: true}}
		l, err := h.pool.Borrow(nil, to.endpoint, &first.need)
		usable := err == nil
		if usable && l.Conn.blank {
			usable, err = first.handshake(l)
		}
		if usable {
			l.Release(true)
		}
		return nil, err
	})
	result, err := await(c, done)
	if err != nil {
		return err
	}
	return result.Err
}

// handshake starts TLS on a blank connection. Unless the result is usable, the
// lease has been released: an HTTP/2 connection passes through the pool once, to be shared.
func (c *call) handshake(l *lease) (usable bool, err error) {
	reusable := false
	defer func() {
		if !usable {
			l.Release(reusable)
		}
	}()
	up := l.Conn
	if time.Since(up.rested) > recent && !up.Quiet() {
		return false, nil
	}
	ctx, cancel := c.hook.service.DialContext()
	defer cancel()
	c.watch(up.conn, leftGrace)
	err = c.hook.secure(ctx, up, c.need)
	if cause := c.unwatch(); cause != nil {
		return false, cause
	}
	if err != nil {
		return false, err
	}
	reusable = up.multiplexed.Load() != nil
	if c.need.http2 && !reusable {
		c.hook.learn(lacksHTTP2, c.target)
	}
	return !reusable, nil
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
