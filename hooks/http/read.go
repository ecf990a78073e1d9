package http

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
)

func badRequest(status int, reason string) error { return &http1.Error{Status: status, Reason: reason} }

// expectHeader gives the client header_timeout to say what it wants, until relax.
func (cl *client) expectHeader() {
	if limit := cl.hook.table.HeaderTimeout; limit > 0 && !cl.timed {
		cl.timed = true
		_ = cl.conn.SetReadDeadline(time.Now().Add(limit))
	}
}

func (cl *client) relax() {
	if cl.timed {
		cl.timed = false
		_ = cl.conn.SetReadDeadline(time.Time{})
	}
}

// errNoRequest says that only empty lines came, which some clients send after a body (RFC 9112, section 2.2).
var errNoRequest = errors.New("no request")

// readRequest parses a head into c.head, whose bytes last until the client is next read.
func (cl *client) readRequest(c *call) error {
	p := cl.conn.Buffered()
	cl.conn.Discard(len(p) - len(bytes.TrimLeft(p, crlf)))
	for seen := 0; ; seen = len(p) {
		p = cl.conn.Buffered()
		size := http1.HeadSize(p, seen)
		switch {
		case len(p) == 0:
			return errNoRequest
		case size > maxRequestHead || size == 0 && len(p) > maxRequestHead:
			return badRequest(http.StatusRequestHeaderFieldsTooLarge, "the request's line and headers are larger than 64 KiB")
		case size > 0:
			cl.relax()
			cl.conn.Discard(size)
			return c.head.ParseRequest(p[:size])
		case !http1.CouldBeRequest(p):
			return badRequest(http.StatusBadRequest, "this is not an HTTP/1 request")
		}
		cl.expectHeader()
		if err := cl.conn.Fill(); errors.Is(err, os.ErrDeadlineExceeded) {
			return badRequest(http.StatusRequestTimeout, "the request's headers did not come within header_timeout")
		} else if err != nil {
			return badRequest(http.StatusBadRequest, "the request ended within its headers")
		}
	}
}

// prepare makes the call that the request in c.head asks for, with as much of its body as is at hand.
func (cl *client) prepare(c *call) (order, error) {
	request := &c.head
	if token := request.Get(http1.HookproxyScript); token != nil {
		cl.co.Tie(token)
	}
	path, err := cl.aim(request)
	if err != nil {
		return order{}, err
	}
	c.target = cl.target
	c.take(path)
	c.request = appendRequest(c.request, request, path, cl.authority, cl.hook.route != nil && cl.authority != "")
	o := orderOf(request)
	// A client of a proxy that is being replaced goes to the new one with its next call.
	c.last = c.last || cl.pinned == nil && !c.authenticates && !o.start && !cl.starts && cl.co.Leaving()

	// A request that is held whole can be started, and can move on from a stale connection.
	fits := func(limit int) bool { return int64(len(c.request))+c.body.Left() <= int64(limit) }
	switch err := cl.takeBody(c); {
	case err != nil || c.body.Done() || c.expects:
		return o, err
	case o.start:
		return o, cl.gather(c, func() bool { return fits(maxStartedRequest) })
	}
	_ = cl.conn.SetReadDeadline(time.Now().Add(bodyLag))
	err = cl.gather(c, func() bool { return !c.body.Chunked() && fits(maxHeld) })
	_ = cl.conn.SetReadDeadline(time.Time{})
	if !errors.As(err, new(*http1.Error)) {
		err = nil // the upload meets it again, unless it was the deadline
	}
	return o, err
}

// take notes what the call needs to know of the request in c.head, once its target is set.
func (c *call) take(path []byte) {
	host := c.head.Get(http1.Host)
	if route := c.hook.route; route != nil {
		c.scratch = append(c.scratch[:0], route.authority...)
		host = c.scratch
	} else if host == nil {
		host = []byte(c.target.address.Target)
	}
	c.manner, c.body = mannerOf(&c.head, path), c.head.Body
	c.text = appendURL(append(append(c.text, c.head.Method...), ' '), c.target.name != "", host, path)
}

// gather reads the body into c.request for as long as more says so.
func (cl *client) gather(c *call, more func() bool) (err error) {
	for err == nil && !c.body.Done() && more() {
		if err = cl.conn.Fill(); err == nil {
			err = cl.takeBody(c)
		}
	}
	return err
}

// takeBody moves the part of the body that has been read into c.request.
func (cl *client) takeBody(c *call) error {
	n, err := c.body.Span(cl.conn.Buffered())
	c.request = append(c.request, cl.conn.Buffered()[:n]...)
	cl.conn.Discard(n)
	return err
}

// aim sets the client's target for a request, and returns the request's path and query.
func (cl *client) aim(request *http1.Head) (path []byte, err error) {
	scheme, authority, path := http1.SplitTarget(request.Target)
	secure := bytes.EqualFold(scheme, []byte("https"))
	switch {
	case scheme == nil && path[0] != '/' && string(path) != "*":
		return nil, badRequest(http.StatusBadRequest, "the request's target is neither a path nor a URL")
	case scheme != nil && !secure && !bytes.EqualFold(scheme, []byte("http")):
		return nil, badRequest(http.StatusBadRequest, "only http and https URLs are relayed")
	case cl.fixed && cl.hook.route == nil:
		if cl.wantsName {
			cl.steer(hostOf(request))
			cl.wantsName = cl.detour != nil
		}
		if cl.hook.parent != nil && cl.target.name == "" { // the name behind the address shows only now
			cl.target.endpoint = cl.hook.parent.reach(endpoint{address: cl.target.address, confined: cl.target.confined}, hostOf(request), true)
		}
		return request.Target, nil
	case cl.fixed:
		return path, nil
	case scheme == nil: // as PHP's streams send it
		if authority = request.Get(http1.Host); cl.hook.table.HookStreams && request.Has(http1.HookproxyOrigin) {
			authority = request.Get(http1.HookproxyOrigin)
		}
		cl.http2 = false
	}
	if string(authority) != cl.authority || secure != (cl.target.name != "") || cl.authority == "" {
		o, err := parseOrigin(string(authority), secure)
		if err != nil {
			return nil, badRequest(http.StatusBadRequest, "the request names no valid host")
		}
		cl.target, cl.authority = cl.hook.targetOf(o, cl.confined()), string(authority)
	}
	return path, nil
}

// hostOf returns a request's Host without its port.
func hostOf(request *http1.Head) string {
	named := url.URL{Host: string(request.Get(http1.Host))}
	return named.Hostname()
}

// confined reports whether the client is kept from what only this host can
// reach. A script that has reported to the proxy runs on this host itself.
func (cl *client) confined() bool {
	return cl.hook.offLoopback(cl.conn) && (!cl.co.Peer.IsLocal() || cl.co.Script() == nil)
}
