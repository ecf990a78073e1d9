package mysql

import (
	"bytes"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
)

// sample looks at the values of one result set as it passes. Its methods do nothing on nil.
type sample struct {
	turn   *multiplex.Turn
	binary bool

	columns []wire.Column
	rows    int
	size    int
	sated   bool
	values  [][]byte
	// The payloads of the first column and row, for a sample without a turn.
	definition, row []byte
}

func (s *sample) addColumn(p []byte) {
	if s == nil {
		return
	}
	if s.turn == nil && s.definition == nil {
		s.definition = bytes.Clone(p)
	}
	column, _ := wire.ParseColumn(p) // a bad one only spoils the sample
	s.columns = append(s.columns, wire.Column{Type: column.Type, Unsigned: column.Unsigned})
}

// addRows takes whole packets.
func (s *sample) addRows(packets []byte) {
	if s == nil {
		return
	}
	for s.size += len(packets); !s.sated; s.rows++ {
		p, rest, whole := wire.Cut(packets)
		if !whole || len(p) == 0 || wire.EndsRows(len(p), p[0]) {
			return
		}
		if packets = rest; s.turn == nil {
			s.row = bytes.Clone(p)
		}
		s.sated = !s.addRow(p)
	}
}

// skipRow passes over a row that was too large to look at.
func (s *sample) skipRow(size int) {
	if s != nil {
		s.rows, s.size = s.rows+1, s.size+size
	}
}

func (s *sample) addRow(p []byte) (wanted bool) {
	var err error
	if s.binary {
		s.values, err = wire.ParseBinaryRow(s.values[:0], p, s.columns)
	} else {
		s.values, err = wire.ParseTextRow(s.values[:0], p)
	}
	for i := 0; i < len(s.values) && err == nil; i++ {
		value, usable := s.values[i], s.values[i] != nil
		if s.binary {
			value, usable = wire.Value{Type: s.columns[i].Type, Unsigned: s.columns[i].Unsigned, Data: value}.Text()
		}
		if usable && !s.turn.Cell(s.rows, i, value) {
			return false
		}
	}
	return err == nil
}

// addReply takes a whole result set, as it is sent to a client.
func (s *sample) addReply(reply []byte) {
	p, rest, _ := wire.Cut(reply)
	columns, _ := wire.ParseColumnCount(p)
	for range columns {
		p, rest, _ = wire.Cut(rest)
		s.addColumn(p)
	}
	_, rest, _ = wire.Cut(rest)
	s.addRows(rest)
}
