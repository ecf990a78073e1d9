package sqltext

// maxLocals bounds the variables of a body that are remembered. Setting any further one pins.
const maxLocals = 64

// ParseBody judges the body of a trigger or the definition of a view, as information_schema gives them, under
// the sql_mode that it was made in. It fills Pins, Uses and SetsInsertID, which then hold for any statement that
// reaches the body. Pure and Repeatable tell whether a view leaves a query so. Tables gives what the body reaches in turn.
func (s *Statement) ParseBody(text []byte, d Dialect) {
	p := s.start(text, d)
	locals := make([]Token, 0, maxLocals)
	// A SET belongs to the INSERT or UPDATE before it, until the next semicolon.
	inWrite := false
	for p.tok.Kind != None {
		keyword := !p.prev.isSymbol(p.text, '.')
		switch role := p.lookup(p.tok).role; {
		case p.at(';'):
			inWrite, p.depth = false, 0
		case !keyword || p.tok.Kind != Word:
		case role == changing, role == insert && !p.next.isSymbol(p.text, '('):
			inWrite = true
		case p.is("CALL", "EXECUTE"):
			p.Pins |= PinProcedure
		case p.is("TEMPORARY"):
			p.Pins |= PinTemporaryTable
		case p.is("DIAGNOSTICS"):
			p.Uses |= UsesWarnings | UsesRowCount
		case p.accept("DECLARE"):
			for more := true; more && p.tok.isName() && len(locals) < maxLocals; more = p.acceptSymbol(',') {
				locals = append(locals, p.tok)
				p.advance()
			}
			continue
		case p.accept("SIGNAL", "RESIGNAL"):
			inWrite = true // its SET fills the condition
			continue
		case !inWrite && p.accept("SET"):
			p.bodySet(locals)
			continue
		}
		p.step()
	}
	p.finish()
	s.Pure = !p.impure && s.Pins == 0 && s.Uses == 0 && len(s.Holds) == 0
	s.Repeatable = s.Pure && !p.volatile
	s.Holds, s.Refs = s.Holds[:0], s.Refs[:0]
}

// bodySet reads a SET in a body, where only the new row and declared variables are harmless targets.
func (p *parser) bodySet(locals []Token) {
	for more := true; more; more = p.acceptSymbol(',') {
		if p.tok.Kind != UserVariable {
			qualifier, name := p.name()
			harmless := qualifier.Is(p.text, "NEW")
			for _, local := range locals {
				harmless = harmless || qualifier.Kind == None && equalFold(local.bare(p.text), name.bare(p.text))
			}
			if !harmless {
				p.Pins |= PinSetting
			}
		}
		p.value()
	}
}
