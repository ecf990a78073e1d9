package sqltext

import "bytes"

// Lexer splits text into tokens. It skips comments, and reads the versioned ones that the server would run.
// A copy of a Lexer reads on independently.
type Lexer struct {
	text    []byte
	pos     int
	dialect Dialect
	// versioned is set inside a comment whose content runs.
	versioned bool
	// nameEnd is where the last name ended, and dotEnd where a dot that touched it did. What touches such a dot is
	// a name too, even if it starts with a digit.
	nameEnd, dotEnd int
	// doubt is set by a high byte in an unquoted word outside UTF-8: some sets count such bytes as spaces.
	doubt bool
}

// NewLexer returns a lexer at the start of text.
func NewLexer(text []byte, d Dialect) Lexer {
	return Lexer{text: text, dialect: d, nameEnd: -1, dotEnd: -1}
}

const (
	space uint8 = 1 << iota
	digit
	hexDigit
	bitDigit
	letter // may stand in an unquoted name
)

var classes = func() (table [256]uint8) {
	for class, members := range map[uint8]string{
		space:    " \t\n\v\f\r",
		digit:    "0123456789",
		hexDigit: "0123456789abcdefABCDEF",
		bitDigit: "01",
		letter:   "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$",
	} {
		for _, c := range []byte(members) {
			table[c] |= class
		}
	}
	for c := 0x80; c <= 0xff; c++ {
		table[c] = letter
	}
	return table
}()

// at returns the byte at i, or 0 past the end.
func (l *Lexer) at(i int) byte {
	if i < len(l.text) {
		return l.text[i]
	}
	return 0
}

func (l *Lexer) has(i int, class uint8) bool { return classes[l.at(i)]&class != 0 }

// run returns the end of the bytes of a class that start at i.
func (l *Lexer) run(i int, class uint8) int {
	for l.has(i, class) {
		i++
	}
	return i
}

// Next returns the next token, and at the end of the text one of kind None.
func (l *Lexer) Next() Token {
	closed := l.skipBlanks()
	start := l.pos
	kind, end := Broken, len(l.text)
	switch {
	case !closed:
	case start < len(l.text):
		kind, end = l.scan(start)
	default:
		kind = None
	}
	if kind == Word {
		l.nameEnd = end
	}
	l.pos = end
	return Token{kind, start, end}
}

func (l *Lexer) scan(i int) (TokenKind, int) {
	c := l.text[i]
	switch {
	case classes[c]&letter != 0:
		return l.wordOrNumber(i)
	case c == '\'', c == '"' && !l.dialect.ANSIQuotes:
		return l.quoted(String, i)
	case c == '`', c == '"':
		return l.quoted(QuotedName, i)
	case c == '.' && i == l.nameEnd:
		l.dotEnd = i + 1
	case c == '.' && l.has(i+1, digit):
		return Decimal, l.exponent(l.run(i+1, digit))
	case c == '.':
		l.dotEnd = i + 1
	case c == '?':
		return Placeholder, i + 1
	case c == '@':
		return l.variable(i)
	case c == '\\' && l.at(i+1) == 'N' && l.dialect.MariaDB:
		return Word, i + 2 // NULL, which a keyword may follow with no space
	case c == 0:
		return Broken, len(l.text)
	}
	return Symbol, i + 1
}

func (l *Lexer) wordOrNumber(i int) (TokenKind, int) {
	c := l.text[i]
	switch {
	case i == l.dotEnd:
	case classes[c]&digit != 0:
		if kind, end := l.number(i); kind != None {
			return kind, end
		}
	case l.at(i+1) == '\'' && (upper(c) == 'X' || upper(c) == 'B'):
		if n := bytes.IndexByte(l.text[i+2:], '\''); n >= 0 {
			return Bits, i + n + 3
		}
		return Broken, len(l.text)
	}
	return Word, l.word(i)
}

func (l *Lexer) word(i int) int {
	text := l.text
	for ; i < len(text) && classes[text[i]]&letter != 0; i++ {
		if text[i] >= 0x80 && l.dialect.Charset != UTF8 {
			l.doubt = true
			if l.dialect.Charset.pair(text, i) {
				i++
			}
		}
	}
	return i
}

// number returns None for a name that starts with digits, such as 2fa.
func (l *Lexer) number(i int) (TokenKind, int) {
	if base := l.at(i + 1); l.text[i] == '0' && (base == 'x' || base == 'b') {
		class := hexDigit
		if base == 'b' {
			class = bitDigit
		}
		if end := l.run(i+2, class); end > i+2 && !l.has(end, letter) {
			return Bits, end
		}
		return None, i
	}
	end := l.run(i, digit)
	switch {
	case l.at(end) == '.':
		return Decimal, l.exponent(l.run(end+1, digit))
	case l.exponent(end) > end:
		return Decimal, l.exponent(end)
	case l.has(end, letter):
		return None, i
	default:
		return Integer, end
	}
}

// exponent returns the end of the exponent at i, or i if there is none.
func (l *Lexer) exponent(i int) int {
	if upper(l.at(i)) != 'E' {
		return i
	}
	digits := i + 1
	if sign := l.at(digits); sign == '+' || sign == '-' {
		digits++
	}
	if !l.has(digits, digit) {
		return i
	}
	return l.run(digits, digit)
}

func (l *Lexer) variable(i int) (TokenKind, int) {
	switch l.at(i + 1) {
	case '@':
		return SystemVariable, i + 2
	case '\'', '"', '`':
		kind, end := l.scan(i + 1)
		if kind == Broken {
			return kind, end
		}
		return UserVariable, end
	}
	end := l.word(i + 1)
	for l.at(end) == '.' {
		end = l.word(end + 1)
	}
	return UserVariable, end
}

// quoted scans from the opening quote at i. It searches rather than steps, since bulk data is mostly strings.
func (l *Lexer) quoted(kind TokenKind, i int) (TokenKind, int) {
	text, quote := l.text, l.text[i]
	escapes := kind == String && !l.dialect.NoBackslashEscapes
	for i++; i < len(text); {
		n := bytes.IndexByte(text[i:], quote)
		if n < 0 {
			break
		}
		found := i + n
		i = l.stepTo(i, found, escapes)
		switch {
		case i > found: // escaped, or the second byte of a character
		case l.at(found+1) == quote:
			i += 2
		default:
			return kind, found + 1
		}
	}
	return Broken, len(text)
}

// stepTo moves from the character boundary at i to the first boundary at or after end.
func (l *Lexer) stepTo(i, end int, escapes bool) int {
	if l.dialect.Charset < GBK {
		odd := 0
		for j := end - 1; escapes && j >= i && l.text[j] == '\\'; j-- {
			odd ^= 1
		}
		return end + odd
	}
	for ; i < end; i++ {
		// A backslash hides one byte, even if that byte starts a character.
		if l.dialect.Charset.pair(l.text, i) || escapes && l.text[i] == '\\' {
			i++
		}
	}
	return i
}
