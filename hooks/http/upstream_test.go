package http

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func TestAPanicInTheFirstHandshakeEndsOnlyItsCallAndConnection(t *testing.T) {
	listener, h := listen(t, "127.0.0.1:0"), openHook(t, newTable())
	h.upstreamTLS = nil // secure then panics
	c := &call{hook: h, target: target{endpoint{address: socket.TCP(listener.Addr().String())}, "a.test"}, need: need{http2: true}}
	if err := c.awaitFirstHandshake(); !errors.Is(err, errPanicked) {
		t.Fatalf("got %v", err)
	}
	conn, err := listener.Accept()
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection was not closed: %v", err)
	}
}
