package mysql

import (
	"bytes"
	"encoding/hex"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

// For learning, a call is written as its command and SQL. An execute goes on, for each
// parameter, with a NUL, its type as four hex digits, one of these marks, and its value.
const (
	markNull = '!'
	markText = '='
	markHex  = '#'

	parameterHead = 5
	// maxLearned bounds a call that is taken apart.
	maxLearned = 16 << 10
)

// takeApart returns the current call with its arguments marked, or nil if it cannot be written so.
func (c *client) takeApart() *pattern.Call {
	k := &c.call
	if len(k.text)+len(k.args) > 2*maxLearned || len(k.text) > maxLearned || bytes.IndexByte(k.text, 0) >= 0 {
		return nil
	}
	taken := &pattern.Call{
		Scope: c.state.variables.scope + pattern.Hash(c.state.schema, c.server.id),
		Text:  append([]byte{k.command}, k.text...),
	}
	if k.handle == nil {
		for t := range sqltext.Literals(k.text, k.dialect()) {
			switch t.Kind {
			case sqltext.Integer, sqltext.Decimal, sqltext.Bits:
				taken.Args = append(taken.Args, pattern.Arg{Start: 1 + t.Start, End: 1 + t.End, Kind: pattern.Number})
			case sqltext.String:
				taken.Args = append(taken.Args, pattern.Arg{Start: 1 + t.Start + 1, End: 1 + t.End - 1, Kind: pattern.Text})
			}
		}
		return taken
	}
	params, err := k.execute.Params(nil)
	if err != nil {
		return nil
	}
	for i, param := range params {
		taken.Text = hex.AppendEncode(append(taken.Text, 0), k.execute.Types[2*i:2*i+2])
		start := len(taken.Text) + 1
		switch text, isText := param.Text(); {
		case param.Data == nil:
			taken.Text = append(taken.Text, markNull)
			continue
		case isText && bytes.IndexByte(text, 0) < 0:
			taken.Text = append(append(taken.Text, markText), text...)
			taken.Args = append(taken.Args, pattern.Arg{Start: start, End: len(taken.Text), Kind: pattern.Text})
		default: // it cannot be followed, and might be a secret
			taken.Text = hex.AppendEncode(append(taken.Text, markHex), param.Data)
			taken.Args = append(taken.Args, pattern.Arg{Start: start, End: len(taken.Text), Kind: pattern.Private})
		}
	}
	return taken
}

// putTogether is the reverse of takeApart. It reports false unless the text makes a repeatable read.
func (c *client) putTogether(text []byte, began instant) (k call, ok bool) {
	if len(text) == 0 {
		return k, false
	}
	fields := bytes.Split(text[1:], []byte{0})
	k = call{command: text[0], text: fields[0], args: fields[0], reading: c.state, began: began}
	if k.command == proto.COM_QUERY {
		k.info = &sqltext.Statement{}
		k.info.Parse(k.text, k.dialect())
		return k, len(fields) == 1 && k.info.Repeatable
	}
	s, found := c.hook.statements.get(statementKey{c.state.variables, c.state.schema, transient(k.text)})
	if !found || !s.info.Repeatable || int(s.description.Load().head.Params) != len(fields)-1 {
		return k, false
	}
	if k.execute, ok = bindParameters(fields[1:]); !ok {
		return k, false
	}
	k.info, k.statement, k.args = &s.info, s, k.execute.Values
	k.handle = &handle{statement: s, params: len(fields) - 1, types: k.execute.Types}
	return k, true
}

func bindParameters(fields [][]byte) (e wire.Execute, ok bool) {
	e.Nulls = make([]byte, (len(fields)+7)/8)
	for i, field := range fields {
		if len(field) < parameterHead {
			return e, false
		}
		var err error
		if e.Types, err = hex.AppendDecode(e.Types, field[:parameterHead-1]); err != nil {
			return e, false
		}
		value := wire.Value{Type: e.Types[2*i], Unsigned: e.Types[2*i+1]&proto.PARAM_UNSIGNED != 0}
		switch text := field[parameterHead:]; field[parameterHead-1] {
		case markNull:
			e.Nulls[i/8] |= 1 << (i % 8)
		case markText:
			if !value.SetText(text) {
				return e, false
			}
		default:
			if value.Data, err = hex.AppendDecode([]byte{}, text); err != nil {
				return e, false
			}
		}
		e.Values = value.Append(e.Values)
	}
	return e, true
}
