package redis

import (
	"errors"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

// maxRequest is the server's default limit on a whole request.
const maxRequest = 1 << 30

var errOpaqueInCluster = errors.New("this command cannot be followed through a cluster")

// readRest goes on with a request of which only the start, with the given arguments, has arrived.
func (c *client) readRest(args [][]byte) error {
	b := c.conn.Buffered()
	if resp.IsInline(b) {
		if len(b) > maxInline {
			return c.passThrough(nil)
		}
		return c.fill()
	}
	scanner := resp.Scanner{Request: true}
	_, _, err := scanner.Scan(b)
	switch size := int64(len(b)) + scanner.Announced(); {
	case err != nil, len(args) == 0 && (size > maxBulk || len(b) > largeRequest):
		return c.passThrough(nil)
	case len(args) == 0 || size <= largeRequest:
		return c.fill()
	}
	cmd := command.Lookup(args)
	switch cmd.Kind {
	case command.Shared, command.Echo, command.Blocking, command.Slow, command.Unknown, command.Watch:
	default:
		return c.passThrough(nil)
	}
	k, err := c.admit(cmd, b)
	if err == nil {
		err = c.identify()
	}
	switch {
	case err != nil:
		return err
	case c.inCluster():
		return c.gatherRequest(k)
	}
	return c.stream(k, args)
}

// stream relays a large request as it arrives, on the client's own link.
func (c *client) stream(k *call, args [][]byte) error {
	if err := c.awaitTurn(); err != nil {
		return err
	}
	// The server may answer, with an error, before the request has ended.
	l, err := c.useOwn(nil, c.layout.home())
	if err != nil {
		return err
	}
	k.route = own
	if err := c.forward(k, l.key.node, args, nil); err != nil {
		return err
	}
	scanner := resp.Scanner{Request: true}
	for {
		b := c.conn.Buffered()
		n, done, err := scanner.Scan(b)
		l.out.write(b[:n])
		c.conn.Discard(n)
		l.out.await(streamBacklog)
		switch {
		case err != nil:
			return c.pipe(l)
		case done:
			c.dropOwn()
			return nil
		}
		if err := c.fill(); errors.Is(err, errGone) {
			return errQuit // the server never gets the request's end, and so drops it
		} else if err != nil {
			return err
		}
	}
}

// gatherRequest reads a large request whole, since a cluster may ask for it again at another node.
func (c *client) gatherRequest(k *call) error {
	scanner := resp.Scanner{Request: true}
	for size := 0; ; {
		b := c.conn.Buffered()
		n, done, err := scanner.Scan(b[size:])
		if size += n; done {
			args, _, _ := resp.ParseRequest(b, nil)
			c.conn.Discard(size)
			return c.startInCluster(k, args, b[:size])
		}
		if err != nil || scanner.Announced() > maxBulk+largeRequest || size > maxRequest {
			return c.passThrough(nil)
		}
		if err := c.fill(); errors.Is(err, errGone) {
			c.answer(k, multiplex.Failed, nil)
			return err
		} else if err != nil {
			return err
		}
	}
}

// passThrough gives up on understanding the client, and joins it to its own link for good. The request, if not nil,
// has been taken from the input and is sent first.
func (c *client) passThrough(request []byte) error {
	if request != nil && c.inCluster() {
		return errOpaqueInCluster
	}
	c.mu.Lock()
	// A call that is admitted and not sent stands for the rest of the stream.
	admitted := c.newest != nil && c.newest.link == nil && !c.newest.done && !c.newest.bounced
	c.mu.Unlock()
	if !admitted {
		if _, err := c.admit(command.Lookup([][]byte{nil}), nil); err != nil {
			return err
		}
	}
	if err := errors.Join(c.identify(), c.awaitTurn()); err != nil {
		return err
	}
	l, err := c.useOwn(nil, c.layout.home())
	if err != nil {
		return err
	}
	if l.label != c.label {
		if _, err := c.askOwn(l.key.node, requestHello); err != nil {
			return err
		}
	}
	if c.repliesOff {
		request = append(resp.AppendRequest(nil, "CLIENT", "REPLY", "OFF"), request...)
	}
	c.opaque.Store(true)
	l.out.write(request)
	return c.pipe(l)
}

// pipe copies the client's input to its own link, whose reader copies the other way.
func (c *client) pipe(l *link) error {
	c.opaque.Store(true)
	c.pinForGood(pinOpaque)
	for {
		// Nothing tells a write from a read any more, or where a call ends.
		c.co.Relay(multiplex.Writes)
		c.co.End(multiplex.Relayed)
		b := c.conn.Buffered()
		l.out.write(b)
		c.conn.Discard(len(b))
		l.out.await(streamBacklog)
		if err := c.fill(); err != nil {
			return err
		}
		c.co.Begin(nil)
	}
}
