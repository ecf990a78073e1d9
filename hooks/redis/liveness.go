package redis

import (
	"bytes"

	"github.com/tidwall/redcon"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

var requestEcho = resp.AppendRequest(nil, "ECHO", "hookproxy")

// isLivenessCheck reports whether an ECHO is the one with which phpredis tests a persistent connection on each page.
func (c *client) isLivenessCheck(args [][]byte) bool {
	return len(args) == 2 && bytes.HasPrefix(args[1], []byte("phpredis")) && !c.hasOwn()
}

// checkLiveness answers that ECHO if the user may run it, and reports whether it did. phpredis is ready to
// reconnect here, so this is the moment to dismiss a client whose server or proxy has been replaced.
func (c *client) checkLiveness(k *call, args [][]byte) (bool, error) {
	reply, err := c.known(requestEcho)
	switch server := c.account.server.Load(); {
	case err != nil:
		return false, err
	case c.co.Leaving(), differ(c.server, *server):
		// phpredis throws on a close here, but after a wrong echo it quietly connects anew.
		c.answer(k, multiplex.Local, redcon.AppendBulk(nil, nil))
		return true, errQuit
	case reply == nil || reply.IsError():
		return false, nil
	}
	var buf [64]byte
	c.answer(k, multiplex.Local, redcon.AppendBulk(buf[:0], args[1]))
	return true, nil
}
