package socket

import (
	"errors"
	"io"
	"net"
	"testing"
)

func TestACloseShowsWhetherACallHadArrived(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	const call = "call"
	for arrived, want := range map[bool]int{true: 0, false: len(call)} {
		c, err := Dial(t.Context(), TCP(listener.Addr().String()))
		if err != nil {
			t.Fatal(err)
		}
		server, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		if !arrived {
			_ = server.Close()
		}
		if _, err = c.Unbuffered().Write([]byte(call)); arrived {
			_, err = io.ReadFull(server, make([]byte, len(call)))
			_ = server.Close()
		}
		if end := c.Fill(); err != nil || !errors.Is(end, io.EOF) || c.Unacknowledged() != want {
			t.Errorf("arrived %v: %d bytes unacknowledged, want %d (%v, %v)", arrived, c.Unacknowledged(), want, err, end)
		}
		_ = c.Close()
	}
}
