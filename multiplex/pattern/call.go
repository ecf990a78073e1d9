package pattern

import (
	"bytes"
	"hash/maphash"
)

// Kind says which values an argument may be given.
type Kind uint8

const (
	// Number takes an integer or a list of them. It may stand outside quotes.
	Number Kind = iota
	// Text also takes a word of [A-Za-z0-9_-]. Any other value is only ever repeated in its own place.
	Text
	// Private may be a credential. It is never remembered, and takes only the value of a
	// Private argument of the same script, or a word of its URL or of its replies.
	Private
	// Encoded is a value in a URL's query. It takes several words too, as in a search.
	Encoded
)

// Arg is the place of an argument in a call's text.
type Arg struct {
	Start, End int
	Kind       Kind
}

// Call is a pure read, taken apart.
type Call struct {
	// Scope stands for all beside Text that decides the answer, such as the
	// user, the server and the session's state. It is equal across scripts.
	Scope uint64
	// Text is the whole call, in a form from which its hook can send it. It
	// must hold no lengths, since arguments are replaced in it.
	Text []byte
	// Args are in order and do not overlap. All the rest of Text is remembered, and sent for other scripts.
	Args []Arg
}

// AddWords makes each word of Text[start:end] an argument: for a key or a path.
func (c *Call) AddWords(start, end int) {
	for from, to := range words(c.Text[start:end]) {
		c.Args = append(c.Args, Arg{start + from, start + to, Text})
	}
}

// AddTarget makes arguments of the path and query at Text[start:end]. A
// parameter whose name suggests a credential is Private.
func (c *Call) AddTarget(start, end int) {
	path, query, _ := bytes.Cut(c.Text[start:end], []byte("?"))
	c.AddWords(start, start+len(path))
	at := start + len(path) + 1
	for parameter := range bytes.SplitSeq(query, []byte("&")) {
		name, value, named := bytes.Cut(parameter, []byte("="))
		if !named {
			name, value = nil, name
		}
		to := at + len(parameter)
		switch {
		case len(parameter) == 0:
		case credentialParameter(name):
			c.Args = append(c.Args, Arg{to - len(value), to, Private})
		default:
			c.Args = append(c.Args, Arg{to - len(value), to, Encoded})
		}
		at = to + 1
	}
}

// foldLists returns args with each run such as 1,2,3 as one argument, so that
// lists of any length make the same shape.
func foldLists(text []byte, args []Arg) []Arg {
	folded := make([]Arg, 0, len(args))
	inList := false
	for _, arg := range args {
		integer := arg.Kind != Private && isInteger(text[arg.Start:arg.End])
		if last := len(folded) - 1; inList && integer && folded[last].Kind == arg.Kind {
			if between := string(text[folded[last].End:arg.Start]); between == "," || between == ", " {
				folded[last].End = arg.End
				continue
			}
		}
		folded, inList = append(folded, arg), integer
	}
	return folded
}

var seed = maphash.MakeSeed()

// Hash returns a number that stands for parts, such as a Scope.
func Hash(parts ...string) uint64 {
	var sum uint64
	for _, part := range parts {
		sum = mix(sum, maphash.String(seed, part))
	}
	return sum
}

func mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

// shapes returns a call's two identities. The loose one leaves out every
// argument. The strict one keeps the letters of Text and Encoded arguments, which tell
// user:7:name from post:7:title.
func shapes(scope uint64, text []byte, args []Arg) (strict, loose uint64) {
	var template, letters maphash.Hash
	template.SetSeed(seed)
	letters.SetSeed(seed)
	at := 0
	for _, arg := range args {
		_, _ = template.Write(text[at:arg.Start])
		_, _ = template.Write([]byte{0, byte(arg.Kind)})
		at = arg.End
		if arg.Kind != Text && arg.Kind != Encoded {
			continue
		}
		for _, b := range text[arg.Start:arg.End] {
			if !isDigit(b) && b != ',' && b != ' ' {
				_ = letters.WriteByte(b)
			}
		}
		_ = letters.WriteByte(0)
	}
	_, _ = template.Write(text[at:])
	loose = mix(scope, template.Sum64())
	return mix(loose, letters.Sum64()), loose
}
