package http

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// sniffLimit is how long the start of a line may wait for its end, before it is taken for another protocol.
	sniffLimit = time.Second
	// tlsHandshake is the first byte of a ClientHello.
	tlsHandshake = 22
)

// dispatch looks at what is spoken on an accepted connection, and reports
// whether it is HTTP that can be pooled. Anything else it tunnels to its end.
func (o *opening) dispatch() bool {
	spoke, err := o.awaitFirstWord()
	if err != nil {
		return false
	}
	if spoke && o.conn.Buffered()[0] == tlsHandshake {
		return o.dispatchTLS()
	}
	if spoke && o.speaksHTTP() {
		return true
	}
	o.openTunnel("")
	return false
}

// awaitFirstWord reports whether the client speaks first. In FTP and SMTP the server does.
func (o *opening) awaitFirstWord() (bool, error) {
	if len(o.conn.Buffered()) > 0 {
		return true, nil
	}
	done := make(chan struct{})
	switch {
	case o.blank != nil:
		up := o.blank.Conn.conn
		o.hook.service.Go(func() {
			defer close(done)
			if len(up.Buffered()) > 0 || !errors.Is(up.Fill(), os.ErrDeadlineExceeded) {
				_ = o.conn.SetReadDeadline(longAgo)
			}
		})
		defer func() {
			_ = up.SetReadDeadline(longAgo)
			<-done
			_, _ = up.SetReadDeadline(time.Time{}), o.conn.SetReadDeadline(time.Time{})
		}()
	case o.hook.parent != nil && !o.streams:
		_ = o.conn.SetReadDeadline(time.Now().Add(sniffLimit))
		defer func() { _ = o.conn.SetReadDeadline(time.Time{}) }()
	}
	err := o.conn.Fill()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false, nil
	}
	return err == nil, err
}

func (o *opening) speaksHTTP() bool {
	request, sure := http1.Sniff(o.conn.Buffered())
	if !sure {
		_ = o.conn.SetReadDeadline(time.Now().Add(sniffLimit))
		for !sure && len(o.conn.Buffered()) <= maxRequestHead && o.conn.Fill() == nil {
			request, sure = http1.Sniff(o.conn.Buffered())
		}
		_ = o.conn.SetReadDeadline(time.Time{})
	}
	return request
}

// openTunnel joins the client to a connection of its own. name is its TLS server name, if it sent one.
func (o *opening) openTunnel(name string) {
	o.pinned, o.blank = o.blank, nil
	if o.pinned == nil {
		var err error
		if o.pinned, err = o.borrow(target{endpoint: o.viaParent(name)}, need{purpose: forTunnel}); err != nil {
			return
		}
	}
	o.tunnel(o.pinned.Conn.conn, pinTunnel)
}

// tunnel relays bytes both ways until both sides are done. Each side sees the
// other's close as a close, and its failure as a reset.
func (cl *client) tunnel(up *socket.Conn, reason string) {
	cl.co.Pin(reason)
	t := &tunnel{stall: cl.hook.table.StallTimeout}
	t.moved.Store(time.Now().UnixNano())
	done := make(chan error, 1)
	cl.hook.service.Go(func() {
		defer close(done)
		done <- t.pass(cl.conn, up, func() {}, func() {})
	})
	// What goes through may be a write, and nothing tells where one ends.
	err := t.pass(up, cl.conn, cl.wroteUnseen, func() {
		t.left.Store(true)
		_ = up.SetReadDeadline(time.Now().Add(leftGrace))
	})
	if back := <-done; errors.Is(err, errStalled) || errors.Is(back, errStalled) {
		cl.co.Log().Warn("tunnel closed", zap.Stringer("upstream", cl.target.address), zap.Error(errStalled))
	}
}

// tunnel is what the two directions of one share.
type tunnel struct {
	stall time.Duration
	moved atomic.Int64 // when bytes last came from either side, if there is a stall_timeout
	left  atomic.Bool  // the client has closed
}

// pass relays one direction. It calls moving before it passes bytes on, and ended after a close.
func (t *tunnel) pass(dst, src *socket.Conn, moving, ended func()) error {
	for {
		if p := src.Buffered(); len(p) > 0 {
			moving()
			src.Discard(len(p))
			if _, err := dst.Unbuffered().Write(p); err != nil {
				// What dst sent before it closed is still passed on; its end then ends the tunnel.
				_ = dst.SetReadDeadline(time.Now().Add(lingerLimit))
				return err
			}
		}
		err := t.fill(src)
		switch {
		case err == nil:
		case errors.Is(err, io.EOF):
			ended()
			return dst.CloseWrite()
		default:
			dst.Reset(lingerLimit)
			_ = src.Close()
			return err
		}
	}
}

func (t *tunnel) fill(src *socket.Conn) error {
	if t.stall == 0 {
		if t.left.Load() {
			_ = src.SetReadDeadline(time.Now().Add(leftGrace))
		}
		return src.Fill()
	}
	for {
		deadline := time.Unix(0, t.moved.Load()).Add(t.stall)
		if time.Now().After(deadline) {
			return errStalled
		}
		_ = src.SetReadDeadline(deadline)
		if err := src.Fill(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.moved.Store(time.Now().UnixNano())
			return err
		}
	}
}
