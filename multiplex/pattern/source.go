package pattern

import (
	"bytes"
	"slices"
)

// maxSources is how many explanations of one argument are followed at a time.
const maxSources = 8

type origin uint8

const (
	constant origin = iota
	fromArg
	fromCell
	fromColumn
	fromSortedColumn
)

// source is one explanation of an argument: prefix, then a value from an earlier
// step, then suffix. A constant is all prefix.
type source struct {
	origin         origin
	step           uint16
	row            uint16
	index          uint32 // of the argument, or the column
	prefix, suffix string
}

// resolve returns the value that a source gives to an argument of the step at
// index, with lists joined by bare commas. It returns false if it gives none, or none yet.
func (t *Trace) resolve(s source, index int, kind Kind) ([]byte, bool) {
	if s.origin == constant {
		return []byte(s.prefix), true
	}
	if int(s.step) >= index {
		return nil, false
	}
	var value []byte
	switch from := t.steps[s.step]; {
	case s.origin == fromArg:
		if int(s.index) >= len(from.Args) || !t.mayCopy(int(s.step), int(s.index), kind) {
			return nil, false
		}
		value = canonical(from.arg(int(s.index)), kind)
	case !from.answered:
	case s.origin == fromCell:
		if i := from.find(s.row, s.index); i >= 0 {
			value = from.value(from.cells[i])
		}
	default:
		value = from.list(s.index, s.origin == fromSortedColumn)
	}
	if value == nil || !kind.accepts(value) {
		return nil, false
	}
	if s.prefix != "" || s.suffix != "" {
		value = slices.Concat([]byte(s.prefix), value, []byte(s.suffix))
	}
	return value, true
}

// mayCopy keeps what is private in private places, and all else out of them. Only a word of the page's own URL may go anywhere.
func (t *Trace) mayCopy(step, argument int, to Kind) bool {
	from := t.steps[step]
	return (from.Args[argument].Kind == Private) == (to == Private) || step == 0 && isWord(from.arg(argument))
}

// holdsPrivately reports whether the script has used value as a credential anywhere.
func (t *Trace) holdsPrivately(value []byte) bool {
	if t.private == nil {
		t.private = map[string]bool{}
		for _, step := range t.steps {
			for i, arg := range step.Args {
				if arg.Kind == Private {
					addFields(t.private, step.arg(i))
				}
			}
		}
	}
	return t.private[string(value)]
}

// isNamedCredential reports whether a source is a value of a reply that follows a word such as "token".
func (t *Trace) isNamedCredential(s source) bool {
	if s.origin != fromCell {
		return false
	}
	from := t.steps[s.step]
	i := from.find(s.row, s.index)
	return i > 0 && credentialWord.Match(from.value(from.cells[i-1]))
}

// canonical writes a list with bare commas, and leaves any other value as it is.
func canonical(value []byte, kind Kind) []byte {
	if kind != Private && bytes.IndexByte(value, ' ') >= 0 && isList(value) {
		return bytes.ReplaceAll(value, []byte(" "), nil)
	}
	return value
}

// search returns the explanations of an argument of the step at index, the likeliest first.
func (t *Trace) search(index, argument int) []source {
	step := t.steps[index]
	if step.found == nil {
		step.found = make([][]source, len(step.Args))
	}
	if step.found[argument] != nil {
		return step.found[argument]
	}
	arg := step.Args[argument]
	value := canonical(step.arg(argument), arg.Kind)
	secret := mayBeCredential(step.Text, arg) || t.holdsPrivately(value)
	found := []source{}
	if !secret {
		found = append(found, source{prefix: string(value)})
	}
	if arg.Kind.accepts(value) {
		found = t.copies(found, index, arg.Kind, value, 0, len(value))
	}
	if !secret && len(value) >= shortestSecret && slices.ContainsFunc(found, t.isNamedCredential) {
		found, secret = found[1:], true
	}
	if !secret && (arg.Kind == Encoded || arg.Kind.accepts(value)) {
		for _, part := range parts(value) {
			found = t.copies(found, index, arg.Kind, value, part[0], part[1])
		}
	}
	step.found[argument] = found
	return found
}

// parts returns the pieces of a word such as user_17_name, or of a list, that may
// have come from elsewhere: its runs of digits, and what follows its first separator.
func parts(word []byte) [][2]int {
	var pieces [][2]int
	for start := 0; start < len(word) && len(pieces) < 3; start++ {
		end := start
		for end < len(word) && isDigit(word[end]) {
			end++
		}
		if end > start && end-start < len(word) {
			pieces = append(pieces, [2]int{start, end})
		}
		start = end
	}
	if i := bytes.IndexAny(word, "_-:/") + 1; i > 1 && i < len(word) && !isInteger(word[i:]) {
		pieces = append(pieces, [2]int{i, len(word)})
	}
	return pieces
}

// copies adds the earlier places that hold whole[start:end]. Arguments come
// first, since they are known sooner than replies.
func (t *Trace) copies(found []source, index int, kind Kind, whole []byte, start, end int) []source {
	if t.comparisons > maxComparisons {
		return found
	}
	value := whole[start:end]
	add := func(origin origin, step int, row uint16, at uint32) {
		if len(found) < maxSources {
			found = append(found, source{origin, uint16(step), row, at, string(whole[:start]), string(whole[end:])})
		}
	}
	limit := len(found) + maxSources/2
	for i, from := range t.steps[:index] {
		t.comparisons += len(from.Args) + len(from.cells)
		for j := range from.Args {
			if len(found) < limit && bytes.Equal(canonical(from.arg(j), kind), value) && t.mayCopy(i, j, kind) {
				add(fromArg, i, 0, uint32(j))
			}
		}
	}
	first, _, several := bytes.Cut(value, []byte(","))
	several = several && kind != Private
	if !several {
		first = value
	}
	for i := index - 1; i > 0 && len(found) < maxSources; i-- {
		from := t.steps[i]
		var tried []uint32
		for _, c := range from.cells {
			if len(found) == maxSources || int(c.end-c.start) != len(first) || !bytes.Equal(from.value(c), first) || slices.Contains(tried, c.column) {
				continue
			}
			tried = append(tried, c.column)
			switch {
			case kind != Private && isInteger(first) && bytes.Equal(from.list(c.column, false), value):
				add(fromColumn, i, 0, c.column)
			case several && bytes.Equal(from.list(c.column, true), value):
				add(fromSortedColumn, i, 0, c.column)
			}
			if !several {
				add(fromCell, i, c.row, c.column)
			}
		}
	}
	return found
}
