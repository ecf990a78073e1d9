package mysql

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

// change is a USE or SET in one state.
type change struct {
	variables *variables // which also tell the realm
	schema    string     // for a SET
	sql       string     // the SET
	target    string     // for a USE, in the client's charset
}

// acceptance is what the upstream made of a change.
type acceptance struct {
	variables *variables
	schema    string
	warned    bool
	at        instant
}

// use changes the schema: here if the upstream has lately allowed that, and upstream otherwise.
func (c *client) use(name []byte) error {
	k := &c.call
	key := change{variables: c.state.variables, target: transient(name)}
	known, found := c.hook.accepted.get(key)
	if found && c.up == nil && k.info.Pins == 0 && known.at > max(c.hook.oldestProof(), c.hook.redefined.get()) {
		c.state.schema = known.schema
		c.answerOK()
		return nil
	}
	key.target = string(name)
	k.anySchema, k.unseen, k.change, k.newSchema = true, k.info.Pins == 0, key, key.target
	return c.forward()
}

// set runs a SET: here if it sets portable variables to constants that the upstream has accepted, and upstream otherwise.
func (c *client) set() error {
	k := &c.call
	constant := k.info.Pins == 0 && len(k.info.Assignments) > 0 && (k.handle == nil || k.handle.params == 0)
	for _, a := range k.info.Assignments {
		constant = constant && a.Constant && a.Scope == sqltext.SessionScope
		if a.Scope == sqltext.SessionScope && !isPortable(a.Name, k.text, k.dialect()) {
			k.pins |= sqltext.PinSetting
		}
	}
	k.setsVariables = true
	if !constant || k.pins != 0 || k.reading.variables.dialect != c.state.variables.dialect {
		return c.forward()
	}
	k.unseen = true
	key := change{variables: c.state.variables, sql: transient(k.text)}
	// SET CHARACTER SET takes the collation of the current schema.
	if k.anySchema = !slices.ContainsFunc(k.info.Assignments, k.namesCharacterSet); !k.anySchema {
		key.schema = c.state.schema
	}
	known, found := c.hook.accepted.get(key)
	switch {
	case found && c.up == nil && !known.warned && (k.anySchema || known.at > c.hook.oldestProof()):
		c.state.variables = known.variables
		c.answerOK()
		if k.handle != nil {
			k.handle.confirm(k.began)
		}
		return nil
	case found && k.anySchema && !c.pins.staleVariables:
		k.newVariables = known.variables
	default:
		key.sql = string(k.text)
		k.change = key
	}
	return c.forward()
}

func (k *call) namesCharacterSet(a sqltext.Assignment) bool {
	return a.Name.Is(k.text, "CHARSET") || a.Name.Is(k.text, "CHARACTER") || a.Name.Is(k.text, "CHAR")
}

func isPortable(name sqltext.Token, text []byte, d sqltext.Dialect) bool {
	is := func(variable string) bool { return name.Is(text, variable) }
	return slices.ContainsFunc(portableForms, is) || slices.ContainsFunc(portable(d), is)
}

// followState brings the client's state up to date with a USE or SET that has run.
func (c *client) followState() {
	k, u := &c.call, c.up
	succeeded := k.result.failure == nil
	switch {
	case k.info.Kind == sqltext.UseSchema && !succeeded:
	case k.newSchema != "" && isASCII(k.newSchema) && !strings.HasSuffix(k.newSchema, " "):
		c.state.schema, u.state.schema = k.newSchema, k.newSchema
	case k.newSchema != "":
		c.pins.staleSchema = true
	case k.newVariables != nil && succeeded:
		c.state.variables, u.state.variables = k.newVariables, k.newVariables
	case k.setsVariables: // even one that failed may have been done in part
		c.pins.staleVariables = true
	case k.result.changed || k.pins&(sqltext.PinSetting|sqltext.PinsOpaque) != 0:
		c.pins.staleVariables, c.pins.staleSchema = true, true
	}
}

// readState asks the upstream for the parts of the state that are stale.
func (c *client) readState() error {
	u, p := c.up, &c.pins
	var schema string
	var values []string
	c.disturb()
	u.ask(readVariables(c.realm.dialect), answer{row: func(row [][]byte) { schema, values = string(row[0]), u.copyValues(row) }})
	if err := u.drain(); err != nil {
		return err
	}
	if len(values) != len(c.state.variables.values) {
		return errUnexpectedReply
	}
	if p.staleSchema {
		c.state.schema = schema
	}
	c.state.variables = c.realm.intern(values, u.status)
	u.state.variables, u.state.schema = c.state.variables, schema
	p.staleVariables, p.staleSchema = false, false
	return nil
}

// rememberChange records the USE or SET that the upstream has just accepted from a client without other state.
func (c *client) rememberChange() {
	k := &c.call
	if k.change.variables == nil || k.result.failure != nil || k.held || c.pins.forGood() || k.newSchema != "" && k.result.warned {
		return
	}
	known := acceptance{variables: c.state.variables, schema: c.state.schema, warned: k.result.warned, at: k.began}
	c.hook.accepted.put(k.change, known, len(k.change.sql)+2*len(k.change.target)+len(known.schema)+1<<10)
}

// mentions reports whether text holds the lower-case word in any case, even inside a string or a longer word.
func mentions(text []byte, word string) bool {
	for i := 0; i+len(word) <= len(text); i++ {
		if text[i]|0x20 == word[0]|0x20 && bytes.EqualFold(text[i:i+len(word)], []byte(word)) {
			return true
		}
	}
	return false
}
