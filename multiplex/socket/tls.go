package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// secureLayer runs TLS over an inner Conn. After the handshake its reads do not
// block, so that a TLS connection also waits in the poller without a buffer.
type secureLayer struct {
	unbuffered // the inner connection, which carries records
	tls        *tls.Conn
	polled     bool    // the handshake is over
	fd         uintptr // valid during receive
	cut        bool    // the socket ended, which after a close_notify nobody reads
}

// StartTLSClient runs a client's handshake on c, and carries all further bytes in TLS.
func (c *Conn) StartTLSClient(ctx context.Context, config *tls.Config) error {
	return c.startTLS(ctx, config, tls.Client)
}

// StartTLSServer is StartTLSClient for the accepting side. Bytes that are
// already buffered count as the start of the handshake.
func (c *Conn) StartTLSServer(ctx context.Context, config *tls.Config) error {
	return c.startTLS(ctx, config, tls.Server)
}

// TLS returns the connection's TLS side, for its state, or nil.
func (c *Conn) TLS() *tls.Conn {
	if c.secure == nil {
		return nil
	}
	return c.secure.tls
}

func (c *Conn) startTLS(ctx context.Context, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) error {
	if err := c.Flush(); err != nil {
		return err
	}
	inner := NewConn(c.socket)
	inner.secure, inner.in, inner.start = c.secure, c.in, c.start
	layer := &secureLayer{unbuffered: unbuffered{inner}}
	layer.tls = side(layer, config)
	c.secure, c.in, c.start = layer, nil, 0

	err := OnSpareStack(func() error { return layer.tls.HandshakeContext(ctx) })
	layer.polled = c.raw != nil
	inner.Rest()
	return err
}

// receive decrypts what has arrived. crypto/tls returns one record a read, and
// takes EAGAIN for a passing error after which it can go on.
func (s *secureLayer) receive(fd uintptr, p []byte) (int, error) {
	s.fd = fd
	total := 0
	for {
		n, err := s.tls.Read(p[total:])
		total += n
		if err != nil || !s.polled || n < smallBuffer || total == len(p) {
			return total, err
		}
	}
}

// Read feeds crypto/tls.
func (s *secureLayer) Read(p []byte) (int, error) {
	if s.polled && len(s.Buffered()) == 0 {
		n, err := s.Conn.receive(s.fd, p)
		s.cut = errors.Is(err, io.EOF)
		return n, err
	}
	defer s.Rest()
	return s.Conn.Read(p)
}
