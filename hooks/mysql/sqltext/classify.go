package sqltext

// statement reads as much of a statement's start as its kind needs. The caller judges the rest as expressions.
func (p *parser) statement() {
	if p.at('(') {
		p.kind = Select
		return
	}
	verb := p.lookup(p.tok)
	if p.tok.Kind != Word || verb.kind == 0 {
		p.unknown()
		return
	}
	p.kind = verb.kind
	if verb.role == insert {
		p.insertTarget()
		return
	}
	p.advance()
	switch verb.name {
	case "SELECT", "DO":
		p.Sole = p.sole()
	case "SET":
		p.set()
	case "USE":
		p.target(p.tok.isName())
		if p.Target.Kind == None {
			p.unknown()
		}
	case "KILL":
		p.kill()
	case "SHOW":
		p.show()
	case "GET":
		p.Uses |= UsesWarnings | UsesRowCount
	case "EXPLAIN", "DESCRIBE", "DESC", "ANALYZE":
		p.explain(verb.name == "ANALYZE")
	case "BEGIN", "START", "COMMIT", "ROLLBACK":
		p.transaction(verb.name)
	case "CREATE", "ALTER", "DROP", "RENAME":
		p.definition(verb.name)
	case "GRANT", "REVOKE":
		p.seek()
	case "LOAD":
		if !p.is("DATA", "XML") {
			p.unknown()
		}
		p.SetsInsertID = true
	case "CALL", "EXECUTE":
		p.Pins |= PinProcedure
	default:
		p.session(verb.name)
	}
}

// sole looks ahead for one call or system variable, an alias and the end.
func (p parser) sole() bool {
	switch {
	case p.tok.Kind == SystemVariable:
		p.advance()
		p.name()
	case p.tok.Kind == Word && p.next.isSymbol(p.text, '('):
		p.skip(2)
		for p.tok.IsLiteral() || p.tok.Kind == Placeholder || p.at(',') || p.at('-') {
			p.advance()
		}
		if !p.acceptSymbol(')') {
			return false
		}
	default:
		return false
	}
	p.accept("AS")
	if p.tok.isName() || p.tok.Kind == String {
		p.advance()
	}
	return p.done()
}

// target takes the current token as the statement's Target, if it fits and is the last.
func (p *parser) target(fits bool) {
	if fits && (p.next.Kind == None || p.next.isSymbol(p.text, ';')) {
		p.Target = p.tok
	}
}

func (p *parser) kill() {
	p.accept("HARD", "SOFT")
	p.KillsQuery = p.is("QUERY")
	p.accept("QUERY", "CONNECTION")
	p.target(p.tok.Kind == Integer || p.tok.Kind == Placeholder || p.tok.Kind == UserVariable)
}

func (p *parser) show() {
	global := p.accept("GLOBAL")
	p.accept("SESSION", "LOCAL", "FULL")
	switch {
	case global:
	case p.is("WARNINGS", "ERRORS", "COUNT"):
		p.kind = Diagnostics
		p.Uses |= UsesWarnings
	case p.accept("VARIABLES"):
		p.Uses |= p.variablesShown()
	case p.is("STATUS", "PROFILE", "PROFILES"):
		p.Uses |= UsesHistory
	case p.is("PROCESSLIST", "EXPLAIN", "ANALYZE"):
		p.Uses |= UsesConnectionID
	case p.is("GRANTS", "CREATE"):
		p.seek() // user@host is no variable
	}
}

// variablesShown narrows SHOW VARIABLES LIKE by the pattern's fixed start, since drivers send it on connect.
func (p *parser) variablesShown() (uses Use) {
	if !p.is("LIKE") || p.next.Kind != String {
		return usesVariables
	}
	prefix := p.next.bare(p.text)
	for i, c := range prefix {
		if c == '_' || classes[c]&letter == 0 || c >= 0x80 {
			prefix = prefix[:i]
			break
		}
	}
	for _, variable := range ownVariables {
		if len(prefix) <= len(variable.name) && equalFold(prefix, variable.name[:len(prefix)]) {
			uses |= variable.use
		}
	}
	return uses
}

// explain reads EXPLAIN and ANALYZE. MariaDB's ANALYZE and MySQL's EXPLAIN ANALYZE run their statement.
func (p *parser) explain(analyze bool) {
	switch {
	case analyze && p.is("TABLE", "TABLES", "LOCAL", "NO_WRITE_TO_BINLOG"):
		p.seek()
	case analyze, p.is("ANALYZE"):
		p.kind = Write
	case p.is("FOR"):
		p.Uses |= UsesConnectionID
	}
}

func (p *parser) transaction(verb string) {
	if verb == "START" && !p.accept("TRANSACTION") {
		p.unknown()
		return
	}
	p.accept("WORK")
	switch {
	case verb == "BEGIN" && !p.done(): // BEGIN NOT ATOMIC opens a program
		p.unknown()
	case p.is("TO"):
		p.kind = Savepoint
	case p.seek("RELEASE") && !p.isKeyword(p.prev, "NO"): // the server hangs up
		p.unknown()
	}
}

// session reads the statements that take and release things by name.
func (p *parser) session(verb string) {
	switch verb {
	case "LOCK", "UNLOCK":
		pin := PinTableLock
		if p.is("INSTANCE") {
			pin = PinBackupLock
		}
		if verb == "LOCK" {
			p.take(pin, Token{}, Token{})
		} else {
			p.releaseAll(pin)
		}
	case "FLUSH":
		if p.seek("LOCK", "EXPORT") {
			p.take(PinTableLock, Token{}, Token{})
		}
	case "PREPARE":
		schema, name := p.name()
		p.take(PinPrepare, schema, name)
	case "DEALLOCATE":
		p.accept("PREPARE")
		schema, name := p.name()
		p.release(PinPrepare, schema, name)
	case "HANDLER":
		p.handler()
	case "XA":
		p.Pins |= PinXA
	}
}

// handler names a handler as the server does: by its alias, or its table without the schema.
func (p *parser) handler() {
	_, name := p.name()
	switch {
	case p.accept("OPEN"):
		p.accept("AS")
		if p.tok.isName() {
			name = p.tok
		}
		p.take(PinHandler, Token{}, name)
	case p.accept("CLOSE"):
		p.release(PinHandler, Token{}, name)
	case p.accept("READ"):
		p.name() // the index
	}
}

// definition reads CREATE, ALTER, DROP and RENAME. Only the query of a CREATE TABLE runs expressions that can
// reach stored code, so the definitions of columns and programs are passed over.
func (p *parser) definition(verb string) {
	if p.accept("OR") {
		p.accept("REPLACE")
	}
	temporary := p.accept("TEMPORARY")
	switch {
	case p.is("USER", "ROLE"):
		p.kind = Account
	case p.is("PREPARE"):
		p.kind = Session
		p.session("DEALLOCATE")
	case p.is("DATABASE", "SCHEMA"):
		// Either changes the session that runs it, if the schema is its current one.
		if verb != "CREATE" {
			p.Pins |= PinSetting
		}
	case verb == "DROP" && p.is("SEQUENCE"):
		// It releases nothing: with IF EXISTS it succeeds on a temporary table of that name, and leaves it.
	case p.accept("TABLE", "TABLES", "SEQUENCE"):
		p.tableDefinition(verb, temporary)
		return
	}
	p.seek()
}

func (p *parser) tableDefinition(verb string, temporary bool) {
	if p.accept("IF") {
		p.accept("NOT")
		p.accept("EXISTS")
	}
	schema, name := p.name()
	switch {
	case verb == "DROP":
		p.release(PinTemporaryTable, schema, name)
		for p.acceptSymbol(',') {
			schema, name = p.name()
			p.release(PinTemporaryTable, schema, name)
		}
	case temporary:
		p.take(PinTemporaryTable, schema, name)
	}
	for !p.done() && !p.is("SELECT", "VALUES", "WITH") || p.is("VALUES", "WITH") && verb != "CREATE" {
		if p.tok.Kind == UserVariable || p.lookup(p.tok).role == sequence {
			p.step() // MariaDB allows both in a column's default
		} else {
			p.advance()
		}
	}
}
