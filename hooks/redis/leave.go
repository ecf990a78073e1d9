package redis

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
)

// Why a client's service ends without an error reply.
var (
	errGone       = errors.New("the client has left")
	errQuit       = errors.New("the client's connection is to be closed")
	errLinkLost   = errors.New("the upstream connection was lost")
	errNotReading = errors.New("the client's unread replies exceed client_buffer")
)

const (
	// farewell bounds the time for a last error to reach a client, or for a server to notice a half-close.
	farewell = time.Second
	// closeDelay lets a client begin to read before it is cut off in a call. If phpredis finds the connection closed
	// already, it opens another, and waits there for the reply until its read timeout. A network is rarely that quick.
	closeDelay = 200 * time.Millisecond
	// lastReplies bounds the wait for the replies to a client that has closed its sending side.
	lastReplies = 30 * time.Second
)

// ended turns the failure of a read from the client into errGone.
func ended(err error) error {
	if err != nil {
		return errGone
	}
	return nil
}

// leave ends the client's service, after serve has returned cause. Its calls are still delivered, and so are their
// replies, since it may have closed only its sending side.
func (c *client) leave(cause error) {
	if errors.Is(cause, errGone) {
		c.flush()
		if !c.hangUp() {
			c.out.await(0)
			return
		}
		timer := time.AfterFunc(lastReplies, func() { c.abort(errGone) })
		defer timer.Stop()
		if cause = c.awaitIdle(); cause == nil {
			cause = errGone
		}
	}
	c.flush()
	c.abort(cause)
	c.out.await(0)
	if c.lostACall() {
		time.Sleep(closeDelay)
	}
	c.out.end()
	// A close with unread input would reset the connection, which can destroy the last replies.
	_ = c.conn.SetReadDeadline(time.Now().Add(farewell))
	for c.conn.Fill() == nil {
		c.conn.Discard(len(c.conn.Buffered()))
	}
}

func (c *client) lostACall() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newest != nil && errors.Is(c.failure, errLinkLost)
}

// hangUp shows the server that the client has left, if a call may block: it must not pop a job for nobody.
// It reports whether any reply is still due.
func (c *client) hangUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var blocked *link
	for k := c.head; k != nil; k = k.next {
		if k.link != nil && !k.link.key.shared && k.cmd.Kind.MayBlock() {
			blocked = k.link
		}
	}
	if c.opaque.Load() && c.own != nil {
		blocked = c.own.Conn
	}
	if blocked != nil {
		blocked.retire()
		blocked.out.end()
		time.AfterFunc(farewell, func() { _ = blocked.Close() })
	}
	return c.newest != nil || c.failure != nil
}

// Interrupt implements [multiplex.Interrupter].
func (c *client) Interrupt(cause error) {
	if !errors.Is(cause, multiplex.ErrClientLeft) {
		c.co.Service.Go(func() { c.abort(cause) })
		return
	}
	c.co.Service.Go(func() {
		c.mu.Lock()
		var stuck *link
		blocked := c.head != nil && c.head.link != nil && c.head.cmd.Kind.MayBlock()
		if c.head != nil {
			stuck = c.head.link
		}
		c.mu.Unlock()
		switch {
		case blocked:
			c.hangUp()
		case stuck != nil && stuck.key.shared:
			// The client gave up on this link. If it is dead and silent, its next try must not meet it again.
			stuck.retire()
		}
	})
}

// abort disconnects the client, after the replies that it already has. It is safe from any goroutine.
func (c *client) abort(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abortLocked(cause)
}

// abortLocked closes even where an error reply would do: a pipeline must not go on without one of its calls.
func (c *client) abortLocked(cause error) {
	if c.failure != nil {
		return
	}
	c.failure = cause
	switch {
	case errors.Is(cause, errGone), errors.Is(cause, errQuit), errors.Is(cause, errLinkLost):
	case errors.Is(cause, errNotReading):
		c.co.Log().Warn("client cut off", zap.Error(cause))
		_ = c.conn.Close()
	default:
		c.co.Log().Warn("call failed", zap.Error(cause))
		if c.head != nil && (!c.head.started || c.head.role == hidden) && !c.opaque.Load() {
			c.out.write(errorReply(cause))
		}
		_ = c.conn.SetWriteDeadline(time.Now().Add(farewell))
	}
	for k := c.head; k != nil; k = k.next {
		if k.lease != nil {
			k.lease.Release(false)
			k.lease = nil
		}
	}
	if c.opaque.Load() || c.newest == nil {
		c.co.End(multiplex.Relayed)
	}
	c.releaseOwn(false)
	c.interruptRead()
	c.notify()
}

// quit answers QUIT, which the server runs at once in any state.
func (c *client) quit(k *call) error {
	if err := c.awaitTurn(); err != nil {
		return err
	}
	c.answer(k, multiplex.Local, replyOK)
	return errQuit
}
