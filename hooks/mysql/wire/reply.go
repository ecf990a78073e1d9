package wire

import (
	"encoding/binary"
	"fmt"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

// StatusStateChanged is the status bit by which session tracking reports a change.
const StatusStateChanged = 0x4000

// OK is a packet that ends a successful command or a list of rows.
type OK struct {
	Affected uint64
	InsertID uint64
	Status   uint16
	Warnings uint16
	Info     []byte
}

// ParseOK decodes an OK packet, or what CLIENT_DEPRECATE_EOF sends for an EOF.
// Of session tracking, only StatusStateChanged is kept, and only if more than the transaction has changed.
func ParseOK(p []byte) (OK, error) {
	r := reader{rest: p}
	r.take(1)
	ok := OK{Affected: r.int(), InsertID: r.int(), Status: r.uint16(), Warnings: r.uint16()}
	if r.more() {
		// The manual has the text run to the end of the packet, but both servers send its length.
		text := reader{rest: r.rest}
		if ok.Info = text.string(); text.bad {
			ok.Info = r.rest
		}
		if ok.Status&StatusStateChanged != 0 && onlyTransactionChanged(text.string()) {
			ok.Status &^= StatusStateChanged
		}
	}
	return ok, r.err()
}

// onlyTransactionChanged reads the entries of session tracking. MySQL 8.4 reports transactions there even unasked.
func onlyTransactionChanged(entries []byte) bool {
	r := reader{rest: entries}
	for r.more() {
		if kind := r.uint8(); kind < proto.SESSION_TRACK_GTIDS || kind > proto.SESSION_TRACK_TRANSACTION_STATE {
			return false
		}
		r.string()
	}
	return len(entries) > 0 && !r.bad
}

// ParseEOF decodes the packet that ends a list of rows, in either of its forms.
func ParseEOF(p []byte) (OK, error) {
	if len(p) != 5 {
		return ParseOK(p)
	}
	return OK{Warnings: binary.LittleEndian.Uint16(p[1:]), Status: binary.LittleEndian.Uint16(p[3:])}, nil
}

// Append encodes the packet for a client without session tracking.
func (ok *OK) Append(dst []byte) []byte {
	dst = AppendInt(AppendInt(append(dst, proto.OK_HEADER), ok.Affected), ok.InsertID)
	dst = binary.LittleEndian.AppendUint16(dst, ok.Status&^StatusStateChanged)
	dst = binary.LittleEndian.AppendUint16(dst, ok.Warnings)
	if len(ok.Info) > 0 {
		dst = AppendString(dst, ok.Info)
	}
	return dst
}

// AppendEOF encodes the packet as a classic EOF, for a client without session tracking.
func (ok *OK) AppendEOF(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint16(append(dst, proto.EOF_HEADER), ok.Warnings)
	return binary.LittleEndian.AppendUint16(dst, ok.Status&^StatusStateChanged)
}

// Error is an ERR packet.
type Error struct {
	Code    uint16
	State   string // empty in an error that takes the place of the greeting
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("error %d: %s", e.Code, e.Message) }

// IsError reports whether p is an ERR packet.
func IsError(p []byte) bool { return len(p) > 0 && p[0] == proto.ERR_HEADER }

// ParseError returns the *Error in an ERR packet, or ErrMalformed.
func ParseError(p []byte) error {
	r := reader{rest: p}
	r.take(1)
	e := &Error{Code: r.uint16()}
	if r.more() && r.rest[0] == '#' {
		r.take(1)
		e.State = string(r.take(5))
	}
	if r.bad {
		return ErrMalformed
	}
	e.Message = string(r.rest)
	return e
}

// Append encodes the packet.
func (e *Error) Append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint16(append(dst, proto.ERR_HEADER), e.Code)
	if e.State != "" {
		dst = append(append(dst, '#'), e.State...)
	}
	return append(dst, e.Message...)
}
