package redis

import (
	"bytes"
	"errors"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
)

const (
	// streamBacklog is how far a stream may run ahead of its slower end, where nobody else waits for it.
	streamBacklog = 1 << 20
	// hugeReply is the size from which other clients had better dial than wait behind a reply.
	hugeReply = 4 << 20
	// statusLine is how much of a status or an error is looked at.
	statusLine = 512
)

var (
	errOutOfTurn      = errors.New("the server sent a reply that nobody asked for")
	errReaderPanicked = errors.New("the server's reply could not be handled")
)

// frame is the reply, or the part of one, that a link is reading.
type frame struct {
	call *call // nil between frames
	last bool  // it completes the call
	drop bool  // its bytes are not for the client
	size int64 // so far
}

// read is the link's goroutine.
func (l *link) read() {
	err := errReaderPanicked
	defer func() { l.fail(err) }()
	for {
		for len(l.conn.Buffered()) > 0 {
			n, bad := l.relay(l.conn.Buffered())
			if bad != nil {
				err = bad
				return
			}
			if n == 0 {
				break
			}
			l.conn.Discard(n)
		}
		if c := l.flushClient(); c != nil {
			l.makeWayFor(c)
		}
		if lost := l.conn.Fill(); lost != nil {
			err = lost
			return
		}
	}
}

// relay passes on the bytes of one frame at the start of b, and returns how many they are. With none, it needs more.
func (l *link) relay(b []byte) (int, error) {
	if owner := l.owner.Load(); owner != nil && owner.opaque.Load() {
		owner.out.write(b)
		l.touch(owner)
		return len(b), nil
	}
	f := &l.frame
	if f.call == nil {
		var err error
		if *f, err = l.open(b); f.call == nil {
			return 0, err
		}
	}
	n, done, err := l.scanner.Scan(b)
	if err != nil || n == 0 {
		return 0, err
	}
	if f.size += int64(n); l.key.shared && !l.retired && f.size+l.scanner.Announced() > hugeReply {
		l.retired = true
		l.retire()
	}
	k, piece, last := f.call, b[:n], done && f.last
	if f.drop {
		piece = nil
	}
	if done {
		f.call = nil
	}
	if last && k.role != pushed {
		l.pop()
	}
	if k.early != nil {
		k.deliverEarly(piece, last)
		return n, nil
	}
	c := k.client
	l.touch(c)
	c.deliver(k, piece, last)
	return n, nil
}

// open decides what the frame at the start of b is. Its call is nil while too little has arrived to tell.
func (l *link) open(b resp.Value) (frame, error) {
	if (b[0] == '+' || b[0] == '-') && len(b) < statusLine && bytes.IndexByte(b, '\n') < 0 {
		return frame{}, nil
	}
	k := l.head()
	if owner := l.owner.Load(); owner != nil {
		if f, handled := owner.openPinned(k, b); handled {
			return f, nil
		}
	}
	if k == nil || b[0] == '>' {
		return frame{}, errOutOfTurn
	}
	if b.IsError() {
		line, _, _ := bytes.Cut(b[:min(len(b), statusLine)], []byte("\r"))
		if k.refused = k.skip == 0; !k.refused && k.skipped == nil {
			k.skipped = bytes.Clone(line)
		}
		l.hook.noticeDemotion(l, b)
		if k.redirectable && k.redirect.kind == "" {
			k.redirect = parseRedirect(line, l.key.node)
		}
	}
	if k.skip > 0 {
		k.skip--
		return frame{call: k, drop: true}, nil
	}
	return frame{call: k, last: true, drop: k.muted || k.redirect.kind != ""}, nil
}

// touch notes that c has new bytes. A client's replies that arrive together leave in one write.
func (l *link) touch(c *client) {
	if l.unflushed != c {
		l.flushClient()
		l.unflushed = c
	}
}

func (l *link) flushClient() *client {
	c := l.unflushed
	if c != nil {
		l.unflushed = nil
		c.out.flush()
		c.notify()
	}
	return c
}

// makeWayFor keeps a client that reads slowly from costing others their time, or the proxy its memory.
func (l *link) makeWayFor(c *client) {
	if l.key.shared && !l.retired && c.out.backlog() > hugeReply {
		l.mu.Lock()
		l.retired = l.first != l.last && l.first.client == c // more of its pipeline is to come
		l.mu.Unlock()
		if l.retired {
			l.retire()
		}
	}
	if l.retired || !l.key.shared {
		l.holdBack(c)
	}
}

// holdBack stops reading while c is slow, so that a huge value or a subscriber's backlog stays with the server.
// It must not while a second call waits: that may be another client's, or of a pipeline that is read only at its end.
// Nor while c's goroutine waits for a reply: c may be stuck in writing such a pipeline, which nobody reads meanwhile.
func (l *link) holdBack(c *client) {
	for !l.closed.Load() {
		shrunk := c.out.over(streamBacklog)
		l.mu.Lock()
		hold := shrunk != nil && !c.waiting.Load() && l.first == l.last && (l.first == nil || l.first.client == c)
		l.heldBack = hold
		l.mu.Unlock()
		if !hold {
			return
		}
		select {
		case <-shrunk:
		case <-l.nudge:
		}
	}
}
