package sqltext

// rest judges the remainder of the statement.
func (p *parser) rest() {
	for !p.done() {
		p.step()
	}
}

// step judges the current token, and moves past it and whatever it read with it.
func (p *parser) step() {
	switch p.tok.Kind {
	case Word, QuotedName:
		p.word()
		return
	case SystemVariable:
		p.systemVariable()
		return
	case UserVariable:
		p.Pins |= PinUserVariable
	case Symbol:
		if p.at('(') {
			p.depth++
		} else if p.at(')') {
			p.depth--
		}
	}
	p.advance()
}

func (p *parser) word() {
	w := p.lookup(p.tok)
	qualified := p.prev.isSymbol(p.text, '.')
	keyword := p.tok.Kind == Word && !qualified
	switch {
	case w.role == sessionTable:
		p.Uses |= w.use
	case w.role == systemSchema:
		p.volatile = true
	case keyword && w.role == insert && !p.next.isSymbol(p.text, '('):
		p.writes()
		p.insertTarget()
		return
	case keyword && w.role != plain:
		p.keyword(w)
	}
	if p.next.isSymbol(p.text, '(') && (!keyword || !w.reserved) {
		p.call(w, qualified)
	}
	p.advance()
	if keyword && (w.name == "TABLE" || w.name == "CHARACTER" && p.accept("SET")) {
		p.name()
	}
}

// keyword judges an unquoted word that means something wherever it stands.
func (p *parser) keyword(w *word) {
	switch w.role {
	case niladic:
		p.volatile = true
	case calcFoundRows:
		p.CalcFoundRows, p.SkipsRows = true, true
	case skipping:
		ahead := p.lexer
		hasOffset := ahead.Next().isSymbol(p.text, ',') && string(p.next.In(p.text)) != "0"
		p.SkipsRows = p.SkipsRows || w.name != "LIMIT" || hasOffset
	case locking:
		p.impure = true
	case changing:
		p.impure = true
		if !p.isKeyword(p.prev, "FOR") {
			p.writes()
		}
	case into:
		p.impure, p.SkipsRows = true, true
		if p.isKeyword(p.next, "OUTFILE") || p.isKeyword(p.next, "DUMPFILE") {
			p.writes()
		}
	case sequence:
		if p.isKeyword(p.next, "VALUE") || p.next.isSymbol(p.text, '(') && w.builtIn(p.lexer.dialect) {
			p.Pins |= PinSequence
		}
	}
}

// writes corrects the kind of a statement that began as a query does, such as WITH ... DELETE.
func (p *parser) writes() {
	if p.kind == Select {
		p.kind = Write
	}
}

// insertTarget moves past INSERT or REPLACE and its table, which a list of columns would make look like a call.
func (p *parser) insertTarget() {
	p.advance()
	for p.is("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO", "TABLE") {
		p.advance()
	}
	p.name()
	p.accept("VALUE")
}

// call judges a name that a parenthesis follows.
func (p *parser) call(w *word, qualified bool) {
	// Unless sql_mode has IGNORE_SPACE, "COUNT (" calls a stored function named count.
	spaced := w.tight && p.next.Start != p.tok.End
	if qualified || spaced || !w.builtIn(p.lexer.dialect) {
		if qualified || p.mayBeCall() {
			p.Pins |= PinFunction
		}
		return
	}
	if p.tok.Kind == QuotedName {
		p.Pins |= PinFunction // quotes reach some built-in functions and hide others
	}
	ahead := p.lexer
	first := ahead.Next()
	switch w.role {
	case unsteady:
		p.volatile = true
	case clockWithoutArguments:
		p.volatile = p.volatile || first.isSymbol(p.text, ')')
	case currentSchema:
		p.ReadsSchema = true
	case effect:
		p.impure = true
		p.Uses |= w.use
	case own:
		if first.isSymbol(p.text, ')') {
			p.ref(w.use, p.tok.Start, first.End)
		} else {
			p.SetsInsertID, p.impure = true, true
		}
	case getLock, releaseLock:
		second := ahead.Next()
		if first.Kind != String && first.Kind != Placeholder || !second.isSymbol(p.text, ',') && !second.isSymbol(p.text, ')') {
			first = Token{}
		}
		if w.role == getLock {
			p.take(PinNamedLock, Token{}, first)
		} else {
			p.release(PinNamedLock, Token{}, first)
		}
	case releaseAllLocks:
		p.releaseAll(PinNamedLock)
	}
}

// mayBeCall rules out the places where the grammar has a name and a parenthesis, but no expression.
func (p parser) mayBeCall() bool {
	// No operand follows another: MATCH (a) AGAINST (, '$' COLUMNS (. After AS stands an alias or a type.
	if p.prev.IsLiteral() || p.prev.isSymbol(p.text, ')') || p.isKeyword(p.prev, "AS") {
		return false
	}
	// On MariaDB these two are built in only with the right arguments.
	if p.is("POINT") {
		commas, _, closed := p.arguments()
		return !closed || commas != 1
	}
	if p.is("JSON_TABLE") {
		_, columns, _ := p.arguments()
		return !columns
	}
	// A common table expression: name (a, b) AS (.
	p.skip(2)
	for p.tok.isName() || p.at(',') {
		p.advance()
	}
	return !p.acceptSymbol(')') || !p.accept("AS") || !p.at('(')
}

// maxLookahead keeps nested calls from costing the square of their length.
const maxLookahead = 64

// arguments looks ahead at the top level of a call's parentheses, for commas and a COLUMNS clause.
func (p parser) arguments() (commas int, columns, closed bool) {
	p.skip(2)
	for depth, seen := 0, 0; seen < maxLookahead && !p.done(); seen++ {
		switch {
		case p.at('('):
			depth++
		case p.at(')') && depth == 0:
			return commas, columns, true
		case p.at(')'):
			depth--
		case depth > 0:
		case p.at(','):
			commas++
		case p.is("COLUMNS") && p.prev.Kind == String && p.next.isSymbol(p.text, '('):
			columns = true
		}
		p.advance()
	}
	return commas, columns, false
}

func (p *parser) systemVariable() {
	start := p.tok.Start
	p.advance()
	_, name := p.name()
	if name.Kind == None {
		name = p.tok // @@session.'name'
		if name.Kind != String {
			p.unknown()
			return
		}
		p.advance()
	}
	w := p.lookup(name)
	if w.variable != 0 {
		p.ref(w.variable, start, name.End)
	}
	p.volatile = p.volatile || !w.steadyVariable
}

func (p *parser) ref(use Use, start, end int) {
	p.Uses |= use
	p.Refs = append(p.Refs, Ref{use, start, end})
}
