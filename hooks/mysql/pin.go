package mysql

import (
	"bytes"
	"encoding/hex"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

// The reasons to pin that no statement's text shows. package sqltext names the others.
const (
	pinTransaction = "transaction"
	pinAutocommit  = "autocommit off"
	pinCursor      = "cursor or long data"
	pinTracked     = "session state"
	pinCatalog     = "trigger or view"
	pinUnchecked   = "failed check"
	pinOpaque      = "no session tracking"
	pinReset       = "reset after init_connect"
	pinKill        = "kill by expression"
	pinClosing     = "closed by the server"
)

const (
	// undoable are the pins that come with a name, and end when that is released.
	undoable = sqltext.PinTemporaryTable | sqltext.PinNamedLock | sqltext.PinTableLock | sqltext.PinPrepare |
		sqltext.PinHandler | sqltext.PinBackupLock
	// outlivesReset are the pins after which only closing the connection does what a client's leaving does.
	outlivesReset = sqltext.PinRole | sqltext.PinXA | sqltext.PinUnknown
	// maxHolds bounds the names that are followed for one client. Past it, the client stays pinned.
	maxHolds = 4096
)

// pins is why a client keeps its connection, beside what its status says.
type pins struct {
	lasting         sqltext.Pin // until the client leaves
	cause           string      // another such reason
	holds           map[hold]struct{}
	nextTransaction bool
	busyHandles     int // with an open cursor or long data

	// What must be asked of the upstream before the connection is released.
	staleVariables, staleSchema bool
	staleLocks                  bool
	unchecked                   map[tableKey]struct{}

	shown string // to the operator
}

// hold is something that a client has taken by name. With no name, it ends only when all of its kind do.
type hold struct {
	pin          sqltext.Pin
	schema, name string
}

func (p *pins) forGood() bool { return p.lasting != 0 || p.cause != "" }

// pinReason answers "may this connection be shared?" with the reason why not, or with "".
func (c *client) pinReason() string {
	p := &c.pins
	held := p.lasting
	for h := range p.holds {
		held |= h.pin
	}
	switch {
	case held != 0:
		return held.String()
	case p.cause != "":
		return p.cause
	case p.busyHandles > 0:
		return pinCursor
	case c.status&proto.SERVER_STATUS_IN_TRANS != 0:
		return pinTransaction
	case c.status&proto.SERVER_STATUS_AUTOCOMMIT == 0, c.state.variables.manualCommit:
		return pinAutocommit
	case p.nextTransaction:
		return sqltext.PinNextTransaction.String()
	}
	return ""
}

// preparesAsOthers reports whether the portable state alone decides what a prepare means in this session.
func (c *client) preparesAsOthers() bool {
	return !c.pins.forGood() && !c.pins.holdsAny(sqltext.PinTemporaryTable) && !c.pins.holdsAny(sqltext.PinTableLock)
}

func (c *client) showPin(reason string) {
	if c.pins.shown != reason && c.co != nil {
		c.co.Pin(reason)
	}
	c.pins.shown = reason
}

// notePins takes in what the call has left on the connection. The text and the
// server's tracking must both say that it is nothing, since each misses some things.
func (c *client) notePins() {
	k, p, r := &c.call, &c.pins, &c.call.result
	if c.up.realm.Load().opaque {
		p.cause = pinOpaque
	}
	if k.command == proto.COM_STMT_PREPARE || k.command == proto.COM_RESET_CONNECTION {
		r.changed = false
		return
	}
	if r.failure != nil && r.failure.Code == proto.ER_PARSE_ERROR && k.info.Kind&sqltext.Call == 0 && !bytes.Contains(k.text, []byte(";")) {
		k.pins, k.setsVariables = 0, false // it never ran
		return
	}
	p.lasting |= k.pins &^ (undoable | sqltext.PinNextTransaction)
	if k.pins&sqltext.PinSetting != 0 && mentions(k.text, "profiling") {
		p.lasting |= sqltext.PinUnknown // MariaDB keeps the profiles, with their SQL, through a reset
	}
	p.nextTransaction = p.nextTransaction && !r.committed || k.pins&sqltext.PinNextTransaction != 0
	if k.reach.pins {
		p.cause = pinCatalog
	}
	explained := c.noteHolds() || k.setsVariables || k.newSchema != "" || r.changed && (k.hasOwnSettings() || c.visitedSchema())
	if r.changed && !explained && !p.forGood() {
		p.cause = pinTracked
	}
	r.changed = r.changed && !explained
}

// hasOwnSettings reports whether the call is one statement with settings that end with it, by SET STATEMENT or a
// SET_VAR hint. The servers track those as a change.
func (k *call) hasOwnSettings() bool {
	lexer := sqltext.NewLexer(k.text, k.dialect())
	return k.info.Kind&sqltext.Multi == 0 && (lexer.Next().Is(k.text, "SET") && lexer.Next().Is(k.text, "STATEMENT") || mentions(k.text, "set_var("))
}

// visitedSchema reports whether the call may be a statement that was prepared in another schema than the
// connection's. The server goes there and back to run it, and tracks that as a change.
func (c *client) visitedSchema() bool {
	k := &c.call
	return k.command == proto.COM_STMT_EXECUTE && (k.reading.schema != c.up.state.schema || k.info.Pure && !k.reach.tables)
}

// noteHolds follows what is taken and released by name. It reports whether that accounts for a tracked change.
func (c *client) noteHolds() (tracked bool) {
	k, p, r := &c.call, &c.pins, &c.call.result
	if p.forGood() {
		r.temporary = k.info.Kind == sqltext.DDL && k.pins&sqltext.PinTemporaryTable != 0
		return false
	}
	if k.info.Kind&sqltext.DDL != 0 && p.holdsAny(sqltext.PinTemporaryTable) && mentions(k.text, "rename") {
		p.lasting |= sqltext.PinTemporaryTable
	}
	r.temporary = k.info.Kind == sqltext.DDL && len(k.info.Holds) > 0
	for _, named := range k.info.Holds {
		h := c.holdOf(named)
		_, had := p.holds[h]
		tracks := h.pin&(sqltext.PinTemporaryTable|sqltext.PinPrepare) != 0 && (had || !named.Release)
		tracked, r.temporary = tracked || tracks, r.temporary && tracks
		switch {
		case h.pin == sqltext.PinNamedLock && (!named.All || !k.info.Sole || r.failure != nil):
			// Only the server knows how often the function ran, and what came of it.
			if p.staleLocks = true; !named.Release {
				p.take(h)
			}
		case r.failure != nil && k.info.Kind&sqltext.Multi == 0:
		case !named.Release:
			p.take(h)
		case named.All:
			for other := range p.holds {
				if other.pin == h.pin {
					delete(p.holds, other)
				}
			}
		case h.name != "":
			delete(p.holds, h)
		}
	}
	return tracked
}

func (c *client) holdOf(named sqltext.Hold) hold {
	h := hold{pin: named.Pin}
	h.name, _ = c.valueOf(named.Name)
	switch h.pin {
	case sqltext.PinTemporaryTable:
		var qualified bool
		if h.schema, qualified = c.valueOf(named.Schema); !qualified {
			h.schema = c.call.reading.schema
		}
	case sqltext.PinPrepare:
		h.name = strings.ToLower(h.name)
	}
	// The same bytes may be another name in another charset.
	if !isASCII(h.name) || named.Schema.Kind != sqltext.None && !isASCII(h.schema) {
		h.name = ""
	}
	return h
}

func (p *pins) take(h hold) {
	if p.holds == nil {
		p.holds = map[hold]struct{}{}
	}
	if p.holds[h] = struct{}{}; len(p.holds) > maxHolds {
		p.lasting |= h.pin
		p.holds = nil
	}
}

func (p *pins) holdsAny(pin sqltext.Pin) bool {
	for h := range p.holds {
		if h.pin == pin {
			return true
		}
	}
	return false
}

// inDoubt reports whether the upstream must be asked something now. Tables are
// looked up only once nothing else pins, since that must not happen inside a transaction.
func (c *client) inDoubt() bool {
	p := &c.pins
	return len(c.up.expected) > 0 || c.mustSettle() || !p.forGood() &&
		(p.staleVariables || p.staleSchema || p.staleLocks || len(p.unchecked) > 0 && c.pinReason() == "")
}

// mustSettle reports whether leftovers must be read now, because the client that they are for will not come back for them.
func (c *client) mustSettle() bool {
	return (c.call.settles || c.co == nil) && c.left.unread&^insertID != 0
}

func (c *client) resolveDoubts() error {
	p := &c.pins
	if c.mustSettle() {
		c.disturb()
		if err := c.recall(); err != nil {
			return err
		}
	}
	if p.forGood() {
		return c.up.drain()
	}
	if p.staleVariables || p.staleSchema {
		if err := c.readState(); err != nil {
			return err
		}
	}
	if p.staleLocks {
		if err := c.checkLocks(); err != nil {
			return err
		}
	}
	if len(p.unchecked) == 0 || c.pinReason() != "" {
		return nil
	}
	l := c.call.lookup
	if l == nil {
		l = c.beginLookup()
	}
	found, err := c.finishLookup(l)
	if found.pins {
		p.cause = pinCatalog
	}
	return err
}

// checkLocks forgets the named locks that the client does not hold.
func (c *client) checkLocks() error {
	const atOnce = 64
	p, u := &c.pins, c.up
	c.disturb()
	for h := range p.holds {
		if h.pin != sqltext.PinNamedLock || h.name == "" {
			continue
		}
		u.ask("SELECT 1 FROM (SELECT 1) d WHERE NOT IS_USED_LOCK("+textLiteral(h.name)+")<=>CONNECTION_ID() LIMIT 1",
			answer{row: func([][]byte) { delete(p.holds, h) }, done: func(error) {}})
		if len(u.expected) >= atOnce {
			if err := u.drain(); err != nil {
				return err
			}
		}
	}
	p.staleLocks = false
	return u.drain()
}

// textLiteral spells UTF-8 text so that no charset or sql_mode reads it as anything else.
func textLiteral(text string) string { return "_utf8 X'" + hex.EncodeToString([]byte(text)) + "'" }
