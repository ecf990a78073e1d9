package wire

import (
	proto "github.com/go-mysql-org/go-mysql/mysql"
)

// maxColumns is the most that the answer to a prepare can announce.
const maxColumns = 1<<16 - 1

// ParseColumnCount decodes the first packet of a result set.
func ParseColumnCount(p []byte) (int, error) {
	r := reader{rest: p}
	n := r.int()
	if r.bad || r.more() || n == 0 || n > maxColumns {
		return 0, ErrMalformed
	}
	return int(n), nil
}

// Column is a column definition, cut around its name.
type Column struct {
	before, Name, OriginalName, after []byte

	Collation uint16
	Type      byte
	Unsigned  bool
}

// ParseColumn decodes a column definition.
func ParseColumn(p []byte) (Column, error) {
	r := reader{rest: p}
	for range 4 { // catalog, schema, table, original table
		r.string()
	}
	c := Column{before: p[:len(p)-len(r.rest)], Name: r.string()}
	c.OriginalName = r.string()
	c.after = r.rest
	r.take(1) // size of the rest
	c.Collation = r.uint16()
	r.take(4) // length
	c.Type = r.uint8()
	c.Unsigned = r.uint16()&proto.UNSIGNED_FLAG != 0
	return c, r.err()
}

// Append encodes the definition, with its present names.
func (c *Column) Append(dst []byte) []byte {
	return append(AppendString(AppendString(append(dst, c.before...), c.Name), c.OriginalName), c.after...)
}

// ParseTextRow appends the values of a row in the text protocol to dst. NULL is nil.
func ParseTextRow(dst [][]byte, p []byte) ([][]byte, error) {
	r := reader{rest: p}
	for r.more() {
		if r.rest[0] == null {
			r.take(1)
			dst = append(dst, nil)
		} else {
			dst = append(dst, r.string())
		}
	}
	return dst, r.err()
}

// ParseBinaryRow appends the values of a row in the binary protocol to dst. NULL is nil.
func ParseBinaryRow(dst [][]byte, p []byte, columns []Column) ([][]byte, error) {
	r := reader{rest: p}
	r.take(1)
	nulls := r.take(uint64(len(columns)+2+7) / 8)
	for i := 0; i < len(columns) && !r.bad; i++ {
		if bit(nulls, i+2) {
			dst = append(dst, nil)
		} else {
			dst = append(dst, r.value(columns[i].Type))
		}
	}
	return dst, r.err()
}

// EndsRows reports whether a packet with this length and first byte is an EOF or ERR, and not a row.
// A row starts with 0xfe only if its first value fills the packet.
func EndsRows(length int, first byte) bool {
	return first == proto.ERR_HEADER || first == proto.EOF_HEADER && length < MaxPayload
}

// Run describes the whole packets at the start of a buffer, up to the end of their list.
type Run struct {
	Size    int  // bytes, headers included
	Packets int  // rows or column definitions
	Ended   bool // an EOF or ERR starts at Size
}

// Renumber finds the run of at most limit whole packets at the start of b,
// and overwrites their sequence numbers, counting from seq.
// It stops before a packet that is empty or that the next one continues.
func Renumber(b []byte, limit int, seq byte) (run Run) {
	for run.Packets < limit && len(b) > HeaderSize {
		length, _ := Header(b)
		if run.Ended = length > 0 && EndsRows(length, b[HeaderSize]); run.Ended {
			break
		}
		size := HeaderSize + length
		if length == 0 || length == MaxPayload || size > len(b) {
			break
		}
		b[3] = seq + byte(run.Packets)
		b = b[size:]
		run.Size += size
		run.Packets++
	}
	return run
}

// Cut splits the payload of the first packet from the packets in b. It reports false if b holds no whole packet.
func Cut(b []byte) (payload, rest []byte, ok bool) {
	if len(b) < HeaderSize {
		return nil, b, false
	}
	length, _ := Header(b)
	if len(b) < HeaderSize+length {
		return nil, b, false
	}
	return b[HeaderSize : HeaderSize+length], b[HeaderSize+length:], true
}
