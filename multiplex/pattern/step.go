package pattern

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"time"
)

// Limits on what is kept of one call. A call past them is not learned, and a reply is cut.
const (
	maxText  = 16 << 10
	maxArgs  = 256
	maxCells = 1024
	maxWord  = 200
)

// Step is one call of a trace that went upstream, or is predicted to.
type Step struct {
	Call
	// Pause is the script's own time since the previous reply.
	Pause time.Duration
	// Label names the call, without anyone's data, for the list of patterns.
	Label func() string

	read          bool // false for a barrier, of which only the place is known
	strict, loose uint64
	exact         uint64
	places        [views]uint64 // the keys of its nodes
	chance        float64       // for a prediction: that it is right if those before it are

	answered bool // the reply is complete
	cut      bool // some of its values were not kept
	cells    []cell
	values   []byte
	found    [][]source // by argument: what search returned
}

// cell is a value of a reply.
type cell struct {
	column     uint32
	row        uint16
	start, end int32 // in values
}

// NewRead returns a step for a pure read, with its own copy of call, or nil if the call is too large to learn.
func NewRead(call *Call) *Step {
	if len(call.Text) > maxText {
		return nil
	}
	args := foldLists(call.Text, call.Args)
	if len(args) > maxArgs {
		return nil
	}
	return newRead(Call{Scope: call.Scope, Text: bytes.Clone(call.Text), Args: args})
}

func newRead(call Call) *Step {
	s := &Step{Call: call, read: true, exact: mix(call.Scope, maphash.Bytes(seed, call.Text))}
	s.strict, s.loose = shapes(call.Scope, call.Text, call.Args)
	return s
}

// NewBarrier returns a step for a call that cannot go early, and that nothing is predicted across.
func NewBarrier() *Step { return &Step{} }

// Same reports whether two steps are the same read, byte for byte.
func (s *Step) Same(other *Step) bool {
	return s.read && other.read && s.Scope == other.Scope && bytes.Equal(s.Text, other.Text)
}

// AddCell records a value of the reply, for later calls to take. It returns
// false once no more are wanted.
func (s *Step) AddCell(row int, column uint32, value []byte) bool {
	if len(s.cells) == maxCells || row >= maxCells {
		s.cut = true
		return false
	}
	if len(value) <= maxWord && isWord(value) {
		start := len(s.values)
		s.values = append(s.values, value...)
		s.cells = append(s.cells, cell{column, uint16(row), int32(start), int32(len(s.values))})
	}
	return true
}

// AddWords records the words of a reply that has no columns, such as JSON. Each
// is filed under the word before it, so "id":7 is found wherever it stands.
func (s *Step) AddWords(reply []byte) {
	rows := map[uint32]int{}
	var column uint32
	reply = reply[:min(len(reply), maxText)]
	for start, end := range words(reply) {
		if !s.AddCell(rows[column], column, reply[start:end]) {
			return
		}
		rows[column]++
		column = uint32(maphash.Bytes(seed, reply[start:end]))
	}
}

func (s *Step) arg(i int) []byte { return s.Text[s.Args[i].Start:s.Args[i].End] }

// mask hides the words of text that are among the step's Text arguments, such as the ids in a path.
func (s *Step) mask(text string) string {
	hidden := map[string]bool{}
	for i, arg := range s.Args {
		for start, end := range words(s.arg(i)) {
			hidden[string(s.arg(i)[start:end])] = arg.Kind == Text || arg.Kind == Encoded || hidden[string(s.arg(i)[start:end])]
		}
	}
	return replaceWords(text, "?", func(word string) bool { return hidden[word] })
}

// find returns the index of a cell, or -1.
func (s *Step) find(row uint16, column uint32) int {
	return slices.IndexFunc(s.cells, func(c cell) bool { return c.row == row && c.column == column })
}

func (s *Step) value(c cell) []byte { return s.values[c.start:c.end] }

// list joins the distinct integers of a column, in the reply's order or sorted. It returns nil if there are none.
func (s *Step) list(column uint32, sorted bool) []byte {
	if s.cut {
		return nil
	}
	var items [][]byte
	seen := map[string]bool{}
	for _, c := range s.cells {
		if value := s.value(c); c.column == column && isInteger(value) && !seen[string(value)] {
			items, seen[string(value)] = append(items, value), true
		}
	}
	if len(items) == 0 {
		return nil
	}
	if sorted {
		slices.SortFunc(items, func(a, b []byte) int { return cmp.Or(len(a)-len(b), bytes.Compare(a, b)) })
	}
	return bytes.Join(items, []byte(","))
}
