package testbed

import (
	"cmp"
	"net"
	"sync"
)

// Count says how many connections a server has seen.
type Count struct {
	// Total counts all that were accepted, Open those open now, and Peak the most that were open at once.
	Total, Open, Peak int
}

// gauge is a listener that counts its connections.
type gauge struct {
	net.Listener

	mu    sync.Mutex
	count Count
}

func (g *gauge) Accept() (net.Conn, error) {
	conn, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count.Total++
	g.count.Open++
	g.count.Peak = max(g.count.Peak, g.count.Open)
	return &countedConn{TCPConn: conn.(*net.TCPConn), closed: sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.count.Open--
	})}, nil
}

// Connections returns the counts so far.
func (g *gauge) Connections() Count {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.count
}

type countedConn struct {
	*net.TCPConn
	closed func()
}

func (c *countedConn) Close() error {
	c.closed()
	return c.TCPConn.Close()
}

func listen() (*gauge, error) { return listenOn("") }

func listenOn(addr string) (*gauge, error) {
	listener, err := net.Listen("tcp", cmp.Or(addr, "127.0.0.1:0"))
	return &gauge{Listener: listener}, err
}
