package sqltext

import "iter"

// Literals yields the strings and numbers of text in order.
func Literals(text []byte, d Dialect) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		lexer := NewLexer(text, d)
		for t := lexer.Next(); t.Kind != None; t = lexer.Next() {
			if t.IsLiteral() && !yield(t) {
				return
			}
		}
	}
}

// AppendRedacted appends text with ? for each literal, without comments, and with single spaces. The text may be
// cut anywhere: a quote or comment that is left open becomes one ?.
func AppendRedacted(dst, text []byte, d Dialect) []byte {
	lexer := NewLexer(text, d)
	end := -1
	for t := lexer.Next(); t.Kind != None; t = lexer.Next() {
		if end >= 0 && t.Start > end {
			dst = append(dst, ' ')
		}
		end = t.End
		// A word that starts with a digit may be a number that was cut or mistyped, such as 0x or 12e.
		if t.IsLiteral() || t.Kind == Broken || t.Kind == Word && lexer.has(t.Start, digit) {
			dst = append(dst, '?')
		} else {
			dst = append(dst, t.In(text)...)
		}
	}
	return dst
}

// PlaceholderIndex returns how many placeholders stand before the offset: the parameter index of the one there.
func PlaceholderIndex(text []byte, d Dialect, offset int) (index int) {
	lexer := NewLexer(text, d)
	for t := lexer.Next(); t.Kind != None && t.Start < offset; t = lexer.Next() {
		if t.Kind == Placeholder {
			index++
		}
	}
	return index
}
