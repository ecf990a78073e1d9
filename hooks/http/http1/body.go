package http1

// maxFraming bounds the bytes between two runs of content: a chunk's size
// line with its extensions, or the last chunk with all its trailers.
const maxFraming = 64 << 10

type bodyState uint8

const (
	done bodyState = iota
	untilClose
	inContent
	inSize
	afterSize
	inExtension
	afterChunk
	atTrailer
	inTrailerName
	inTrailerValue
)

// Body follows a message body through its bytes, however they are split.
// The zero value is an empty body.
type Body struct {
	left    int64 // content bytes to come, in the body or in this chunk
	framing int32 // bytes since the last content
	state   bodyState
	chunked bool
	lenient bool // a bare LF ends a line, as it does for curl
	sized   bool // the size line has a digit
	sawCR   bool
}

// Sized returns a body of n bytes.
func Sized(n int64) Body {
	if n == 0 {
		return Body{}
	}
	return Body{state: inContent, left: n}
}

// Done reports whether the body has ended.
func (b *Body) Done() bool { return b.state == done }

// Chunked reports whether the body is sent in chunks.
func (b *Body) Chunked() bool { return b.chunked }

// UntilClose reports whether only the end of the connection ends the body.
func (b *Body) UntilClose() bool { return b.state == untilClose }

// Left returns how many content bytes are known to come next.
func (b *Body) Left() int64 {
	if b.state != inContent {
		return 0
	}
	return b.left
}

// Skip passes over n bytes of content, at most Left.
func (b *Body) Skip(n int64) {
	if b.left -= n; b.left > 0 {
		return
	}
	b.state, b.framing = done, 0
	if b.chunked {
		b.state = afterChunk
	}
}

// Next passes over the next run of p, and says whether that run is content or
// chunk framing. It returns 0 only if p is empty or the body has ended.
func (b *Body) Next(p []byte) (n int, content bool, err error) {
	switch b.state {
	case untilClose:
		return len(p), true, nil
	case inContent:
		n = int(min(int64(len(p)), b.left))
		b.Skip(int64(n))
		return n, true, nil
	}
	for ; n < len(p) && b.state != inContent && b.state != done; n++ {
		if b.framing++; b.framing > maxFraming {
			return n, false, malformed("chunk extension or trailers too large")
		}
		if !b.step(p[n]) {
			return n, false, malformed("malformed chunked encoding")
		}
	}
	return n, false, nil
}

// Span passes over as much of p as belongs to the body.
func (b *Body) Span(p []byte) (n int, err error) {
	for n < len(p) && !b.Done() && err == nil {
		var run int
		run, _, err = b.Next(p[n:])
		n += run
	}
	return n, err
}

// step takes one byte of chunk framing (RFC 9112, section 7.1).
func (b *Body) step(c byte) bool {
	switch {
	case c == '\n':
		ended := b.sawCR || b.lenient
		b.sawCR = false
		return ended && b.endLine()
	case b.sawCR:
		return false
	case c == '\r':
		b.sawCR = true
		return true
	}
	switch b.state {
	case inSize:
		if digit, ok := unhex(c); ok {
			fits := b.left < 1<<58
			b.left, b.sized = b.left<<4|digit, true
			return fits
		}
		b.state = afterSize
		fallthrough
	case afterSize:
		if c == ';' {
			b.state = inExtension
		}
		return b.sized && (c == ';' || isSpace(c))
	case atTrailer, inTrailerName:
		if c == ':' && b.state == inTrailerName {
			b.state = inTrailerValue
			return true
		}
		b.state = inTrailerName
		return isToken([]byte{c})
	case inExtension, inTrailerValue:
		return !isControl(c)
	}
	return false
}

func (b *Body) endLine() bool {
	switch b.state {
	case inSize, afterSize, inExtension:
		b.state = inContent
		if b.left == 0 {
			b.state = atTrailer
		}
		return b.sized
	case afterChunk:
		b.state, b.sized = inSize, false
	case inTrailerValue:
		b.state = atTrailer
	case atTrailer:
		b.state = done
	default:
		return false
	}
	return true
}

func unhex(c byte) (int64, bool) {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return int64(c - '0'), true
	case 'a' <= lower && lower <= 'f':
		return int64(lower-'a') + 10, true
	}
	return 0, false
}
