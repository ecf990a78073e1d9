package sqltext

// TokenKind is the lexical class of a token.
type TokenKind uint8

// The kinds of token.
const (
	// None is the end of the text, and the zero Token's kind.
	None TokenKind = iota
	// Word is a keyword or an unquoted name.
	Word
	// QuotedName is a name in backticks or, under ANSI_QUOTES, in double quotes.
	QuotedName
	// String includes its quotes. A prefix such as N or _utf8mb4 is a Word of its own.
	String
	// Integer is decimal digits alone. A sign is a Symbol of its own.
	Integer
	// Decimal has a point or an exponent.
	Decimal
	// Bits is a hexadecimal or binary literal in either spelling.
	Bits
	// Placeholder is the ? of a prepared statement.
	Placeholder
	// UserVariable includes its @.
	UserVariable
	// SystemVariable is the @@ alone; the scope and name follow as tokens of their own.
	SystemVariable
	// Symbol is one byte of punctuation.
	Symbol
	// Broken is a quote or comment that never closes, or a NUL byte, and the rest of the text.
	Broken
)

// Token is the bytes text[Start:End] of the text that it was read from.
type Token struct {
	Kind       TokenKind
	Start, End int
}

// In returns the token's bytes as they stand in text.
func (t Token) In(text []byte) []byte { return text[t.Start:t.End] }

// IsLiteral reports whether the token is a string or a number.
func (t Token) IsLiteral() bool { return String <= t.Kind && t.Kind <= Bits }

func (t Token) isName() bool { return t.Kind == Word || t.Kind == QuotedName }

func (t Token) isSymbol(text []byte, symbol byte) bool {
	return t.Kind == Symbol && text[t.Start] == symbol
}

// Is reports whether the token is the given word, quoted as a name or not, in any case.
func (t Token) Is(text []byte, word string) bool {
	return t.isName() && equalFold(t.bare(text), word)
}

// bare returns the token without its outer quotes.
func (t Token) bare(text []byte) []byte {
	if t.Kind == QuotedName || t.Kind == String {
		return text[t.Start+1 : t.End-1]
	}
	return t.In(text)
}

// AppendValue appends what the token stands for: a name or string without its quotes and escapes, and any
// other token as it is.
func (t Token) AppendValue(dst, text []byte, d Dialect) []byte {
	body := t.bare(text)
	if t.Kind != QuotedName && t.Kind != String {
		return append(dst, body...)
	}
	for i := 0; i < len(body); i++ {
		c := body[i]
		switch {
		case i+1 == len(body):
		case d.Charset.pair(body, i):
			dst = append(dst, c)
			i++
			c = body[i]
		case c == text[t.Start]:
			i++
		case c == '\\' && t.Kind == String && !d.NoBackslashEscapes:
			i++
			if c = body[i]; c == '%' || c == '_' {
				dst = append(dst, '\\') // kept for LIKE
			}
			c = unescape(c)
		}
		dst = append(dst, c)
	}
	return dst
}

func unescape(c byte) byte {
	switch c {
	case '0':
		return 0
	case 'b':
		return '\b'
	case 'n':
		return '\n'
	case 'r':
		return '\r'
	case 't':
		return '\t'
	case 'Z':
		return 0x1a
	default:
		return c
	}
}

func upper(c byte) byte {
	if 'a' <= c && c <= 'z' {
		return c - ('a' - 'A')
	}
	return c
}

// equalFold compares in ASCII, as the server compares keywords.
func equalFold[T string | []byte](a []byte, b T) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range a {
		if upper(c) != upper(b[i]) {
			return false
		}
	}
	return true
}
