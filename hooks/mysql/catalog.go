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
// not been asked about lately are noted, and looked up before the connection is next released.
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
