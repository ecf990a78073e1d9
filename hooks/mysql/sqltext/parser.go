package sqltext

// parser walks the tokens of a text once, with one token of context on each side.
type parser struct {
	*Statement
	lexer           Lexer
	text            []byte
	prev, tok, next Token
	// kind is that of the statement being read. depth counts its open parentheses.
	kind  Kind
	depth int
	// impure and volatile rule out Pure and Repeatable.
	impure, volatile bool
}

// Parse classifies the text of one call, which may hold several statements.
func (s *Statement) Parse(text []byte, d Dialect) {
	p := s.start(text, d)
	for count := 0; p.tok.Kind != None; p.advance() {
		if p.done() {
			continue
		}
		if count++; count > 1 {
			s.Kind |= Multi
		}
		p.depth = 0
		p.statement()
		p.rest()
		s.Kind |= p.kind
	}
	if s.Kind == 0 {
		s.Kind = Empty
	}
	if s.Kind&Multi != 0 {
		p.several()
	}
	p.finish()
	s.Pure = s.Kind == Select && !p.impure && s.Pins == 0 && s.Uses == 0 && len(s.Holds) == 0
	s.Repeatable = s.Pure && !p.volatile
}

func (s *Statement) start(text []byte, d Dialect) parser {
	*s = Statement{Holds: s.Holds[:0], Refs: s.Refs[:0], Assignments: s.Assignments[:0]}
	p := parser{Statement: s, lexer: NewLexer(text, d), text: text}
	p.skip(2)
	return p
}

// several withdraws what holds only for a lone statement.
func (p *parser) several() {
	if p.Kind&(Set|UseSchema) != 0 {
		p.Pins |= PinSetting
	}
	for _, a := range p.Assignments {
		// The server reads each statement under the settings that the one before it left.
		if p.lookup(a.Name).role == lexerSetting {
			p.Pins |= PinUnknown
		}
	}
	// An error stops the statements after it, so a release may not have run.
	takes := p.Holds[:0]
	for _, hold := range p.Holds {
		if !hold.Release {
			takes = append(takes, hold)
		}
	}
	p.Holds, p.Assignments, p.Target, p.Sole = takes, p.Assignments[:0], Token{}, false
}

func (p *parser) finish() {
	if d := p.lexer.dialect; p.lexer.doubt || p.lexer.versioned || d.Foreign || d.Charset == UnknownCharset {
		p.Pins |= PinUnknown
	}
	if p.Pins&PinUnknown != 0 {
		p.Kind |= Unknown
	}
	if p.Pins&PinsOpaque != 0 {
		p.Uses = usesAll
	}
}

func (p *parser) advance() {
	p.prev, p.tok, p.next = p.tok, p.next, p.lexer.Next()
	if p.next.Kind == Broken {
		p.Pins |= PinUnknown
	}
}

func (p *parser) skip(tokens int) {
	for range tokens {
		p.advance()
	}
}

// done reports whether the current statement has ended.
func (p *parser) done() bool { return p.tok.Kind == None || p.at(';') }

func (p *parser) at(symbol byte) bool { return p.tok.isSymbol(p.text, symbol) }

func (p *parser) isKeyword(t Token, keyword string) bool {
	return t.Kind == Word && equalFold(t.In(p.text), keyword)
}

// is reports whether the current token is one of the keywords.
func (p *parser) is(keywords ...string) bool {
	for _, keyword := range keywords {
		if p.isKeyword(p.tok, keyword) {
			return true
		}
	}
	return false
}

// accept moves past the current token if it is one of the keywords.
func (p *parser) accept(keywords ...string) bool {
	found := p.is(keywords...)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) acceptSymbol(symbol byte) bool {
	found := p.at(symbol)
	if found {
		p.advance()
	}
	return found
}

// seek moves to the first of the keywords, or to the end of the statement, and judges nothing on the way.
func (p *parser) seek(keywords ...string) bool {
	for !p.done() && !p.is(keywords...) {
		p.advance()
	}
	return !p.done()
}

// name reads a name that may have a qualifier. It returns zero Tokens if there is none.
func (p *parser) name() (qualifier, name Token) {
	for p.tok.isName() {
		qualifier, name = name, p.tok
		p.advance()
		if !p.acceptSymbol('.') {
			break
		}
	}
	return qualifier, name
}

func (p *parser) unknown() {
	p.kind = Unknown
	p.Pins |= PinUnknown
}

func (p *parser) take(pin Pin, schema, name Token) {
	p.Pins |= pin
	p.Holds = append(p.Holds, Hold{Pin: pin, Schema: schema, Name: name})
}

func (p *parser) release(pin Pin, schema, name Token) {
	p.impure = true
	if name.Kind != None {
		p.Holds = append(p.Holds, Hold{Pin: pin, Release: true, Schema: schema, Name: name})
	}
}

func (p *parser) releaseAll(pin Pin) {
	p.Holds = append(p.Holds, Hold{Pin: pin, Release: true, All: true})
}
