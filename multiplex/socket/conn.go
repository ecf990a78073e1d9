package socket

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// Conn is a buffered connection whose buffers are borrowed only while bytes
// move, so an idle one costs a few hundred bytes.
//
// One goroutine may read while another writes. Close, HangUp, the deadlines
// and PeerLeft are safe from any goroutine.
//
// Write only buffers. Code that expects a plain net.Conn gets Unbuffered.
type Conn struct {
	socket net.Conn        // the TCP or unix connection; never changes
	raw    syscall.RawConn // its descriptor; nil for an in-memory connection
	secure *secureLayer    // nil without TLS
	reader
	writer
}

// NewConn wraps a connection.
func NewConn(conn net.Conn) *Conn {
	c := &Conn{socket: conn}
	if withDescriptor, ok := conn.(syscall.Conn); ok {
		c.raw, _ = withDescriptor.SyscallConn() // fails only for a nil connection
	}
	c.onReadable, c.onWritable = c.readable, c.writable
	return c
}

// Close closes the socket at once. It neither flushes nor sends a TLS
// close_notify, so the peer can tell a cut from an end; CloseWrite does both.
func (c *Conn) Close() error { return c.socket.Close() }

// CloseWrite flushes, and tells the peer that nothing more will come.
func (c *Conn) CloseWrite() error {
	if err := c.Flush(); err != nil {
		return err
	}
	if c.secure != nil {
		if err := c.secure.tls.CloseWrite(); err != nil {
			return err
		}
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// HangUp shows the peer a closed connection at once, from any goroutine. What
// the peer has already sent can still be read.
func (c *Conn) HangUp() {
	if c.raw == nil {
		_ = c.Close()
		return
	}
	_ = c.raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
}

// PeerLeft reports whether the peer has closed its sending side, even behind
// bytes that are still unread. It does not block or consume anything.
func (c *Conn) PeerLeft() bool {
	if c.raw == nil {
		return false
	}
	left := true // stays so if the connection is closed on our side
	_ = c.raw.Control(func(fd uintptr) { left = hungUp(fd) })
	return left
}

// Descriptor returns the socket's number, or 0 if it has none.
func (c *Conn) Descriptor() (number uint64) {
	if c.raw != nil {
		_ = c.raw.Control(func(fd uintptr) { number = uint64(fd) })
	}
	return number
}

// LocalAddr returns the socket's own address.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// RemoteAddr returns the peer's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// SetDeadline sets both deadlines. A read that timed out can be resumed.
func (c *Conn) SetDeadline(t time.Time) error { return c.socket.SetDeadline(t) }

// SetReadDeadline bounds Fill and all that is built on it.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.socket.SetReadDeadline(t) }

// SetWriteDeadline bounds Flush and all that is built on it.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.socket.SetWriteDeadline(t) }

// Unbuffered returns c as a net.Conn whose writes go out at once, for
// libraries. What c has already read is not lost.
func (c *Conn) Unbuffered() net.Conn { return unbuffered{c} }

type unbuffered struct{ *Conn }

func (u unbuffered) Write(p []byte) (int, error) {
	if err := u.Flush(); err != nil {
		return 0, err
	}
	return u.send(p, true)
}

// Linger ends a conversation whose peer may still be sending. It sends what is
// buffered, then drops input until the peer closes or limit has passed: a close
// with unread input would reset the connection, and could destroy our last words.
func (c *Conn) Linger(limit time.Duration) {
	_ = c.SetDeadline(time.Now().Add(limit))
	for err := c.CloseWrite(); err == nil; err = c.Fill() {
		c.Discard(len(c.Buffered()))
	}
}
