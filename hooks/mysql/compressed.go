package mysql

import (
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// compressed is the connection of a client that speaks the compressed protocol. The greeting does not offer
// that, but mysqlnd uses it whenever the script asks.
type compressed struct {
	*socket.Conn
	envelopes wire.Envelopes
}

func speakCompressed(conn *socket.Conn) *socket.Conn {
	return socket.NewConn(&compressed{conn, wire.Envelopes{Peer: conn}})
}

func (c *compressed) Read(p []byte) (int, error) { return c.envelopes.Read(p) }

func (c *compressed) Write(p []byte) (int, error) {
	n, err := c.envelopes.Write(p)
	if err != nil {
		return n, err
	}
	return n, c.Flush()
}
