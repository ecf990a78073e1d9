package mysql

import (
	"strings"
	"time"
	"unicode/utf8"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

const (
	// How long the catalog is believed, unless DDL passes through the proxy. A
	// table gains a trigger far more often than it is replaced by a view.
	tableLife   = proofLife
	triggerLife = time.Second
	// maxReached bounds the tables that are followed from one name, through views and triggers.
	maxReached = 64
	// lookUpsAtOnce bounds a pipeline, so that neither side's buffers fill up while it writes.
	lookUpsAtOnce = 32
)

// tableKey is a table as a statement uses it. What the catalog shows depends on the account.
type tableKey struct {
	realm        *realm
	schema, name string
	written      bool
}

// reach is what a statement can do through the tables that it names: by views, triggers and defaults.
type reach struct {
	tables     bool // it names any
	pins       bool // it may leave state, or the catalog cannot tell
	pure       bool // it is known to do nothing but read them
	repeatable bool // and what it reads depends on stored rows alone
}

var plainReach = reach{pure: true, repeatable: true}

func (r *reach) add(other reach) {
	r.pins, r.pure, r.repeatable = r.pins || other.pins, r.pure && other.pure, r.repeatable && other.repeatable
}

// verdict is what the catalog said of a table.
type verdict struct {
	reach
	at      instant
	missing bool
}

// survey finds what the call's tables let it reach. Those that the catalog has
// not been asked about lately are noted, and looked up before the connection is released.
func (c *client) survey() {
	const namesTables = sqltext.Select | sqltext.Write | sqltext.Do | sqltext.Set | sqltext.Show | sqltext.DDL
	k := &c.call
	k.reach = plainReach
	if k.info.Kind&namesTables == 0 {
		return
	}
	if k.handle != nil {
		for _, t := range k.handle.tables {
			c.surveyTable(t.schema, t.name)
		}
	} else {
		for schema, name := range sqltext.Tables(k.text, k.dialect()) {
			c.surveyTable(schema, name)
		}
	}
	// Only what cannot pin may run in another schema than the client's.
	if k.info.Pure && !k.reach.tables && !k.info.ReadsSchema && !mentions(k.text, "_database") {
		k.anySchema = true
	}
}

func (c *client) surveyTable(schema, name sqltext.Token) {
	k, p := &c.call, &c.pins
	if k.reach.tables = true; p.forGood() || k.command == proto.COM_STMT_PREPARE {
		k.reach.add(reach{})
		return
	}
	c.name = schema.AppendValue(c.name[:0], k.text, k.dialect())
	cut := len(c.name)
	c.name = name.AppendValue(c.name, k.text, k.dialect())
	key := tableKey{c.realm, transient(c.name[:cut]), transient(c.name[cut:]), k.info.Kind&sqltext.Write != 0}
	if cut == 0 {
		key.schema = k.reading.schema
	}
	life := tableLife
	v, found := c.hook.tables.get(key)
	if key.written || v.missing {
		life = triggerLife
	}
	switch _, noted := p.unchecked[key]; {
	case found && v.at > max(k.began-life, c.hook.redefined.get()):
		k.reach.add(v.reach)
	case key.schema == "" || isSystemSchema(key.schema):
		k.reach.add(reach{pure: true})
	case k.dialect().Charset != sqltext.UTF8 && !isASCII(transient(c.name)), !utf8.Valid(c.name), len(p.unchecked) > maxHolds:
		k.reach.add(reach{pins: true})
	default:
		if k.reach.add(reach{}); noted {
			return
		}
		if p.unchecked == nil {
			p.unchecked = map[tableKey]struct{}{}
		}
		key.schema, key.name = strings.Clone(key.schema), strings.Clone(key.name)
		p.unchecked[key] = struct{}{}
	}
}

func isSystemSchema(name string) bool {
	return strings.EqualFold(name, "information_schema") || strings.EqualFold(name, "performance_schema")
}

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

// lookUp asks the catalog about the client's unchecked tables, and returns all that they reach.
func (c *client) lookUp() (reach, error) {
	c.disturb()
	inquiries := map[tableKey]*inquiry{}
	var steps []step
	for key := range c.pins.unchecked {
		inquiries[key] = &inquiry{verdict{reach: plainReach, at: now()}, map[tableKey]bool{key: true}}
		steps = append(steps, step{inquiries[key], key, true})
	}
	c.pins.unchecked = nil
	for len(steps) > 0 {
		batch := steps[:min(len(steps), lookUpsAtOnce)]
		steps = steps[len(batch):]
		for _, s := range batch {
			c.askCatalog(s, &steps)
		}
		if err := c.up.drain(); err != nil {
			return reach{pins: true}, err
		}
	}
	all := plainReach
	for key, q := range inquiries {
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
	body := answer{row: func(row [][]byte) { s.judge(row[0], d.WithMode(string(row[len(row)-1])), next) }}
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
