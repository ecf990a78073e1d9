// Package wire encodes and decodes the MySQL client/server protocol.
//
// It is pure functions over bytes, but for [Envelopes], which wraps a stream. It knows no socket, pool or sharing policy.
// Parsers return slices of their input, and never panic on a malformed one.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
)

const (
	// HeaderSize is the size of the length and sequence number before each packet.
	HeaderSize = 4
	// MaxPayload is the most that one packet holds. A packet this full is continued by the next.
	MaxPayload = 1<<24 - 1
)

// ErrMalformed reports a payload that does not follow the protocol.
var ErrMalformed = errors.New("malformed MySQL packet")

// Header returns the payload length and sequence number in the first HeaderSize bytes of b.
func Header(b []byte) (length int, seq byte) {
	return int(binary.LittleEndian.Uint32(b) & MaxPayload), b[3]
}

// AppendHeader appends a packet header.
func AppendHeader(dst []byte, length int, seq byte) []byte {
	return append(dst, byte(length), byte(length>>8), byte(length>>16), seq)
}

// AppendInt appends a length-encoded integer.
func AppendInt(dst []byte, n uint64) []byte {
	switch {
	case n < null:
		return append(dst, byte(n))
	case n < 1<<16:
		return append(dst, 0xfc, byte(n), byte(n>>8))
	case n < 1<<24:
		return append(dst, 0xfd, byte(n), byte(n>>8), byte(n>>16))
	}
	return binary.LittleEndian.AppendUint64(append(dst, 0xfe), n)
}

// AppendString appends a length-encoded string.
func AppendString[T string | []byte](dst []byte, s T) []byte {
	return append(AppendInt(dst, uint64(len(s))), s...)
}

func appendTerminated[T string | []byte](dst []byte, s T) []byte {
	return append(append(dst, s...), 0)
}

// null stands for NULL where a length-encoded string is due.
const null = 0xfb

// reader consumes a payload. Reading past the end yields zeros and sets bad,
// so that a parser checks once, when it is done.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) err() error {
	if r.bad {
		return ErrMalformed
	}
	return nil
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.bad = nil, true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) fixed(size uint64) (n uint64) {
	for i, b := range r.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (r *reader) uint8() byte    { return byte(r.fixed(1)) }
func (r *reader) uint16() uint16 { return uint16(r.fixed(2)) }
func (r *reader) uint32() uint32 { return uint32(r.fixed(4)) }

func (r *reader) int() uint64 {
	switch first := r.uint8(); first {
	case 0xfc:
		return r.fixed(2)
	case 0xfd:
		return r.fixed(3)
	case 0xfe:
		return r.fixed(8)
	case null, 0xff:
		r.bad = true
		return 0
	default:
		return uint64(first)
	}
}

func (r *reader) string() []byte { return r.take(r.int()) }

// terminated reads up to a NUL. Some peers leave the NUL off a packet's last field.
func (r *reader) terminated() []byte {
	s, rest, _ := bytes.Cut(r.rest, []byte{0})
	r.rest = rest
	return s
}
