package mysql

import (
	"encoding/binary"
	"slices"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// listsIDs reports whether the first column of the call's result holds the server's connection ids.
func (k *call) listsIDs() bool {
	switch info := k.info; {
	case k.command == proto.COM_PROCESS_INFO:
		return true
	case info.Uses&sqltext.UsesConnectionID == 0 || info.Pins != 0:
		return false
	case info.Kind == sqltext.Show:
		return mentions(k.text, "processlist")
	default:
		return info.Sole && len(info.Refs) == 0 && mentions(k.text, "is_used_lock")
	}
}

// relayIDs passes on such rows. A connection that is with a client appears under the id that the client knows itself by.
func (c *client) relayIDs(columns int) error {
	k := &c.call
	for k.result.rows = 0; ; k.result.rows++ {
		p, err := c.up.packet()
		if err != nil {
			return err
		}
		if wire.EndsRows(len(p), p[0]) {
			return c.relayEnd(p)
		}
		if k.handle == nil {
			p = c.server.translateText(p)
		} else if nulls := 1 + (columns+2+7)/8; len(p) >= nulls+4 && p[1]&4 == 0 {
			// The id is an integer of four or eight bytes, and none needs more than the first four.
			binary.LittleEndian.PutUint32(p[nulls:], c.server.clientID(binary.LittleEndian.Uint32(p[nulls:])))
		}
		c.putWith(c.start(), p)
	}
}

func (s *server) translateText(row []byte) []byte {
	end := 1 + int(row[0])
	if end > len(row) {
		return row
	}
	id, err := strconv.ParseUint(transient(row[1:end]), 10, 32)
	if err != nil {
		return row
	}
	return slices.Concat(wire.AppendString(nil, strconv.FormatUint(uint64(s.clientID(uint32(id))), 10)), row[end:])
}

// clientID returns the id of the client that has the server's connection, or that connection's own.
func (s *server) clientID(id uint32) uint32 {
	if u, ours := s.connections.Load(id); ours {
		if borrower := u.(*upstream).borrower.Load(); borrower != 0 {
			return borrower
		}
	}
	return id
}
