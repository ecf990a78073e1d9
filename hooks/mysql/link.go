package mysql

import (
	"errors"
	"sync/atomic"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// maxLoginPacket bounds what a peer can make the proxy read before a login is done.
const maxLoginPacket = 128 << 10

var (
	errTooLarge   = errors.New("a packet is larger than is allowed")
	errOutOfOrder = errors.New("a packet is out of order")
)

// link frames packets on a connection, of a client or to an upstream.
type link struct {
	*socket.Conn
	seq byte // of the next packet, in either direction
	// resumes, if set, says whether a wait that failed with this error should go on.
	resumes func(error) bool
	writes  atomic.Uint32 // odd during one that may wait for the peer
}

// Write is the connection's, counted.
func (l *link) Write(p []byte) (int, error) {
	l.writes.Add(1)
	defer l.writes.Add(1)
	return l.Conn.Write(p)
}

// Flush is the connection's, counted.
func (l *link) Flush() error {
	l.writes.Add(1)
	defer l.writes.Add(1)
	return l.Conn.Flush()
}

// need waits until n bytes are buffered, and returns all that are.
func (l *link) need(n int) ([]byte, error) {
	for len(l.Buffered()) < n {
		if err := l.Fill(); err != nil && (l.resumes == nil || !l.resumes(err)) {
			return nil, err
		}
	}
	return l.Buffered(), nil
}

// read returns the next payload, joined if it fills several packets. It is valid until the next read.
func (l *link) read(limit int) ([]byte, error) {
	size, raw := 0, 0 // so far: the payload, and the packets that held it
	for length := wire.MaxPayload; length == wire.MaxPayload; {
		b, err := l.need(raw + wire.HeaderSize)
		if err != nil {
			return nil, err
		}
		var seq byte
		if length, seq = wire.Header(b[raw:]); seq != l.seq {
			return nil, errOutOfOrder
		}
		l.seq++
		if size+length > limit {
			return nil, errTooLarge
		}
		raw += wire.HeaderSize
		if b, err = l.need(raw + length); err != nil {
			return nil, err
		}
		if size > 0 {
			copy(b[wire.HeaderSize+size:], b[raw:raw+length])
		}
		size, raw = size+length, raw+length
	}
	payload := l.Buffered()[wire.HeaderSize:][:size]
	l.Discard(raw)
	return payload, nil
}

// converse flushes, and reads the answer: one step of a login.
func (l *link) converse() ([]byte, error) {
	if err := l.Flush(); err != nil {
		return nil, err
	}
	return l.read(maxLoginPacket)
}

// start opens a packet. Append its payload to the result, and hand that to put.
func (l *link) start() []byte { return wire.AppendHeader(l.Tail(256), 0, 0) }

// put buffers the packet that start opened. It neither sends nor blocks.
func (l *link) put(b []byte) { l.seal(b, 0) }

// putWith is put for a payload that goes on with body, of any size. It may send.
func (l *link) putWith(b, body []byte) {
	room := wire.MaxPayload - (len(b) - l.Unsent() - wire.HeaderSize)
	for {
		n := min(room, len(body))
		l.seal(b, n)
		_, _ = l.Write(body[:n]) // Flush reports a failure
		if n < room {
			return
		}
		b, body, room = l.start(), body[n:], wire.MaxPayload
	}
}

func (l *link) seal(b []byte, toCome int) {
	at := l.Unsent()
	wire.AppendHeader(b[:at], len(b)-at-wire.HeaderSize+toCome, l.seq)
	l.seq++
	l.SetTail(b)
}

// command opens the first packet of a command.
func (l *link) command(code byte) []byte {
	l.seq = 0
	return append(l.start(), code)
}

// await is need for a relay: what is buffered for dst is sent before any wait, so that streams flow.
func (l *link) await(n int, dst *link) ([]byte, error) {
	if len(l.Buffered()) < n {
		if err := dst.Flush(); err != nil {
			return nil, err
		}
	}
	return l.need(n)
}

// stream relays the next payload to dst as it arrives, however large, and returns its size.
func (l *link) stream(dst *link) (size int, err error) {
	for length := wire.MaxPayload; length == wire.MaxPayload; size += length {
		b, err := l.await(wire.HeaderSize, dst)
		if err != nil {
			return 0, err
		}
		length, _ = wire.Header(b)
		l.Discard(wire.HeaderSize)
		l.seq++
		dst.seal(dst.start(), length)
		for left := length; left > 0; left -= len(b) {
			if b, err = l.await(1, dst); err != nil {
				return 0, err
			}
			b = b[:min(len(b), left)]
			l.Discard(len(b))
			if _, err = dst.Write(b); err != nil {
				return 0, err
			}
		}
	}
	return size, nil
}
