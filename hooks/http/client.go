package http

import (
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/hooks/http/socks5"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	maxRequestHead = 64 << 10
	// maxHeld is the largest request that is sent in one piece. It fits the
	// connection's buffer, so none of it leaves before the check for a stale connection.
	maxHeld = 60 << 10
	// bodyLag is how long a small body is waited for. PHP writes it just after the head.
	bodyLag = 5 * time.Millisecond
	// lingerLimit bounds the wait for a client to read our last words.
	lingerLimit = 2 * time.Second
)

// Why a client keeps a connection.
const (
	pinAuthentication = "connection authentication"
	pinUpgrade        = "upgrade"
	pinTunnel         = "tunnel"
)

// client is one client connection.
type client struct {
	hook *hook
	co   *multiplex.Coroutine
	conn *socket.Conn

	// fixed says that the target was settled before the first request: by the route, SOCKS5 or CONNECT.
	fixed     bool
	target    target
	authority string // that target was parsed from, or the route's
	http2     bool   // may be spoken upstream
	lowerCase bool
	timed     bool // header_timeout is running
	starts    bool // it has started a call, whose claim must reach this process
	served    bool // a reply has been sent on this connection

	detour    *detour // nil unless the address that it gave is down
	wantsName bool    // the next request's Host goes to steer

	pinned   *lease
	pinnedTo target
}

// Serve implements multiplex.Hook.
func (h *hook) Serve(co *multiplex.Coroutine) {
	cl := &client{hook: h, co: co, conn: co.Client, http2: h.table.HTTP2}
	defer cl.unpin()
	if h.route != nil {
		cl.fixed, cl.target, cl.authority = true, h.targetOf(*h.route, false), h.route.authority
	}
	cl.expectHeader()
	if first, err := cl.conn.Peek(1); err != nil || h.route == nil && first[0] == socks5.Version && !cl.acceptSOCKS() {
		return
	}
	// The wait between calls is here, where it holds neither a call nor a deep stack.
	for len(cl.conn.Buffered()) > 0 || cl.conn.Fill() == nil {
		if !cl.serveCall() {
			return
		}
	}
}

// serveCall reads a request and answers it. It reports whether another may follow.
func (cl *client) serveCall() bool {
	c := cl.newCall()
	err := cl.readRequest(c)
	if err == nil && c.head.Is(http.MethodConnect) {
		return cl.acceptConnect(c)
	}
	var o order
	if err == nil {
		o, err = cl.prepare(c)
	}
	if errors.Is(err, errNoRequest) {
		return true
	}
	if err != nil {
		cl.reject(err)
		return false
	}

	cl.conn.Rest() // a call that waits holds only its own bytes
	cl.co.Begin(c.text)
	cl.co.OnInterrupt(c)
	outcome := cl.answer(c, o)
	return cl.finish(c, outcome)
}

func (cl *client) newCall() *call {
	c := cl.hook.newCall()
	c.co, c.client, c.sink, c.lowerCase, c.need.http2 = cl.co, cl.conn, cl.conn, cl.lowerCase, cl.http2
	return c
}

// relay runs a call in order, on the client's own connection if it has one.
func (cl *client) relay(c *call) multiplex.Outcome {
	if cl.pinned != nil && cl.pinnedTo == c.target {
		c.kept, cl.pinned = cl.pinned, nil
	}
	cl.co.Relay(cl.hook.effect(c))
	c.run()
	if c.kept != nil {
		cl.unpin()
		cl.pinned, cl.pinnedTo = c.kept, c.target
		cl.co.Pin(pinAuthentication)
	}
	return multiplex.Relayed
}

func (cl *client) unpin() {
	if cl.pinned != nil {
		cl.pinned.Release(false)
		cl.pinned = nil
	}
}

// finish sends the end of the reply, and treats the connection as the call's ending says.
func (cl *client) finish(c *call, outcome multiplex.Outcome) bool {
	if c.failure != nil {
		outcome = multiplex.Failed
		cl.co.OnInterrupt(nil)
		c.logFailure(cl.co.Log())
		_ = cl.conn.SetWriteDeadline(time.Now().Add(lingerLimit))
		// curl and Go send a request again if a kept connection closes without a
		// word. That must not revive a call which the proxy ended on purpose.
		if cl.served && !c.answered && !c.legacy && endedOnPurpose(c.failure) {
			_, _ = cl.conn.Write([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
		}
	}
	err := cl.conn.Flush()
	cl.co.End(outcome)
	if cl.hook.table.StallTimeout > 0 {
		_ = cl.conn.SetWriteDeadline(time.Time{})
	}
	ending, unread := c.ending, c.failure != nil || !c.body.Done() || len(cl.conn.Buffered()) > 0
	c.recycle()
	cl.served = true
	switch {
	case err != nil:
	case ending == stayOpen:
		return true
	case ending == switched:
		cl.relayUpgraded()
	case ending == reset:
		cl.conn.Reset(lingerLimit)
	case unread && (ending == closeDown || cl.conn.TLS() == nil):
		cl.conn.Linger(lingerLimit)
	case ending == closeDown && cl.conn.TLS() != nil:
		_ = cl.conn.CloseWrite()
	}
	return false
}

func endedOnPurpose(cause error) bool {
	return errors.Is(cause, multiplex.ErrCanceled) || errors.Is(cause, multiplex.ErrCallTimeout) ||
		errors.Is(cause, errFirstByte) || errors.Is(cause, errStalled) || errors.Is(cause, errBadReply) || errors.Is(cause, errStartedFailed)
}

// reject answers a request that goes no further.
func (cl *client) reject(cause error) {
	if fault, ok := errors.AsType[*http1.Error](cause); ok {
		cl.co.Log().Warn("bad request", zap.Stringer("client", cl.co.Peer), zap.Error(fault))
		writeError(cl.conn, fault.Status, fault)
		cl.conn.Linger(lingerLimit)
	}
}
