package resp

import (
	"bytes"
	"strconv"
)

// Value is one whole frame, as it came off the wire. Its methods return zero values for a frame of another type.
type Value []byte

// IsError reports whether v is an error reply.
func (v Value) IsError() bool { return len(v) > 0 && (v[0] == '-' || v[0] == '!') }

// HasPrefix reports whether the frame's bytes, its type byte included, start with prefix.
func (v Value) HasPrefix(prefix string) bool {
	return len(v) >= len(prefix) && string(v[:len(prefix)]) == prefix
}

// Text returns the content of a string, error or number.
func (v Value) Text() []byte {
	switch {
	case len(v) == 0 || v.isAggregate():
		return nil
	case isBulk(v[0]):
		text, _, _ := bulk(v)
		return text
	}
	return bytes.TrimSuffix(v[1:], []byte("\r\n"))
}

// Int returns the number that v holds, as an integer or in a string.
func (v Value) Int() int64 {
	n, _ := strconv.ParseInt(string(v.Text()), 10, 64)
	return n
}

// Elements returns the values in an array, set or push, or the keys and values of a map in turn.
func (v Value) Elements() []Value {
	if !v.isAggregate() {
		return nil
	}
	_, n, err := header(v)
	if err != nil {
		return nil
	}
	return Split(v[n:])
}

// Head returns the first element of an aggregate, of which v may be only the start. It reports false while that
// element has not arrived, and returns nil unless it is a bulk string of at most limit bytes.
func (v Value) Head(limit int64) (text []byte, known bool) {
	if !v.isAggregate() {
		return nil, true
	}
	count, n, err := header(v)
	if err != nil || count <= 0 {
		return nil, err != ErrIncomplete
	}
	if n == len(v) || v[n] != '$' {
		return nil, n < len(v)
	}
	if length, _, err := header(v[n:]); err == nil && length > limit {
		return nil, true
	}
	text, _, err = bulk(v[n:])
	return text, err != ErrIncomplete
}

func (v Value) isAggregate() bool {
	return len(v) > 0 && (v[0] == '*' || v[0] == '~' || v[0] == '>' || v[0] == '%')
}

// Split returns the whole frames at the start of b.
func Split(b []byte) []Value {
	var values []Value
	for {
		var s Scanner
		n, done, _ := s.Scan(b)
		if !done {
			return values
		}
		values, b = append(values, b[:n:n]), b[n:]
	}
}
