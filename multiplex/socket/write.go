package socket

import "syscall"

// spillAt is how much Write buffers before it sends without being asked.
const spillAt = 64 << 10

type writer struct {
	out     []byte // written and not yet sent; nil while idle
	spilled bool   // Write has sent bytes since the last Flush
	failure error  // the first failed send; nothing is sent after it

	// The state of the send in progress, kept as the reader's is.
	onWritable func(fd uintptr) bool
	sending    []byte
	patient    bool
	sendErr    error
}

// Write buffers p. Past 64 KiB it sends, and so waits for a slow peer. A
// failure is kept, so it is enough to check the final Flush.
func (c *Conn) Write(p []byte) (int, error) {
	if len(c.out)+len(p) <= spillAt {
		c.out = append(c.Tail(len(p)), p...)
		return len(p), c.failure
	}
	err := c.Flush()
	c.spilled = true
	if err != nil {
		return 0, err
	}
	if len(p) < smallBuffer {
		return c.Write(p)
	}
	return c.send(p, true)
}

// Tail returns the unsent bytes, with room for n more, to append to and hand to
// SetTail. Unlike Write, the pair never sends and never blocks.
func (c *Conn) Tail(n int) []byte {
	if c.out == nil || cap(c.out)-len(c.out) < n {
		old := c.out
		c.out = append(BorrowBuffer(max(len(old)+n, 2*len(old))), old...)
		ReleaseBuffer(old)
	}
	return c.out
}

// SetTail makes out, a result of Tail with bytes added or cut off, the unsent bytes.
func (c *Conn) SetTail(out []byte) { c.out = out }

// Unsent returns how many bytes wait for Flush.
func (c *Conn) Unsent() int { return len(c.out) }

// Flush sends all that is buffered, and waits for a slow peer.
func (c *Conn) Flush() error {
	_, err := c.send(c.out, true)
	ReleaseBuffer(c.out)
	c.out, c.spilled = nil, false
	return err
}

// Failed reports whether a send on c has failed.
func (c *Conn) Failed() bool { return c.failure != nil }

// TrySend sends as much of p as the socket takes without a wait, ahead of
// anything buffered. Under TLS, whose records cannot be left half sent, that is nothing.
func (c *Conn) TrySend(p []byte) (int, error) { return c.send(p, false) }

func (c *Conn) send(p []byte, patient bool) (n int, err error) {
	switch {
	case c.failure != nil || len(p) == 0:
		return 0, c.failure
	case c.secure == nil && c.raw != nil:
		c.sending, c.patient, c.sendErr = p, patient, nil
		if err = c.raw.Write(c.onWritable); err == nil {
			err = c.sendErr
		}
		n, c.sending = len(p)-len(c.sending), nil
	case !patient:
	case c.secure != nil:
		n, err = c.secure.tls.Write(p)
	default:
		n, err = c.socket.Write(p)
	}
	c.failure = err
	return n, err
}

func (c *Conn) writable(fd uintptr) bool {
	for len(c.sending) > 0 {
		n, errno := sendNow(fd, c.sending)
		if errno == syscall.EAGAIN {
			return !c.patient
		}
		if errno != 0 {
			c.sendErr = errno
			break
		}
		c.sending = c.sending[n:]
	}
	return true
}
