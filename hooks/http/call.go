package http

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// maxRefusals is how often one call may be turned away by HTTP/2 servers, unprocessed.
const maxRefusals = 5

// sink is where a reply goes: a client, or a spool until one claims it.
type sink interface {
	io.Writer
	Flush() error
}

// ending is what becomes of the client's connection after a reply.
type ending uint8

const (
	stayOpen  ending = iota
	closeDown        // in good order; the framing shows whether the reply was whole
	cutOff           // without TLS's close_notify
	reset
	switched // to another protocol, on the connection in call.kept
)

// call is one request and its reply.
type call struct {
	hook   *hook
	co     *multiplex.Coroutine // nil if no client is waiting
	client *socket.Conn         // the source of the rest of the body; nil if there is none
	sink   sink
	target target
	need   need
	manner
	lowerCase bool // the client offered HTTP/2, and directly would see field names so

	request []byte     // as it goes upstream: the head, and as much of the body as was at hand
	body    http1.Body // the rest
	text    []byte     // the method and the URL
	head    http1.Head // first the request's, then the reply's
	scratch []byte

	kept     *lease // a connection that stays with the client
	ending   ending
	failure  error
	replying bool // bytes have come from the upstream
	answered bool // the client has the final head
	unframed bool // only a close shows the client where the body ends
	hungUp   bool // the upstream has been shown that the client left
	spoilt   bool // the upstream connection must carry nothing more
	timed    bool // the upstream connection has a deadline
	interrupts
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (h *hook) newCall() *call {
	c := calls.Get().(*call)
	c.hook = h
	return c
}

// recycle must follow the call's last use, also by an interrupt.
func (c *call) recycle() {
	const mostFields = 128
	if cap(c.request)+cap(c.scratch) <= maxHeld && cap(c.head.Fields) <= mostFields {
		*c = call{request: c.request[:0], text: c.text[:0], scratch: c.scratch[:0], head: http1.Head{Fields: c.head.Fields[:0]}}
		calls.Put(c)
	}
}

// run relays the call, and leaves its last bytes in the sink for the caller to flush.
// A request goes to a second connection only if the first provably did not process it.
func (c *call) run() {
	if c.need.http2 = c.need.http2 && !c.needsHTTP1 && c.target.name != ""; !c.body.Done() {
		c.need.purpose = forStream
	}
	for refusals := 0; ; {
		l, pinned := c.kept, c.kept != nil
		if !pinned {
			if l, c.failure = c.borrow(); c.failure != nil {
				break
			}
			if c.closesUnannounced(l.Conn) {
				l.Release(false)
				continue
			}
		}
		c.failure = c.exchange(l)
		if errors.Is(c.failure, errRefusedStream) {
			refusals++
		}
		if !errors.Is(c.failure, socket.ErrStale) || pinned || refusals == maxRefusals {
			break
		}
		c.replying, c.hungUp, c.spoilt, c.ending = false, false, false, stayOpen
	}
	if c.failure != nil {
		c.fail()
	}
}

// exchange runs the call on one connection, and releases that or keeps it.
func (c *call) exchange(l *lease) (err error) {
	up, conn := l.Conn, l.Conn.conn
	pinned, reusable := c.kept != nil || c.authenticates, false
	var stream *stream
	onePiece := maxHeld
	if up.multiplexed.Load() != nil {
		stream = c.hook.openStream(up, c.lowerCase)
		conn, onePiece = stream.conn, streamBuffer
	}
	c.kept = nil
	c.watch(conn, 0)
	defer func() {
		if cause := c.unwatch(); cause != nil {
			err, reusable = cause, false
		}
		switch {
		case stream != nil:
			err = stream.finish(err, c.need.purpose == forCall)
			l.Release(!errors.Is(err, errRefusedStream))
		case err == nil && (c.ending == switched || pinned && reusable):
			c.kept = l
		default:
			l.Release(reusable && !l.Conn.ownListener)
		}
	}()

	// A new connection cannot be stale: what happens on it would happen directly.
	aged := stream == nil && (up.used || time.Since(up.rested) > recent)
	if stream == nil {
		up.blank, up.used = false, true
	}
	if c.body.Done() && len(c.request) <= onePiece {
		err = c.sendWhole(up, conn, aged)
	} else {
		err = c.sendInParts(up, conn, aged)
	}
	if err != nil || stream != nil || c.ending == switched {
		return err
	}
	reusable = !c.spoilt && !c.hungUp && len(conn.Buffered()) == 0
	conn.Rest()
	up.rested = time.Now()
	return nil
}
