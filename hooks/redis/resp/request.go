package resp

import (
	"bytes"
	"encoding/hex"

	"github.com/tidwall/redcon"
)

// ParseRequest splits the request at the start of b, appends its arguments to args, and returns its length. An
// empty request, which servers ignore, has no arguments. With ErrIncomplete come the arguments that are whole.
//
// It accepts only what every server reads in the same way. Servers differ on the rest (Redis takes any two bytes
// for a CRLF, Valkey does not), so that is ErrMalformed here, and for the server to judge.
func ParseRequest(b []byte, args [][]byte) (_ [][]byte, n int, err error) {
	if len(b) == 0 {
		return args, 0, ErrIncomplete
	}
	if IsInline(b) {
		return parseInline(b, args)
	}
	count, n, err := header(b)
	if err != nil {
		return args, 0, err
	}
	for ; count > 0; count-- {
		if n == len(b) {
			return args, 0, ErrIncomplete
		}
		if b[n] != '$' {
			return args, 0, ErrMalformed
		}
		arg, used, err := bulk(b[n:])
		if err != nil {
			return args, 0, err
		}
		if arg == nil {
			return args, 0, ErrMalformed
		}
		args = append(args, arg)
		n += used
	}
	return args, n, nil
}

// IsInline reports whether the request at the start of b is a line of words, as typed into telnet.
func IsInline(b []byte) bool { return b[0] != '*' }

// AppendRequest appends args as an array of bulk strings.
func AppendRequest[T string | []byte](b []byte, args ...T) []byte {
	b = redcon.AppendArray(b, len(args))
	for _, arg := range args {
		b = redcon.AppendBulk(b, []byte(arg))
	}
	return b
}

// bulk reads a bulk string. A null one yields nil.
func bulk(b []byte) (text []byte, n int, err error) {
	length, n, err := header(b)
	if err != nil || length < 0 {
		return nil, n, err
	}
	if length+2 > int64(len(b)-n) {
		return nil, 0, ErrIncomplete
	}
	end := n + int(length)
	if b[end] != '\r' || b[end+1] != '\n' {
		return nil, 0, ErrMalformed
	}
	return b[n:end:end], end + 2, nil
}

func parseInline(b []byte, args [][]byte) ([][]byte, int, error) {
	line, _, whole := bytes.Cut(b, []byte{'\n'})
	if !whole {
		return args, 0, ErrIncomplete
	}
	n := len(line) + 1
	if bytes.ContainsAny(line, "\x00\v\f") || bytes.IndexByte(line, 0xff) >= 0 { // Valkey drops a 0xff
		return args, 0, ErrMalformed
	}
	for {
		if line = bytes.TrimLeft(line, " \t\r"); len(line) == 0 {
			return args, n, nil
		}
		end := bytes.IndexAny(line, " \t\r\"'")
		if end < 0 {
			end = len(line)
		}
		word := line[:end:end]
		if line = line[end:]; len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			var closed bool
			word, line, closed = appendQuoted(word, line)
			if !closed || len(line) > 0 && !bytes.ContainsAny(line[:1], " \t\r") {
				return args, 0, ErrMalformed
			}
		}
		args = append(args, word)
	}
}

var escapes = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'a': '\a'}

// appendQuoted decodes the quoted text at the start of line. Single quotes know only the escape \'.
func appendQuoted(word, line []byte) (_, rest []byte, closed bool) {
	quote := line[0]
	for i := 1; i < len(line); i++ {
		c := line[i]
		if c == quote {
			return word, line[i+1:], true
		}
		if c == '\\' && i+1 < len(line) && (quote == '"' || line[i+1] == quote) {
			i++
			c = line[i]
			if decoded, err := hex.AppendDecode(nil, line[i+1:min(i+3, len(line))]); c == 'x' && err == nil && len(decoded) == 1 {
				c, i = decoded[0], i+2
			} else if escaped, ok := escapes[c]; ok {
				c = escaped
			}
		}
		word = append(word, c)
	}
	return word, nil, false
}
