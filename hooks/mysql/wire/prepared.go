package wire

import (
	"encoding/binary"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

// Prepared is the first packet of the answer to COM_STMT_PREPARE.
type Prepared struct {
	ID       uint32
	Columns  uint16
	Params   uint16
	Warnings uint16
}

// ParsePrepared decodes the first packet of a successful prepare.
func ParsePrepared(p []byte) (Prepared, error) {
	r := reader{rest: p}
	if r.uint8() != proto.OK_HEADER {
		return Prepared{}, ErrMalformed
	}
	s := Prepared{ID: r.uint32(), Columns: r.uint16(), Params: r.uint16()}
	r.take(1)
	s.Warnings = r.uint16()
	return s, r.err()
}

// Append encodes the packet.
func (s Prepared) Append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, proto.OK_HEADER), s.ID)
	dst = binary.LittleEndian.AppendUint16(dst, s.Columns)
	dst = binary.LittleEndian.AppendUint16(dst, s.Params)
	return binary.LittleEndian.AppendUint16(append(dst, 0), s.Warnings)
}

// ParseStatementID splits the arguments of a COM_STMT_ command into the statement's id and the rest.
func ParseStatementID(p []byte) (id uint32, rest []byte, err error) {
	r := reader{rest: p}
	id = r.uint32()
	return id, r.rest, r.err()
}

// AppendStatementCommand encodes the start of a COM_STMT_ command.
func AppendStatementCommand(dst []byte, command byte, id uint32) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, command), id)
}

// Execute holds the arguments of COM_STMT_EXECUTE that follow the statement's id.
type Execute struct {
	Cursor byte
	Nulls  []byte // a bit for each parameter
	Types  []byte // two bytes for each parameter; nil if those of the last execute stand
	Values []byte
}

// ParseExecute decodes the arguments for a statement with the given number of parameters.
func ParseExecute(p []byte, params int) (Execute, error) {
	r := reader{rest: p}
	e := Execute{Cursor: r.uint8()}
	r.take(4)
	if params > 0 {
		e.Nulls = r.take(uint64(params+7) / 8)
		if r.uint8() != 0 {
			e.Types = r.take(uint64(params) * 2)
		}
		e.Values = r.rest
	}
	return e, r.err()
}

// AppendHead encodes what comes between the statement's id and Values.
func (e *Execute) AppendHead(dst []byte) []byte {
	dst = append(dst, e.Cursor, 1, 0, 0, 0)
	switch {
	case len(e.Nulls) == 0:
		return dst
	case len(e.Types) == 0:
		return append(append(dst, e.Nulls...), 0)
	}
	return append(append(append(dst, e.Nulls...), 1), e.Types...)
}

// Value is a parameter in the binary protocol.
type Value struct {
	Type     byte
	Unsigned bool
	Data     []byte // without its length; nil for NULL
}

// Params appends the parameters to dst. None of them may have been sent as long data.
func (e *Execute) Params(dst []Value) ([]Value, error) {
	r := reader{rest: e.Values}
	for i := range len(e.Types) / 2 {
		v := Value{Type: e.Types[2*i], Unsigned: e.Types[2*i+1]&proto.PARAM_UNSIGNED != 0}
		if !bit(e.Nulls, i) && v.Type != proto.MYSQL_TYPE_NULL {
			v.Data = r.value(v.Type)
		}
		dst = append(dst, v)
	}
	return dst, r.err()
}

// Append encodes the value as it stands in Execute.Values.
func (v Value) Append(dst []byte) []byte {
	if v.Data == nil || fixedSizes[v.Type] > 0 {
		return append(dst, v.Data...)
	}
	return AppendString(dst, v.Data)
}

// Text returns an integer in decimal, or the bytes of a string. It reports false for NULL and for other types.
func (v Value) Text() ([]byte, bool) {
	switch {
	case v.Data == nil:
		return nil, false
	case isInteger(v.Type):
		r, spare := reader{rest: v.Data}, 64-8*len(v.Data)
		n := r.fixed(uint64(len(v.Data)))
		if v.Unsigned {
			return strconv.AppendUint(nil, n, 10), true
		}
		return strconv.AppendInt(nil, int64(n<<spare)>>spare, 10), true
	}
	return v.Data, isString(v.Type)
}

// SetText is the reverse of Text. It reports false if the value's type cannot hold the text.
func (v *Value) SetText(text []byte) bool {
	if !isInteger(v.Type) {
		v.Data = append([]byte{}, text...)
		return isString(v.Type)
	}
	size := int(fixedSizes[v.Type])
	n, err := strconv.ParseUint(string(text), 10, 8*size)
	if !v.Unsigned {
		var signed int64
		signed, err = strconv.ParseInt(string(text), 10, 8*size)
		n = uint64(signed)
	}
	v.Data = binary.LittleEndian.AppendUint64(nil, n)[:size]
	return err == nil
}

// fixedSizes holds the size of each type that is sent without a length.
var fixedSizes = [256]byte{
	proto.MYSQL_TYPE_TINY:     1,
	proto.MYSQL_TYPE_SHORT:    2,
	proto.MYSQL_TYPE_YEAR:     2,
	proto.MYSQL_TYPE_INT24:    4,
	proto.MYSQL_TYPE_LONG:     4,
	proto.MYSQL_TYPE_FLOAT:    4,
	proto.MYSQL_TYPE_LONGLONG: 8,
	proto.MYSQL_TYPE_DOUBLE:   8,
}

func isInteger(t byte) bool {
	return fixedSizes[t] > 0 && t != proto.MYSQL_TYPE_FLOAT && t != proto.MYSQL_TYPE_DOUBLE
}

func isString(t byte) bool {
	return t == proto.MYSQL_TYPE_VARCHAR || t >= proto.MYSQL_TYPE_TINY_BLOB && t <= proto.MYSQL_TYPE_STRING
}

func (r *reader) value(t byte) []byte {
	if size := fixedSizes[t]; size > 0 {
		return r.take(uint64(size))
	}
	return r.string()
}

func bit(bitmap []byte, i int) bool { return bitmap[i/8]&(1<<(i%8)) != 0 }
