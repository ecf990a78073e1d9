// Package resp frames the Redis protocol, versions 2 and 3. It is pure: functions over byte slices that know
// no socket, pool or command.
package resp

import (
	"bytes"
	"errors"
)

var (
	// ErrIncomplete means that the bytes so far are the start of a well-formed frame.
	ErrIncomplete = errors.New("incomplete RESP frame")
	// ErrMalformed means that no further bytes can make a well-formed frame.
	ErrMalformed = errors.New("malformed RESP frame")
)

const (
	// maxDigits keeps lengths and their sums far from overflow. No server accepts a terabyte.
	maxDigits = 12
	// maxOwed bounds the elements that nested headers may announce.
	maxOwed = 1 << 50
)

// Scanner finds where a frame ends, as its bytes arrive in pieces. It keeps no bytes and no stack, so its cost is
// the same for any size and nesting. The zero value expects a reply.
type Scanner struct {
	// Request narrows the grammar to what a client may send: one array of bulk strings.
	Request bool

	owed int64 // values whose header is still to come
	body int64 // bytes left of the current bulk string, with its CRLF
	line bool  // inside a one-line value
}

// Started reports whether part of a frame has been consumed.
func (s *Scanner) Started() bool { return s.owed > 0 || s.body > 0 || s.line }

// Announced returns a lower bound of the bytes that the current frame still needs.
func (s *Scanner) Announced() int64 { return s.body + 3*s.owed }

// Scan consumes bytes of the current frame from b, and reports whether it ended at b[n]. It leaves a cut length
// header unconsumed, at most 16 bytes, which the caller presents again with more.
func (s *Scanner) Scan(b []byte) (n int, done bool, err error) {
	for n < len(b) {
		var used int
		switch {
		case s.body > 0:
			used, err = s.scanBody(b[n:])
		case s.line:
			used = s.scanLine(b[n:])
		default:
			used, err = s.scanHeader(b[n:])
		}
		if err != nil || used == 0 {
			return n, false, err
		}
		n += used
		if !s.Started() {
			return n, true, nil
		}
	}
	return n, false, nil
}

func (s *Scanner) scanBody(b []byte) (int, error) {
	have := int64(len(b))
	if cr := s.body - 2; cr >= 0 && cr < have && b[cr] != '\r' {
		return 0, ErrMalformed
	}
	if lf := s.body - 1; lf < have && b[lf] != '\n' {
		return 0, ErrMalformed
	}
	n := min(have, s.body)
	s.body -= n
	return int(n), nil
}

func (s *Scanner) scanLine(b []byte) int {
	end := bytes.IndexByte(b, '\n')
	if end < 0 {
		return len(b)
	}
	s.line = false
	return end + 1
}

func (s *Scanner) scanHeader(b []byte) (int, error) {
	kind, first := b[0], s.owed == 0
	if s.Request && (first && kind != '*' || !first && kind != '$') {
		return 0, ErrMalformed
	}
	switch kind {
	case '+', '-', ':', '_', ',', '#', '(':
		s.owed, s.line = max(s.owed-1, 0), true
		return 1, nil
	case '$', '=', '!', '*', '~', '>', '%', '|':
	default:
		return 0, ErrMalformed
	}
	length, n, err := header(b)
	switch {
	case err == ErrIncomplete:
		return 0, nil
	case err != nil, s.Request && length < 0, s.owed > maxOwed:
		return 0, ErrMalformed
	}
	s.owed = max(s.owed-1, 0)
	switch {
	case length < 0:
	case isBulk(kind):
		s.body = length + 2
	default:
		s.owed += elements(kind, length)
	}
	return n, nil
}

func isBulk(kind byte) bool { return kind == '$' || kind == '=' || kind == '!' }

// elements returns how many values follow an aggregate's header.
func elements(kind byte, length int64) int64 {
	switch kind {
	case '%':
		return 2 * length
	case '|': // attributes precede the value that they describe
		return 2*length + 1
	}
	return length
}

// header reads a type byte, a length in canonical decimal or -1, and CRLF.
func header(b []byte) (length int64, n int, err error) {
	n = 1
	if len(b) > 1 && b[1] == '-' {
		if len(b) > 2 && b[2] != '1' {
			return 0, 0, ErrMalformed
		}
		length, n = -1, 3
	} else {
		for ; n < len(b) && b[n]-'0' <= 9; n++ {
			if n > maxDigits || n == 2 && length == 0 {
				return 0, 0, ErrMalformed
			}
			length = length*10 + int64(b[n]-'0')
		}
	}
	switch {
	case n < len(b) && (n == 1 || b[n] != '\r'), n+1 < len(b) && b[n+1] != '\n':
		return 0, 0, ErrMalformed
	case n+1 >= len(b):
		return 0, 0, ErrIncomplete
	}
	return length, n + 2, nil
}
