package ops

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// relay plays a bad network in front of an upstream.
type relay struct {
	addr       string
	resetEvery atomic.Int64 // of this many replies, one is cut in half by a reset; 0 is none
	delay      atomic.Int64 // between the halves of each reply
	replies    atomic.Int64
	harmed     atomic.Int64
}

func startRelay(tb *testbed.T, target string) *relay {
	r := &relay{addr: tb.Addr()}
	listener, err := net.Listen("tcp", r.addr)
	tb.Check(err)
	tb.OnClose(listener.Close)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.carry(conn.(*net.TCPConn), target)
		}
	}()
	return r
}

func (r *relay) carry(client *net.TCPConn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if err != nil {
			return
		}
		_, _ = client.Write(buffer[:n/2])
		if every := r.resetEvery.Load(); every > 0 && r.replies.Add(1)%every == 0 {
			r.harmed.Add(1)
			_ = client.SetLinger(0)
			return
		}
		if delay := r.delay.Load(); delay > 0 {
			r.harmed.Add(1)
			time.Sleep(time.Duration(delay))
		}
		_, _ = client.Write(buffer[n/2 : n])
	}
}
