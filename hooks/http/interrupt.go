package http

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// leftGrace is how long an upstream may stay silent once the client has
	// closed. A client that closed only its sending side is still listening.
	leftGrace = 30 * time.Second
	// uploadPoll is how often the wait for a reply looks whether the upload is over.
	uploadPoll = 50 * time.Millisecond
)

// Why a wait for the upstream ends.
var (
	errFirstByte = errors.New("the reply did not begin within first_byte_timeout")
	errStalled   = errors.New("no byte moved within stall_timeout")
)

var longAgo = time.Unix(1, 0)

// interrupts is the part of a call that other goroutines touch.
type interrupts struct {
	left   atomic.Bool // the client has closed
	upload atomic.Int32

	mu      sync.Mutex
	killed  error
	watched *socket.Conn  // the upstream that the call is waiting on
	notice  time.Duration // how soon a read of watched must end once the client has left
	wake    chan struct{} // closed by a kill, if death has made it
}

// The states of interrupts.upload.
const (
	uploaded  = iota // or never begun, for a request that was sent in one piece
	uploading        // the client has more to send
	finishing        // the last bytes are being written
	broken
)

// Interrupt implements multiplex.Interrupter.
func (c *call) Interrupt(cause error) {
	if !errors.Is(cause, multiplex.ErrClientLeft) {
		c.kill(cause)
		if c.client != nil {
			_ = c.client.SetDeadline(longAgo)
		}
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left.Store(true)
	c.noticeLeft()
}

func (c *call) noticeLeft() {
	if c.watched != nil && c.left.Load() {
		_ = c.watched.SetReadDeadline(time.Now().Add(c.notice))
		_ = c.watched.SetWriteDeadline(time.Now().Add(leftGrace))
	}
}

// kill closes the upstream connection, which is how HTTP/1 cancels a request.
func (c *call) kill(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killed != nil {
		return
	}
	c.killed = cause
	if c.watched != nil {
		_ = c.watched.Close()
	}
	if c.wake != nil {
		close(c.wake)
	}
}

// watch exposes conn to interrupts, also to those that have already come.
func (c *call) watch(conn *socket.Conn, notice time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched, c.notice = conn, notice
	if c.killed != nil {
		_ = conn.Close()
	}
	c.noticeLeft()
}

// unwatch takes the connection back, without deadlines. It returns why the call was killed, if it was.
func (c *call) unwatch() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watched != nil && (c.timed || c.left.Load()) {
		_ = c.watched.SetDeadline(time.Time{})
	}
	c.watched = nil
	return c.killed
}

// death returns a channel that is closed once the call is killed; unwatch then tells why.
func (c *call) death() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wake == nil {
		if c.wake = make(chan struct{}); c.killed != nil {
			close(c.wake)
		}
	}
	return c.wake
}

// silence returns how long the upstream may now be idle, or 0, and the error for when it was.
func (c *call) silence(replying bool) (time.Duration, error) {
	limit, cause := c.hook.table.FirstByteTimeout, errFirstByte
	if replying {
		limit, cause = c.hook.table.StallTimeout, errStalled
	}
	if c.left.Load() && (limit == 0 || limit > leftGrace) {
		return leftGrace, multiplex.ErrClientLeft
	}
	return limit, cause
}

// fill waits for more of the reply, and first sends the request if probe is set.
// With no timeout configured and the client still there, it touches no timer.
func (c *call) fill(up *socket.Conn, probe bool) error {
	for {
		limit, cause := c.silence(c.replying)
		upload := c.upload.Load()
		sending := upload == uploading || upload == finishing
		if limit > 0 {
			if sending {
				limit = uploadPoll
			}
			c.timed = true
			_ = up.SetReadDeadline(time.Now().Add(limit))
		}
		if c.left.Load() && !c.hungUp && !sending {
			if err := c.hangUp(up, probe); err != nil {
				return err
			}
			probe = false
			continue
		}
		var err error
		if probe {
			err = up.Exchange()
		} else {
			err = up.Fill()
		}
		switch {
		case err == nil:
			c.replying = true
			return nil
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case !sending && (c.hungUp || !c.left.Load()):
			return cause
		}
		probe = probe && up.Unsent() > 0
	}
}

// hangUp shows the upstream what it would see directly when a client leaves:
// the whole request, and then the end of the stream.
func (c *call) hangUp(up *socket.Conn, probe bool) error {
	if probe && !up.Quiet() {
		return socket.ErrStale
	}
	c.hungUp = true
	if err := up.Flush(); err != nil {
		return err
	}
	_ = up.CloseWrite() // an HTTP/2 stream has none, and its reply is read and dropped
	return nil
}
