package http

import (
	"errors"
	"os"
	"time"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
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
	if o.detour != nil {
		o.letGo() // the stand-in is not yet known to be this client's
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
