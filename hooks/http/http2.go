package http

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// lastWordsLimit bounds the wait for what a server said before it closed.
const lastWordsLimit = 250 * time.Millisecond

// multiplex starts HTTP/2 on a connection whose handshake agreed on it.
func (u *upstream) multiplex(ctx context.Context) error {
	drained := make(chan struct{})
	conn := &readFirst{u.conn.Unbuffered(), drained, sync.OnceFunc(func() { close(drained) })}
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxReplyHead,
		Protocols:              new(http.Protocols),
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // the connection does its own TLS
	streams, err := transport.NewClientConn(ctx, "http", "upstream:443")
	if err == nil {
		u.multiplexed.Store(streams)
	}
	return err
}

// readFirst reports a failed write only once all that the server said has been
// read. Its GOAWAY may prove that the request was not processed, and so can go elsewhere.
type readFirst struct {
	net.Conn
	drained     chan struct{}
	markDrained func()
}

func (r *readFirst) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	if err != nil {
		r.markDrained()
	}
	return n, err
}

func (r *readFirst) Write(p []byte) (int, error) {
	n, err := r.Conn.Write(p)
	if err != nil {
		select {
		case <-r.drained:
		case <-time.After(lastWordsLimit):
		}
	}
	return n, err
}
