package socket

import (
	"net"
	"time"
)

// Truncated reports, after a read has returned io.EOF, that the peer closed a
// TLS connection without a close_notify.
func (c *Conn) Truncated() bool { return c.secure != nil && c.secure.cut }

// Unacknowledged returns how many of the bytes sent over TCP the peer's kernel
// has not confirmed. It is 0 where that cannot be told.
func (c *Conn) Unacknowledged() (n int) {
	if _, ok := c.socket.(*net.TCPConn); ok {
		_ = c.raw.Control(func(fd uintptr) { n, _ = unacknowledged(fd) })
	}
	return n
}

// Reset closes a TCP connection so that the peer reads an error, not an end. A
// reset discards what is still on its way, so it first waits up to limit for that to arrive.
func (c *Conn) Reset(limit time.Duration) {
	deadline := time.Now().Add(limit)
	_ = c.SetWriteDeadline(deadline)
	for err := c.Flush(); err == nil && c.Unacknowledged() > 0 && !c.PeerLeft() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = c.Close()
}
