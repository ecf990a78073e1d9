package http

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// tunnel relays bytes both ways until both sides are done. Each side sees the
// other's close as a close, and its failure as a reset.
type tunnel struct {
	*client
	up       *socket.Conn
	moved    atomic.Int64 // when bytes last came from either side, if there is a stall_timeout
	answered atomic.Bool  // the upstream has spoken since the current call began
	killed   atomic.Pointer[error]
	left     atomic.Bool // the client has closed
}

// openTunnel joins the client to a connection of its own. name is its TLS server name, if it sent one.
//
// Nothing tells where a call ends in a tunnel. So that it can still be listed,
// canceled and traced, one lasts until the client speaks again after an answer.
// It is timed only while the client has had the last word: after that the tunnel may be idle.
func (o *opening) openTunnel(name string) {
	o.pinned, o.blank = o.blank, nil
	if o.pinned == nil {
		var err error
		if o.pinned, err = o.borrow(target{endpoint: o.viaParent(name)}, need{purpose: forTunnel}); err != nil {
			return
		}
	}
	t := &tunnel{client: o.client, up: o.pinned.Conn.conn}
	text := []byte("TUNNEL " + cmp.Or(name, o.target.address.Target))
	shortest := time.Second // keeps a handshake and its request in one call
	if limit := o.hook.table.CallTimeout; limit > 0 {
		shortest = min(shortest, limit/4)
	}
	var began time.Time
	t.run(pinTunnel, func() {
		if began.IsZero() || t.answered.Swap(false) && time.Since(began) > shortest {
			began = time.Now()
			o.co.End(multiplex.Relayed)
			o.co.Begin(text)
			o.co.OnInterrupt(t)
		}
		o.co.MayBeOver(false)
		o.co.Relay(multiplex.Writes)
	})
}

// relayUpgraded serves a client whose pinned connection has switched protocols.
// That may rightly last for days, so only the client's writes count as calls.
func (cl *client) relayUpgraded() {
	t := &tunnel{client: cl, up: cl.pinned.Conn.conn}
	text := []byte("UPGRADED " + cl.target.address.Target)
	t.run(pinUpgrade, func() {
		cl.co.Begin(text)
		cl.co.Relay(multiplex.Writes)
		cl.co.End(multiplex.Relayed)
	})
}

// Interrupt implements multiplex.Interrupter. The tunnel sees by itself that its client has left.
func (t *tunnel) Interrupt(cause error) {
	if !errors.Is(cause, multiplex.ErrClientLeft) {
		t.killed.Store(&cause)
		_, _ = t.up.Close(), t.conn.Close()
	}
}

// run calls sending before it passes on the client's bytes.
func (t *tunnel) run(reason string, sending func()) {
	t.co.Pin(reason)
	t.moved.Store(time.Now().UnixNano())
	done := make(chan struct{})
	t.hook.service.Go(func() {
		defer close(done)
		t.pass(t.conn, t.up, func() {
			t.answered.Store(true)
			t.co.MayBeOver(true)
		})
		if t.killed.Load() == nil {
			t.co.End(multiplex.Relayed) // the client may keep its handle for long
		}
	})
	t.pass(t.up, t.conn, sending)
	t.left.Store(true)
	if !t.answered.Load() {
		t.co.MayBeOver(true)
	}
	_ = t.up.SetReadDeadline(time.Now().Add(leftGrace))
	<-done
	if cause := t.killed.Load(); cause != nil {
		t.co.Log().Warn("tunnel closed", zap.Stringer("upstream", t.target.address), zap.Error(*cause))
		return
	}
	t.co.End(multiplex.Relayed)
}

// pass relays one direction, and calls moving before each write but a TLS goodbye, which is no part of a call.
func (t *tunnel) pass(dst, src *socket.Conn, moving func()) {
	for {
		if p := src.Buffered(); len(p) > 0 {
			if !isTLSAlert(p) {
				moving()
			}
			src.Discard(len(p))
			if _, err := dst.Unbuffered().Write(p); err != nil {
				return // the other direction passes on what dst sent before it failed, and then its end
			}
		}
		switch err := t.fill(src); {
		case err == nil:
			continue
		case errors.Is(err, io.EOF):
			_ = dst.CloseWrite()
		case errors.Is(err, errStalled):
			t.Interrupt(err)
		default:
			dst.Reset(lingerLimit)
		}
		return
	}
}

// isTLSAlert reports whether p is one alert record. TLS 1.3 hides the type, but no HTTP message is as short.
func isTLSAlert(p []byte) bool {
	const alert, hiddenAlert, header = "\x15\x03\x03", "\x17\x03\x03\x00\x13", 5
	whole := len(p) > header && len(p) == header+int(binary.BigEndian.Uint16(p[3:]))
	return whole && (string(p[:len(alert)]) == alert || string(p[:header]) == hiddenAlert)
}

func (t *tunnel) fill(src *socket.Conn) error {
	stall := t.hook.table.StallTimeout
	if stall == 0 {
		if t.left.Load() {
			_ = src.SetReadDeadline(time.Now().Add(leftGrace))
		}
		return src.Fill()
	}
	for {
		deadline := time.Unix(0, t.moved.Load()).Add(stall)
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
