package sqltext

// set reads what follows SET.
func (p *parser) set() {
	switch {
	case p.lexer.dialect.MariaDB && p.is("STATEMENT") && p.next.isName():
		p.setStatement()
		return
	case p.is("RESOURCE"):
		p.unknown()
		return
	case p.is("PASSWORD", "DEFAULT") && !p.next.isSymbol(p.text, '.'):
		p.kind = Account
		// MariaDB lets assignments follow in the same list.
		for ; !p.done(); p.advance() {
			if p.at(',') {
				p.Pins |= PinUnknown
			}
		}
		return
	}
	// A scope keyword holds for the items after it too.
	scope, named := SessionScope, false
	for more := true; more; more = p.acceptSymbol(',') {
		if s, ok := p.scope(p.tok); ok && p.next.isName() {
			scope, named = s, true
			p.advance()
		}
		p.assignment(scope, named)
	}
}

// setStatement reads MariaDB's SET STATEMENT a=1 FOR statement, whose settings end with the statement.
func (p *parser) setStatement() {
	for !p.done() && (p.depth > 0 || !p.is("FOR")) {
		p.step()
	}
	// The server puts the old values back over whatever a SET in this place did.
	if !p.accept("FOR") || p.is("SET", "USE", "KILL") {
		p.unknown()
		return
	}
	p.statement()
	p.Sole, p.impure = false, true
}

func (p *parser) scope(t Token) (Scope, bool) {
	switch {
	case p.isKeyword(t, "SESSION"), p.isKeyword(t, "LOCAL"):
		return SessionScope, true
	case p.isKeyword(t, "GLOBAL"), p.isKeyword(t, "PERSIST"), p.isKeyword(t, "PERSIST_ONLY"):
		return GlobalScope, true
	default:
		return SessionScope, false
	}
}

// assignment reads one item of a SET. named tells whether its scope was spelled out.
func (p *parser) assignment(scope Scope, named bool) {
	a := Assignment{Scope: scope, Name: p.tok}
	switch {
	case p.is("ROLE") && !p.next.isSymbol(p.text, '='):
		p.Pins |= PinRole
		p.value()
		return
	case p.accept("TRANSACTION"):
		if !named {
			a.Scope = NextTransactionScope
		}
		a.Value = p.tok
		p.seek()
		a.Value.End, a.Constant = max(a.Value.Start, p.prev.End), true
	case p.accept("NAMES", "CHARSET", "CHARACTER", "CHAR"):
		p.accept("SET")
		a.Scope = SessionScope
		a.Value, a.Constant = p.value()
	default:
		p.assignedVariable(&a)
		p.acceptSymbol(':')
		if !p.acceptSymbol('=') {
			p.unknown()
		}
		a.Value, a.Constant = p.value()
	}
	if a.Scope == NextTransactionScope {
		p.Pins |= PinNextTransaction
	}
	p.SetsGlobal = p.SetsGlobal || a.Scope == GlobalScope
	p.Assignments = append(p.Assignments, a)
}

func (p *parser) assignedVariable(a *Assignment) {
	if p.tok.Kind == UserVariable {
		a.Scope = UserScope
		p.step()
		return
	}
	prefixed := p.tok.Kind == SystemVariable
	if prefixed {
		p.advance()
	}
	qualifier, name := p.name()
	a.Name = name
	scope, named := p.scope(qualifier)
	switch {
	case name.Kind == None, qualifier.Kind != None && (!named || !prefixed):
		p.unknown() // a key cache, or a component's variable
	case prefixed && !named && p.lookup(name).role == transactionSetting:
		a.Scope = NextTransactionScope
	case prefixed:
		a.Scope = scope
	}
}

// value reads up to the next item of a SET, and reports whether what it read is a constant.
func (p *parser) value() (value Token, constant bool) {
	value = Token{Kind: p.tok.Kind, Start: p.tok.Start, End: p.tok.Start}
	end := p.constantEnd()
	for !p.done() && (p.depth > 0 || !p.at(',')) {
		p.step()
		value.End = p.prev.End
	}
	return value, value.End == end
}

// constantEnd looks ahead for a constant with an optional COLLATE, and returns where it ends, or -1.
func (p parser) constantEnd() int {
	if p.at('-') || p.at('+') {
		p.advance()
	}
	for {
		word := p.tok.isName() && !p.is("DEFAULT") && p.lookup(p.tok).role != niladic
		if !word && !p.tok.IsLiteral() {
			return -1
		}
		p.advance()
		if !p.accept("COLLATE") {
			return p.prev.End
		}
	}
}
