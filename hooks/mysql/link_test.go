package mysql

import (
	"bytes"
	"errors"
	"net"
	"testing"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func pipe(t *testing.T) (from, to *link) {
	a, b := net.Pipe()
	t.Cleanup(func() { _, _ = a.Close(), b.Close() })
	return &link{Conn: socket.NewConn(a)}, &link{Conn: socket.NewConn(b)}
}

func TestPayloadsAroundThePacketLimitArriveWhole(t *testing.T) {
	all := bytes.Repeat([]byte("0123456789abcdefg"), 2<<20)
	for _, size := range []int{1, wire.MaxPayload - 1, wire.MaxPayload, wire.MaxPayload + 1, 2 * wire.MaxPayload} {
		sender, relayIn := pipe(t)
		relayOut, receiver := pipe(t)
		go func() {
			sender.putWith(append(sender.start(), all[0]), all[1:size])
			sender.put(append(sender.start(), "next"...))
			_ = sender.Flush()
		}()
		go func() {
			for range 2 {
				_, _ = relayIn.stream(relayOut)
			}
			_ = relayOut.Flush()
		}()
		for _, want := range [][]byte{all[:size], []byte("next")} {
			if got, err := receiver.read(size + 4); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("of %d bytes, %d arrived: %v", len(want), len(got), err)
			}
		}
	}
}

func TestABadHeaderIsRefusedBeforeItsPayloadIsRead(t *testing.T) {
	for header, want := range map[string]error{"\x65\x00\x00\x00": errTooLarge, "\x01\x00\x00\x05": errOutOfOrder} {
		sender, receiver := pipe(t)
		go func() { _, _ = sender.Unbuffered().Write([]byte(header)) }()
		if _, err := receiver.read(100); !errors.Is(err, want) {
			t.Errorf("%q: got %v; want %v", header, err, want)
		}
	}
}
