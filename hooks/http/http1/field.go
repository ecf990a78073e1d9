package http1

import (
	"bytes"
	"iter"

	"golang.org/x/net/http/httpguts"
)

// Kind tells apart the fields that a proxy has to act on.
type Kind uint8

// The kinds of field.
const (
	Other Kind = iota
	Authorization
	Connection
	ContentLength
	Expect
	HookproxyClaim
	HookproxyOrigin
	HookproxyScript
	HookproxyStart
	HookproxyWait
	Host
	KeepAlive
	ProxyAuthorization
	ProxyConnection
	TE
	TransferEncoding
	Upgrade
	// Nominated is a field that Connection names, and so meant for one hop.
	Nominated
)

var names = [...]string{
	Authorization:      "authorization",
	Connection:         "connection",
	ContentLength:      "content-length",
	Expect:             "expect",
	HookproxyClaim:     "hookproxy-claim",
	HookproxyOrigin:    "hookproxy-origin",
	HookproxyScript:    "hookproxy-script",
	HookproxyStart:     "hookproxy-start",
	HookproxyWait:      "hookproxy-wait",
	Host:               "host",
	KeepAlive:          "keep-alive",
	ProxyAuthorization: "proxy-authorization",
	ProxyConnection:    "proxy-connection",
	TE:                 "te",
	TransferEncoding:   "transfer-encoding",
	Upgrade:            "upgrade",
}

// maxNominated bounds the work that one Connection field can cause.
const maxNominated = 32

// Field is one header line.
type Field struct {
	Line  []byte // as it was sent, without its end
	Name  []byte
	Value []byte // without the space around it
	Kind  Kind
}

// Says reports whether the value's first word is word, in any case. word is lower case.
func (f *Field) Says(word string) bool {
	first, _, _ := bytes.Cut(f.Value, []byte{' '})
	return equalFold(first, word)
}

// parseFields reports whether every line is a well-formed field. One that is
// not, such as a folded line, is still listed.
func (h *Head) parseFields(p []byte) (valid bool) {
	valid = true
	for {
		var f Field
		if f.Line, p = cutLine(p); len(f.Line) == 0 {
			return valid
		}
		if colon := bytes.IndexByte(f.Line, ':'); colon >= 0 && isToken(f.Line[:colon]) {
			f.Name, f.Value = f.Line[:colon], trimSpace(f.Line[colon+1:])
			f.Kind = kindOf(f.Name)
		}
		valid = valid && f.Name != nil && isValue(f.Value)
		h.present |= 1 << f.Kind
		h.Fields = append(h.Fields, f)
	}
}

func kindOf(name []byte) Kind {
	for kind := range names {
		if equalFold(name, names[kind]) {
			return Kind(kind)
		}
	}
	return Other
}

// readConnection applies the Connection fields (RFC 9110, section 7.6.1).
// They cannot nominate a field of a known kind, such as Content-Length, whose
// removal would change how the next hop frames the message.
func (h *Head) readConnection() {
	nominated := 0
	for option := range h.elements(Connection) {
		switch {
		case equalFold(option, "close"):
			h.Close = true
		case equalFold(option, "keep-alive"):
			h.KeepAlive = true
		case equalFold(option, "upgrade"):
			h.Upgrade = h.Has(Upgrade)
		case nominated < maxNominated:
			nominated++
			for i := range h.Fields {
				if f := &h.Fields[i]; f.Kind == Other && bytes.EqualFold(f.Name, option) {
					f.Kind = Nominated
				}
			}
		}
	}
	h.Close = h.Close || h.Legacy && !h.KeepAlive
}

// KeepAliveSeconds returns how long a reply says that its connection may
// idle, or 0 if it does not say.
func (h *Head) KeepAliveSeconds() int64 {
	for parameter := range h.elements(KeepAlive) {
		if name, value, _ := bytes.Cut(parameter, []byte{'='}); equalFold(name, "timeout") {
			seconds, _ := parseDecimal(value)
			return seconds
		}
	}
	return 0
}

// elements yields the comma-separated parts of all fields of the kind.
func (h *Head) elements(kind Kind) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; h.Has(kind) && i < len(h.Fields); i++ {
			for rest, more := h.Fields[i].Value, h.Fields[i].Kind == kind; more; {
				var element []byte
				element, rest, more = bytes.Cut(rest, []byte{','})
				if !yield(trimSpace(element)) {
					return
				}
			}
		}
	}
}

// equalFold folds ASCII alone: Unicode folding would read "chun\u212aed" as chunked.
func equalFold(p []byte, lower string) bool {
	if len(p) != len(lower) {
		return false
	}
	for i, c := range p {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != lower[i] {
			return false
		}
	}
	return true
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func isControl(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f }

func trimSpace(p []byte) []byte {
	for len(p) > 0 && isSpace(p[0]) {
		p = p[1:]
	}
	for len(p) > 0 && isSpace(p[len(p)-1]) {
		p = p[:len(p)-1]
	}
	return p
}

func isToken(p []byte) bool {
	for _, c := range p {
		if !httpguts.IsTokenRune(rune(c)) {
			return false
		}
	}
	return len(p) > 0
}

func isValue(p []byte) bool {
	for _, c := range p {
		if isControl(c) {
			return false
		}
	}
	return true
}

func isTarget(p []byte) bool {
	return len(p) > 0 && isValue(p) && bytes.IndexByte(p, '\t') < 0
}
