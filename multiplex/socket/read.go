package socket

import (
	"errors"
	"io"
	"sync/atomic"
	"syscall"
)

// ErrStale says that the peer had closed the connection, or spoken out of
// turn, before Exchange sent anything. The call may go to another connection.
var ErrStale = errors.New("the idle connection was closed by its peer")

// readMode says what readable does when there is nothing to read.
type readMode uint8

const (
	readWait     readMode = iota // wait
	readNow                      // give up
	readExchange                 // flush, then wait
)

type reader struct {
	in    []byte // in[start:] is unread; nil while idle
	start int
	bulk  bool // the last read filled its buffer
	heard atomic.Bool

	// The state of the read in progress. It lives here, and the callback is
	// bound once, so that a read allocates nothing.
	onReadable func(fd uintptr) bool
	mode       readMode
	readErr    error
}

// Buffered returns the bytes that have been read and not yet discarded. Like
// the result of Peek, they may be changed in place, and stay valid, even once
// discarded, until the next call that reads from the peer, or Rest.
func (c *Conn) Buffered() []byte { return c.in[c.start:] }

// Heard reports whether any byte has been read. It is safe from any goroutine.
func (c *Conn) Heard() bool { return c.heard.Load() }

// Discard drops the first n buffered bytes.
func (c *Conn) Discard(n int) { c.start += n }

// Peek waits until n bytes are buffered, and returns them. The buffer grows
// only as bytes arrive, but the caller must bound n.
func (c *Conn) Peek(n int) ([]byte, error) {
	for len(c.in)-c.start < n {
		if err := c.Fill(); err != nil {
			if errors.Is(err, io.EOF) && len(c.in) > c.start {
				err = io.ErrUnexpectedEOF
			}
			return nil, err
		}
	}
	return c.in[c.start : c.start+n], nil
}

// Fill waits for more bytes and adds them to Buffered.
func (c *Conn) Fill() error { return c.fill(readWait) }

// TryFill is Fill without the wait. It reports whether any bytes came.
func (c *Conn) TryFill() (bool, error) {
	err := c.fill(readNow)
	if errors.Is(err, syscall.EAGAIN) {
		return false, nil
	}
	return err == nil, err
}

// Quiet reports whether an idle connection is still open and has said nothing.
func (c *Conn) Quiet() bool {
	if len(c.Buffered()) > 0 {
		return false
	}
	spoke, err := c.TryFill()
	return !spoke && err == nil
}

// Exchange sends the buffered call on a connection that owes no reply, and
// waits for the first bytes of the answer. It is Quiet, Flush and Fill for the
// price of the last two. ErrStale proves that nothing was sent.
//
// A call too large for the buffer has begun to leave before Exchange, so check
// Quiet before writing one.
func (c *Conn) Exchange() error {
	if c.spilled || c.raw == nil {
		if err := c.Flush(); err != nil {
			return err
		}
		return c.Fill()
	}
	if len(c.Buffered()) > 0 {
		return ErrStale
	}
	return c.fill(readExchange)
}

// Read implements io.Reader.
func (c *Conn) Read(p []byte) (int, error) {
	if len(c.Buffered()) == 0 && len(p) > 0 {
		if err := c.Fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.Buffered())
	c.Discard(n)
	return n, nil
}

// Rest gives back the read buffer if it is empty. Fill does so by itself
// before it waits; call Rest on a connection that nobody will read for a while.
func (c *Conn) Rest() {
	if c.in != nil && c.start == len(c.in) {
		ReleaseBuffer(c.in)
		c.in, c.start = nil, 0
	}
}

func (c *Conn) fill(mode readMode) error {
	if c.raw == nil {
		if mode == readNow {
			return syscall.EAGAIN
		}
		return c.readInto(0)
	}
	c.mode = mode
	if err := c.raw.Read(c.onReadable); err != nil {
		return err
	}
	return c.readErr
}

// readable tries one read, and returns false to be called again when the
// poller has news.
func (c *Conn) readable(fd uintptr) bool {
	if c.readErr = c.readInto(fd); c.readErr != nil {
		c.Rest() // also at the end of input, or each client that leaves would take a buffer with it
	}
	if c.readErr != syscall.EAGAIN { //nolint:errorlint // never wrapped, and this is the hot path
		if c.mode == readExchange {
			c.readErr = ErrStale
		}
		return true
	}
	if c.mode == readExchange {
		c.mode = readWait
		c.readErr = c.Flush()
		return c.readErr != nil
	}
	return c.mode == readNow
}

func (c *Conn) readInto(fd uintptr) error {
	c.makeRoom()
	room := c.in[len(c.in):cap(c.in)]
	n, err := c.receive(fd, room)
	if n == 0 {
		return err
	}
	if !c.heard.Load() {
		c.heard.Store(true)
	}
	c.in = c.in[:len(c.in)+n]
	c.bulk = n == len(room) || n >= smallBuffer
	return nil // an error that came with bytes comes again with the next read
}

// receive reads what has arrived, and returns EAGAIN if that is nothing.
func (c *Conn) receive(fd uintptr, p []byte) (int, error) {
	switch {
	case c.secure != nil:
		return c.secure.receive(fd, p)
	case c.raw == nil:
		return c.socket.Read(p)
	}
	n, errno := receiveNow(fd, p)
	switch {
	case errno == syscall.EAGAIN:
		return 0, syscall.EAGAIN
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// makeRoom leaves space after the unread bytes, at a cost linear in the bytes read.
func (c *Conn) makeRoom() {
	unread := c.Buffered()
	size := max(2*len(unread), 1)
	if c.bulk {
		size = max(size, largeBuffer)
	}
	switch {
	case c.in == nil:
		c.in = BorrowBuffer(size)
	case len(unread) > 0 && cap(c.in)-len(c.in) >= smallBuffer/4:
		// There is room enough behind what is unread.
	case size <= cap(c.in) && cap(c.in) <= largeBuffer:
		c.in, c.start = append(c.in[:0], unread...), 0
	default:
		old := c.in
		c.in, c.start = append(BorrowBuffer(size), unread...), 0
		ReleaseBuffer(old)
	}
}
