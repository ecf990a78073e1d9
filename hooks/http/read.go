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
	host, replace := request.Get(http1.Host), cl.hook.route != nil && cl.authority != ""
	c.target, c.manner, c.body = cl.target, mannerOf(request, path), request.Body
	c.request = appendRequest(c.request, request, path, cl.authority, replace)
	if host == nil || cl.hook.route != nil {
		c.scratch = append(c.scratch[:0], cl.authority...)
		host = c.scratch
	}
	c.text = appendURL(append(append(c.text, request.Method...), ' '), c.target.name != "", host, path)
	o := orderOf(request)

	// A request that is held whole can move to another connection if the first was stale.
	room := int64(maxHeld - len(c.request))
	expects := request.Has(http1.Expect)
	if err := cl.takeBody(c); err != nil || c.body.Done() || expects || c.body.Chunked() || c.body.Left() > room {
		return o, err
	}
	_ = cl.conn.SetReadDeadline(time.Now().Add(bodyLag))
	for err == nil && !c.body.Done() && cl.conn.Fill() == nil {
		err = cl.takeBody(c)
	}
	_ = cl.conn.SetReadDeadline(time.Time{})
	return o, err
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
		if cl.hook.parent != nil && cl.target.name == "" { // the name behind the address shows only now
			alias := url.URL{Host: string(request.Get(http1.Host))}
			cl.target.endpoint = cl.hook.parent.reach(endpoint{address: cl.target.address, confined: cl.target.confined}, alias.Hostname(), true)
		}
		return request.Target, nil
	case cl.fixed:
		return path, nil
	case scheme == nil: // as PHP's streams send it
		if authority = request.Get(http1.HookproxyOrigin); authority == nil {
			authority = request.Get(http1.Host)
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

// confined reports whether the client is kept from what only this host can
// reach. A script that has reported to the proxy runs on this host itself.
func (cl *client) confined() bool {
	return cl.hook.offLoopback(cl.conn) && (!cl.co.Peer.IsLocal() || cl.co.Script() == nil)
}
