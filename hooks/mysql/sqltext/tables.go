package sqltext

import "iter"

// Tables yields the schema (or the zero Token) and name of every table or view that a query, a write or a body
// may reach. It may yield a name twice, and a few that are no tables, such as those of common table expressions.
// Names are in the dialect's charset; Token.AppendValue unquotes them.
func Tables(text []byte, d Dialect) iter.Seq2[Token, Token] {
	return func(yield func(schema, name Token) bool) {
		var discard Statement
		p := discard.start(text, d)
		list := tableList{closed: 1}
		for p.tok.Kind != None {
			if !list.expectsTable(&p) {
				p.advance()
			} else if !yield(p.name()) {
				return
			}
		}
	}
}

// tableList follows where the grammar has lists of tables.
type tableList struct {
	// closed has a bit for each depth of parentheses at which a comma does not lead to a table. Depths past the
	// bits count as open.
	closed uint64
	depth  uint
	next   bool
}

// expectsTable takes in the current token, and reports whether it starts the name of a table.
func (l *tableList) expectsTable(p *parser) bool {
	w := &unknownWord
	if p.tok.Kind == Word && !p.prev.isSymbol(p.text, '.') {
		w = p.lookup(p.tok)
	}
	// FOR UPDATE, ON DUPLICATE KEY UPDATE and USE INDEX FOR ORDER BY neither open nor close a list.
	inClause := w.list != 0 && (p.isKeyword(p.prev, "FOR") || p.isKeyword(p.prev, "KEY"))
	switch {
	case inClause:
	case w.list != 0:
		l.open(w.list == opensList)
	case p.at(';'):
		*l = tableList{closed: 1}
	case p.at('('):
		l.depth++
		l.open(l.next)
	case p.at(')'):
		l.depth, l.next = max(l.depth, 1)-1, false
	case p.at(','):
		l.next = l.closed&(1<<l.depth) == 0
	case p.tok.isName() && !w.reserved && !p.prev.isSymbol(p.text, '{'): // { OJ a LEFT JOIN b }
		expected := l.next
		l.next = false
		return expected && (!p.is("DUAL") || p.next.isSymbol(p.text, '.'))
	}
	return false
}

func (l *tableList) open(open bool) {
	l.next = open
	l.closed &^= 1 << l.depth
	if !open {
		l.closed |= 1 << l.depth
	}
}
