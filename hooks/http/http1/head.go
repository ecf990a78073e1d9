// Package http1 finds the bounds and the meaning of HTTP/1 messages without
// rewriting them, so that a relay can pass the original bytes on. It works on
// byte slices, and knows nothing of sockets, pools or policy.
package http1

import (
	"bytes"
	"net/http"

	"golang.org/x/net/http/httpguts"
)

// Error is a fault in a message.
type Error struct {
	Status int // what a client that sent the message is answered
	Reason string
}

func (e *Error) Error() string { return e.Reason }

func malformed(reason string) error { return &Error{http.StatusBadRequest, reason} }

// Head is the start line and the fields of a request or a reply. Its slices
// point into the bytes that it was parsed from. A Head may be parsed into
// again, and then allocates nothing.
type Head struct {
	Size   int    // bytes that the head takes, with its empty line
	Line   []byte // the start line, without its end
	Method []byte // of a request
	Target []byte // of a request
	Status int    // of a reply
	Legacy bool   // HTTP/1.0
	Fields []Field
	Body   Body // positioned at the start of the body

	// Close says that the connection carries no message after this one.
	Close bool
	// KeepAlive says that Connection holds that word, as HTTP/1.0 needs it to.
	KeepAlive bool
	// Upgrade says that a request offers to switch protocols.
	Upgrade bool

	present uint32 // a bit for each Kind among Fields
}

// Has reports whether the head has a field of the kind.
func (h *Head) Has(kind Kind) bool { return h.present&(1<<kind) != 0 }

// Get returns the value of the first field of the kind, or nil.
func (h *Head) Get(kind Kind) []byte {
	if h.Has(kind) {
		for i := range h.Fields {
			if h.Fields[i].Kind == kind {
				return h.Fields[i].Value
			}
		}
	}
	return nil
}

// Is reports whether a request has the method.
func (h *Head) Is(method string) bool { return string(h.Method) == method }

// Interim reports whether another reply to the same request follows this one.
func (h *Head) Interim() bool {
	return h.Status < http.StatusOK && h.Status != http.StatusSwitchingProtocols
}

// HeadSize returns the length of the head at the start of p, or 0 if p holds
// only a part of it. seen is the length that p had at the previous attempt,
// which keeps a head that arrives byte by byte from costing quadratic time.
func HeadSize(p []byte, seen int) int {
	for at := max(seen-2, 0); ; {
		i := bytes.IndexByte(p[at:], '\n')
		if i < 0 {
			return 0
		}
		at += i + 1
		switch rest := p[at:]; {
		case len(rest) > 0 && rest[0] == '\n':
			return at + 1
		case len(rest) > 1 && rest[0] == '\r' && rest[1] == '\n':
			return at + 2
		}
	}
}

// ParseRequest reads a whole request head, as measured by HeadSize. It refuses
// whatever two servers might frame differently (RFC 9112, section 11.2).
func (h *Head) ParseRequest(p []byte) error {
	rest := h.start(p)
	var version []byte
	h.Method, h.Target, version = splitLine(h.Line)
	if !isToken(h.Method) || !isTarget(h.Target) || !h.setVersion(version) {
		return malformed("malformed request line")
	}
	if !h.parseFields(rest) {
		return malformed("malformed header field")
	}
	hosts := 0
	for i := range h.Fields {
		if f := &h.Fields[i]; f.Kind == Host {
			if hosts++; hosts > 1 || !httpguts.ValidHostHeader(string(f.Value)) {
				return malformed("repeated or malformed Host header")
			}
		}
	}
	if hosts == 0 && !h.Legacy && !h.Is(http.MethodConnect) {
		return malformed("missing Host header")
	}
	h.readConnection()

	length, err := h.contentLength()
	if err != nil {
		return err
	}
	if !h.Has(TransferEncoding) {
		h.Body = Sized(length)
		return nil
	}
	if h.Has(ContentLength) {
		return malformed("both Content-Length and Transfer-Encoding")
	}
	if codings, chunked := h.codings(); h.Legacy || codings != 1 || !chunked {
		return malformed("Transfer-Encoding must be just chunked, and needs HTTP/1.1")
	}
	h.Body = Body{state: inSize, chunked: true}
	return nil
}

// ParseReply reads a whole reply head. toHead says that it answers a HEAD
// request. Odd fields are for the client to judge, as they would be on a
// direct connection: they only make the reply the last on its connection.
func (h *Head) ParseReply(p []byte, toHead bool) error {
	rest := h.start(p)
	version, code, _ := splitLine(h.Line)
	status, ok := parseDecimal(code)
	if !h.setVersion(version) || !ok || len(code) != 3 || status < 100 {
		return malformed("malformed status line")
	}
	h.Status = int(status)
	h.Close = !h.parseFields(rest)
	h.readConnection()

	// RFC 9112, section 6.3, in its order.
	switch {
	case toHead || h.Status < http.StatusOK || h.Status == http.StatusNoContent || h.Status == http.StatusNotModified:
		h.Body = Sized(0)
	case h.Has(TransferEncoding):
		h.Body = Body{state: untilClose}
		if _, chunked := h.codings(); chunked {
			h.Body = Body{state: inSize, chunked: true, lenient: true}
		}
		h.Close = h.Close || h.Legacy || h.Has(ContentLength)
	case h.Has(ContentLength):
		length, err := h.contentLength()
		if err != nil {
			return err
		}
		h.Body = Sized(length)
	default:
		h.Body = Body{state: untilClose}
	}
	h.Close = h.Close || h.Body.UntilClose()
	return nil
}

func (h *Head) start(p []byte) (rest []byte) {
	*h = Head{Size: len(p), Fields: h.Fields[:0]}
	h.Line, rest = cutLine(p)
	return rest
}

func (h *Head) setVersion(version []byte) bool {
	h.Legacy = string(version) == "HTTP/1.0"
	return h.Legacy || string(version) == "HTTP/1.1"
}

func (h *Head) contentLength() (int64, error) {
	length := int64(-1)
	for i := range h.Fields {
		if f := &h.Fields[i]; f.Kind == ContentLength {
			n, ok := parseDecimal(f.Value)
			if !ok || length >= 0 && n != length {
				return 0, malformed("malformed or conflicting Content-Length")
			}
			length = n
		}
	}
	return max(length, 0), nil
}

// codings counts the transfer codings, and says whether the last is chunked.
func (h *Head) codings() (n int, chunked bool) {
	for coding := range h.elements(TransferEncoding) {
		n++
		chunked = equalFold(coding, "chunked")
	}
	return n, chunked
}

// cutLine accepts a bare LF (RFC 9112, section 2.2): PHP scripts often join
// their headers with "\n". A relay ends every line with CRLF.
func cutLine(p []byte) (line, rest []byte) {
	i := bytes.IndexByte(p, '\n')
	if i < 0 {
		return p, nil
	}
	if i > 0 && p[i-1] == '\r' {
		return p[:i-1], p[i+1:]
	}
	return p[:i], p[i+1:]
}

func splitLine(line []byte) (first, second, rest []byte) {
	first, rest, _ = bytes.Cut(line, []byte{' '})
	second, rest, _ = bytes.Cut(rest, []byte{' '})
	return first, second, rest
}

func parseDecimal(p []byte) (n int64, ok bool) {
	const mostDigits = 18 // fits an int64
	for _, c := range p {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(p) > 0 && len(p) <= mostDigits
}
