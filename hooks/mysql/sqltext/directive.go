package sqltext

import "bytes"

// Verb is what a directive asks for.
type Verb uint8

// The verbs of a directive.
const (
	// NoDirective is text that does not start with a comment whose first word is hookproxy.
	NoDirective Verb = iota
	// Start sends the statement and returns at once.
	Start
	// Claim waits for the statement that was started under the same id.
	Claim
	// BadDirective is a hookproxy comment of any other form.
	BadDirective
)

const (
	maxDirectiveID = 64
	maxWaitDigits  = 9
)

// Directive is a comment to the proxy at the start of a statement. Its slices point into the text.
type Directive struct {
	Verb Verb
	// ID is 1 to 64 bytes of [A-Za-z0-9_-].
	ID []byte
	// Wait is the milliseconds of "claim ID wait MS", or -1.
	Wait int
	// SQL is the text after the comment. For NoDirective and BadDirective it is all the text.
	SQL []byte
}

// ParseDirective reads a leading /* hookproxy start ID */, /* hookproxy claim ID */ or /* hookproxy claim ID wait MS */.
func ParseDirective(text []byte) Directive {
	l := Lexer{text: text}
	field := func() []byte {
		start := l.run(l.pos, space)
		for l.pos = start; l.at(l.pos) == '-' || l.has(l.pos, letter) && l.at(l.pos) < 0x80 && l.at(l.pos) != '$'; {
			l.pos++
		}
		return text[start:l.pos]
	}
	mark := func(s string) bool {
		l.pos = l.run(l.pos, space)
		found := bytes.HasPrefix(text[l.pos:], []byte(s))
		if found {
			l.pos += len(s)
		}
		return found
	}
	if !mark("/*") || string(field()) != "hookproxy" {
		return Directive{Wait: -1, SQL: text}
	}
	verb, id, option := field(), field(), field()
	d := Directive{Verb: BadDirective, ID: id, Wait: -1}
	switch {
	case string(verb) == "start" && len(option) == 0:
		d.Verb = Start
	case string(verb) == "claim" && len(option) == 0:
		d.Verb = Claim
	case string(verb) == "claim" && string(option) == "wait":
		if ms := field(); 0 < len(ms) && len(ms) <= maxWaitDigits && l.run(l.pos-len(ms), digit) == l.pos {
			d.Verb, d.Wait = Claim, decimal(ms)
		}
	}
	if d.Verb == BadDirective || len(id) == 0 || len(id) > maxDirectiveID || !mark("*/") {
		return Directive{Verb: BadDirective, Wait: -1, SQL: text}
	}
	d.SQL = text[l.run(l.pos, space):]
	return d
}

func decimal(digits []byte) (n int) {
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}
