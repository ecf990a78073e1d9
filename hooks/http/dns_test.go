package http

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func TestConnectionsFollowTheirName(t *testing.T) {
	listener := listen(t, "127.0.0.1:0")
	h := openHook(t, newTable())
	l, err := h.pool.Borrow(nil, endpoint{address: socket.TCP(fmt.Sprint("localhost:", listener.Addr().(*net.TCPAddr).Port))}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Release(false)

	here, elsewhere := netip.MustParseAddr("::ffff:127.0.0.1"), netip.MustParseAddr("192.0.2.1")
	for _, c := range []struct {
		addresses []netip.Addr
		err       error
		retired   bool
	}{
		{[]netip.Addr{elsewhere, here}, nil, false},
		{nil, errors.New("DNS is down"), false},
		{[]netip.Addr{elsewhere}, nil, true},
	} {
		h.retireMoved(func(context.Context, string, string) ([]netip.Addr, error) { return c.addresses, c.err })
		if l.Retired() != c.retired {
			t.Errorf("with %v, %v: retired is %v", c.addresses, c.err, !c.retired)
		}
	}
}
