package sqltext

import "bytes"

// skipBlanks moves past spaces and comments. It reports false, and stops, at a comment that never closes.
func (l *Lexer) skipBlanks() bool {
	for {
		i := l.run(l.pos, space)
		l.pos = i
		switch c := l.at(i); {
		case c == '#', c == '-' && l.at(i+1) == '-' && (l.at(i+2) <= ' ' || l.at(i+2) == 0x7f):
			for l.at(l.pos) != '\n' && l.at(l.pos) != 0 {
				l.pos++
			}
		case c == '/' && l.at(i+1) == '*':
			end := l.blockComment(i + 2)
			if end < 0 {
				return false
			}
			l.pos = end
		case c == '*' && l.versioned && l.at(i+1) == '/':
			l.versioned = false
			l.pos += 2
		default:
			return true
		}
	}
}

// blockComment takes the offset after a comment's opening, and returns the offset to read on from, or -1.
func (l *Lexer) blockComment(i int) int {
	mariaOnly := l.dialect.MariaDB && l.at(i) == 'M' && l.at(i+1) == '!'
	if mariaOnly {
		i++
	} else if l.at(i) != '!' {
		return l.commentEnd(i)
	}
	version, content := l.commentVersion(i + 1)
	// MariaDB skips what was written for MySQL 5.7 and later.
	forMySQL := l.dialect.MariaDB && !mariaOnly && 50700 <= version && version <= 99999
	if version <= l.dialect.Version && !forMySQL {
		l.versioned = true
		return content
	}
	// A skipped versioned comment may hold plain comments, one level deep.
	for i = content; 0 <= i && i < len(l.text); {
		switch {
		case l.text[i] == '/' && l.at(i+1) == '*':
			i = l.commentEnd(i + 2)
		case l.text[i] == '*' && l.at(i+1) == '/':
			return i + 2
		default:
			i++
		}
	}
	return -1
}

// commentVersion reads the five or six digits at i. Fewer digits are part of the content.
func (l *Lexer) commentVersion(i int) (version int32, content int) {
	digits := l.run(i, digit) - i
	switch {
	case digits < 5:
		return 0, i
	case digits > 5 && (l.dialect.MariaDB || l.dialect.Version >= 80034 && l.has(i+6, space)):
		digits = 6
	default:
		digits = 5
	}
	return int32(decimal(l.text[i : i+digits])), i + digits
}

func (l *Lexer) commentEnd(i int) int {
	n := bytes.Index(l.text[i:], []byte("*/"))
	if n < 0 {
		return -1
	}
	return i + n + 2
}
