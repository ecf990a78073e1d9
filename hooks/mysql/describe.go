package mysql

import (
	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

// The first byte of a call, as multiplex keeps it, holds the command and what it takes to find the literals.
const (
	commandMask    = 0x1f
	noBackslashTag = 0x20
	charsetShift   = 6
)

var taggedCharsets = [4]sqltext.Charset{sqltext.UTF8, sqltext.GBK, sqltext.Big5, sqltext.SJIS}

var commandNames = map[byte]string{
	proto.COM_CONNECT: "connect", proto.COM_CHANGE_USER: "change user", proto.COM_RESET_CONNECTION: "reset",
	proto.COM_PING: "ping", proto.COM_STATISTICS: "statistics", proto.COM_SET_OPTION: "set option",
	proto.COM_PROCESS_KILL: "kill", proto.COM_FIELD_LIST: "list fields", proto.COM_REFRESH: "refresh",
	proto.COM_STMT_FETCH: "fetch", proto.COM_STMT_RESET: "reset statement",
}

func tagged(command byte, d sqltext.Dialect) byte {
	if command > commandMask {
		return proto.COM_SLEEP
	}
	if d.NoBackslashEscapes {
		command |= noBackslashTag
	}
	for i, charset := range taggedCharsets {
		if charset == d.Charset {
			command |= byte(i) << charsetShift
		}
	}
	return command
}

// Describe renders a call without its literals, comments or parameters.
func (h *hook) Describe(call []byte) string {
	if len(call) == 0 {
		return ""
	}
	d := sqltext.Dialect{NoBackslashEscapes: call[0]&noBackslashTag != 0, Charset: taggedCharsets[call[0]>>charsetShift]}
	switch command := call[0] & commandMask; command {
	case proto.COM_QUERY, proto.COM_STMT_EXECUTE:
		return string(sqltext.AppendRedacted(nil, call[1:], d))
	case proto.COM_STMT_PREPARE:
		return string(sqltext.AppendRedacted([]byte("prepare "), call[1:], d))
	case proto.COM_INIT_DB:
		return "use " + string(call[1:])
	default:
		if name, known := commandNames[command]; known {
			return name
		}
		return "command"
	}
}
