package mysql

import "github.com/hookproxy/hookproxy/hooks/mysql/sqltext"

const (
	// maxReached bounds the tables that are followed from one name, through views and triggers.
	maxReached = 64
	// lookUpsAtOnce bounds a pipeline, so that neither side's buffers fill up while it writes.
	lookUpsAtOnce = 32
)

// inquiry follows one name through the catalog.
type inquiry struct {
	verdict
	reached map[tableKey]bool
}

// step is a table that an inquiry has reached.
type step struct {
	*inquiry
	tableKey
	direct bool // the statement itself names it
}

// lookup is the inquiries for a client's unchecked tables, and the steps that are still to be asked.
type lookup struct {
	inquiries map[tableKey]*inquiry
	steps     []step
}

// beginLookup queues the first questions about the client's unchecked tables. Mostly they are the only ones.
func (c *client) beginLookup() *lookup {
	l := &lookup{inquiries: map[tableKey]*inquiry{}}
	for key := range c.pins.unchecked {
		l.inquiries[key] = &inquiry{verdict{reach: plainReach, at: now()}, map[tableKey]bool{key: true}}
		l.steps = append(l.steps, step{l.inquiries[key], key, true})
	}
	c.askSteps(l)
	return l
}

func (c *client) askSteps(l *lookup) {
	c.disturb()
	batch := l.steps[:min(len(l.steps), lookUpsAtOnce)]
	l.steps = l.steps[len(batch):]
	for _, s := range batch {
		c.askCatalog(s, &l.steps)
	}
}

// finishLookup follows the tables to their ends, records the verdicts, and returns all that they reach.
func (c *client) finishLookup(l *lookup) (reach, error) {
	c.pins.unchecked = nil
	err := c.up.drain()
	for err == nil && len(l.steps) > 0 {
		c.askSteps(l)
		err = c.up.drain()
	}
	if err != nil {
		return reach{pins: true}, err
	}
	all := plainReach
	for key, q := range l.inquiries {
		c.hook.tables.put(key, q.verdict, len(key.schema)+len(key.name))
		all.add(q.reach)
	}
	return all, nil
}

// askCatalog queues the questions about one table. The tables that its code names are added to next.
func (c *client) askCatalog(s step, next *[]step) {
	u, d := c.up, c.realm.dialect
	ask := func(columns, from, schemaColumn, nameColumn, condition string, a answer) {
		u.ask("SELECT "+columns+" FROM information_schema."+from+" WHERE "+schemaColumn+"="+textLiteral(s.schema)+
			" AND "+nameColumn+"="+textLiteral(s.name)+condition+" LIMIT 100000", a)
	}
	body := answer{
		row:  func(row [][]byte) { s.judge(row[0], d.WithMode(string(row[len(row)-1])), next) },
		done: func(err error) { s.pins = s.pins || err != nil },
	}
	seen := false
	ask("1", "TABLES", "TABLE_SCHEMA", "TABLE_NAME", "", answer{row: func([][]byte) { seen = true }, done: func(err error) {
		// A statement names only what its account can see, or what is no table. Code may run with other rights.
		s.missing = s.missing || !seen
		s.pins = s.pins || err != nil || !seen && !s.direct ||
			seen && s.written && !c.realm.grants.seesTriggers(s.schema, s.name) && (!s.direct || !listsAllTriggers(d))
	}})
	ask("CAST(VIEW_DEFINITION AS BINARY),_binary'ANSI_QUOTES'", "VIEWS", "TABLE_SCHEMA", "TABLE_NAME", "", body)
	if !s.written {
		return
	}
	ask("CAST(ACTION_STATEMENT AS BINARY),CAST(SQL_MODE AS BINARY)", "TRIGGERS", "EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", "", body)
	if d.MariaDB { // where a default can use a sequence or a variable
		ask("CAST(COLUMN_DEFAULT AS BINARY),_binary'ANSI_QUOTES'", "COLUMNS", "TABLE_SCHEMA", "TABLE_NAME",
			" AND (COLUMN_DEFAULT LIKE '%val(%' OR COLUMN_DEFAULT LIKE '%@%')", body)
	}
}

// listsAllTriggers reports whether the server lists a table's triggers, without their bodies, to anyone who may write it.
func listsAllTriggers(d sqltext.Dialect) bool { return d.MariaDB && d.Version >= 101100 }

// judge takes in the code of a view, trigger or default. It is empty if the account may not read it.
func (s step) judge(code []byte, d sqltext.Dialect, next *[]step) {
	var body sqltext.Statement
	body.ParseBody(code, d)
	s.add(reach{pins: len(code) == 0 || body.Pins != 0, pure: body.Pure, repeatable: body.Repeatable})
	for schema, name := range sqltext.Tables(code, d) {
		key := s.tableKey
		if key.name = string(name.AppendValue(nil, code, d)); schema.Kind != sqltext.None {
			key.schema = string(schema.AppendValue(nil, code, d))
		}
		switch {
		case s.pins || s.reached[key]:
		case isSystemSchema(key.schema):
			s.repeatable = false
		case len(s.reached) >= maxReached:
			s.pins = true
		default:
			s.reached[key] = true
			*next = append(*next, step{s.inquiry, key, false})
		}
	}
}
