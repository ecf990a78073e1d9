package mysql

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// confirmationLife is how long the answer to a prepare is repeated after the upstream has last confirmed it.
const confirmationLife = time.Second

// statementKey is a text with all that gives it its meaning.
type statementKey struct {
	variables *variables // which also tell the realm
	schema    string
	text      string
}

// statement is a prepared statement, apart from any connection. Clients in one state share it.
type statement struct {
	call    []byte // COM_STMT_EXECUTE as Describe wants it, and the text
	text    []byte
	reading state
	info    sqltext.Statement
	tables  []tableName
	// private means that it is one client's: prepared in a session with more than portable state, or put to a
	// use that leaves state in it. It stays prepared while that client holds the connection, and no longer.
	private bool

	description atomic.Pointer[description]
	confirmed   moment
	executed    atomic.Uint32 // the checksum of the columns of its last execution
}

type tableName struct{ schema, name sqltext.Token }

// description is the upstream's answer to a prepare.
type description struct {
	head        wire.Prepared
	definitions [][]byte // of the parameters, and then of the columns
	columns     uint32   // a checksum of the latter
}

// handle is a statement as one client has prepared it.
type handle struct {
	*statement
	params    int
	directive sqltext.Directive
	types     []byte // of the parameters, which a client sends only when they change
	cursor    bool   // these two live in the upstream's statement, and pin
	longData  bool
}

func newStatement(text []byte, reading state, private bool) *statement {
	s := &statement{reading: reading}
	s.call = append([]byte{tagged(proto.COM_STMT_EXECUTE, reading.variables.dialect)}, text...)
	s.text = s.call[1:]
	s.info.Parse(s.text, reading.variables.dialect)
	// Run again, a CREATE TABLE ... SELECT on MySQL adds the rows of its earlier runs to its count.
	s.private = private || s.info.Kind&sqltext.DDL != 0
	for schema, name := range sqltext.Tables(s.text, reading.variables.dialect) {
		s.tables = append(s.tables, tableName{schema, name})
	}
	return s
}

func (s *statement) key() statementKey {
	return statementKey{s.reading.variables, s.reading.schema, transient(s.text)}
}

// confirm records that the description was right at t. Most executions change nothing that goroutines share.
func (s *statement) confirm(t instant) {
	if t-s.confirmed.get() > confirmationLife/16 {
		s.confirmed.set(t)
	}
}

// prepare answers COM_STMT_PREPARE: here if the upstream has just confirmed the answer, and upstream otherwise.
func (c *client) prepare() error {
	k := &c.call
	if limit := c.realm.maxStatements; len(c.handles) >= limit {
		return &wire.Error{
			Code: proto.ER_MAX_PREPARED_STMT_COUNT_REACHED, State: "42000",
			Message: fmt.Sprintf("Can't create more than max_prepared_stmt_count statements (current value: %d)", limit),
		}
	}
	k.directive = sqltext.ParseDirective(k.args)
	k.args = k.directive.SQL
	shared := c.preparesAsOthers() && !c.realm.opaque
	s, found := c.hook.statements.get(statementKey{c.state.variables, c.state.schema, transient(k.args)})
	if !found || !shared {
		s = newStatement(k.args, c.state, !shared)
	}
	k.statement, k.text, k.info, k.reading = s, s.text, &s.info, c.state
	if s.confirmed.get() <= max(k.began-confirmationLife, c.hook.redefined.get(), c.hook.doubted.get()) {
		return c.forward()
	}
	c.answerPrepared(s.description.Load())
	if k.reach.tables = len(s.tables) > 0; c.clearsWarnings() {
		c.left.clearWarnings()
	}
	return nil
}

// relayPrepared reads the upstream's answer to the client's prepare, and passes it on under an id of the proxy's.
func (c *client) relayPrepared() error {
	k, s := &c.call, c.call.statement
	d, err := c.up.readDescription()
	if err != nil && c.up.madeRoom(err) {
		d, err = c.up.prepare(s.text)
	}
	if err != nil {
		s.confirmed.set(0)
		return err
	}
	c.up.statements.add(s, d.head.ID, c.statementLimit())
	s.description.Store(d)
	k.result.warned = d.head.Warnings > 0
	if !s.private && !k.result.warned {
		s.confirmed.set(k.began)
		c.hook.statements.put(s.key(), s, 2*len(s.text)+128*len(d.definitions)+512)
	}
	c.answerPrepared(d)
	return nil
}

// answerPrepared gives the client a handle on the call's statement.
func (c *client) answerPrepared(d *description) {
	k := &c.call
	h := &handle{statement: k.statement, params: int(d.head.Params), directive: k.directive}
	h.directive.ID, h.directive.SQL = bytes.Clone(k.directive.ID), nil
	if c.handles == nil {
		c.handles = map[uint32]*handle{}
	}
	for taken := true; taken; {
		c.lastHandle = c.lastHandle%(1<<31-1) + 1
		_, taken = c.handles[c.lastHandle]
	}
	c.handles[c.lastHandle] = h

	head, end := d.head, wire.OK{Status: c.status & (sessionStatus | transactionStatus), Warnings: d.head.Warnings}
	head.ID = c.lastHandle
	c.put(head.Append(c.start()))
	for i, definition := range d.definitions {
		c.put(append(c.start(), definition...))
		if i+1 == h.params || i+1 == len(d.definitions) {
			c.put(end.AppendEOF(c.start()))
		}
	}
}

// readDescription reads the answer to a prepare.
func (u *upstream) readDescription() (*description, error) {
	p, err := u.packet()
	if err != nil {
		return nil, err
	}
	d := &description{}
	if d.head, err = wire.ParsePrepared(p); err != nil {
		return nil, err
	}
	for list, count := range []int{int(d.head.Params), int(d.head.Columns)} {
		for i := range count + min(count, u.separators()) {
			if p, err = u.packet(); err != nil {
				return nil, err
			}
			if i < count {
				d.definitions = append(d.definitions, bytes.Clone(p))
			}
			if i < count && list == 1 {
				d.columns = crc32.Update(d.columns, crc32.IEEETable, p)
			}
		}
	}
	return d, nil
}

// prepare prepares text for the proxy's own account. What is queued runs first, and must succeed.
func (u *upstream) prepare(text []byte) (*description, error) {
	if u.unsure || len(text) > largeCall {
		if err := u.drain(); err != nil {
			return nil, err
		}
	}
	u.statements.closeUnused(u)
	u.putWith(u.command(proto.COM_STMT_PREPARE), text)
	seq := u.seq
	err := u.drainAhead()
	if err != nil {
		u.broken = true
		return nil, err
	}
	u.seq = seq
	d, err := u.readDescription()
	u.awaiting = false
	if err != nil && !isRefusal(err) {
		u.lose()
	}
	if u.madeRoom(err) {
		return u.prepare(text)
	}
	return d, err
}

// madeRoom reports whether err says that the server has too many statements, and the connection has given up some of them.
func (u *upstream) madeRoom(err error) bool {
	refusal := refusalIn(err)
	if refusal == nil || refusal.Code != proto.ER_MAX_PREPARED_STMT_COUNT_REACHED {
		return false
	}
	u.hook.crowded.mark()
	return u.statements.trim(0)
}

// statementLimit is how many statements a connection keeps prepared. All together take at most half of the server's limit.
func (c *client) statementLimit() int {
	const most, crowdedFor = 512, time.Minute
	if c.call.began-c.hook.crowded.get() < crowdedFor {
		return 0
	}
	return min(most, c.realm.maxStatements/2/max(int(c.hook.service.Stats.Connections.Load()), c.hook.table.PoolSize))
}

// ensurePrepared has the statement prepared on the client's connection, under the state that it was first prepared in.
func (c *client) ensurePrepared(s *statement) error {
	k, u := &c.call, c.up
	k.statement = s
	if entry := u.statements.use(s); entry != nil && entry.accepts(k.handle) {
		return nil
	}
	c.disturb()
	if !s.private || !c.pins.forGood() {
		if c.pins.staleVariables || c.pins.staleSchema {
			if err := c.readState(); err != nil {
				return err
			}
		}
		reading := c.state
		reading.variables = c.state.variables.readingAs(s.reading.variables)
		// What could be prepared without a schema needs none.
		if reading.schema = s.reading.schema; reading.schema == "" || c.schemaless && reading.schema == c.state.schema {
			reading.schema = unknownSchema
		}
		u.assume(reading)
	}
	d, err := u.prepare(s.text)
	if err != nil {
		s.confirmed.set(0)
		return err
	}
	u.statements.add(s, d.head.ID, c.statementLimit())
	return nil
}

// prepareRewritten prepares text for one execution in place of the handle's own, and leaves the connection in the wanted state.
func (c *client) prepareRewritten(text []byte, want state) error {
	k := &c.call
	if k.handle.longData || k.execute.Cursor != 0 { // these are bound to the handle's own statement
		k.renames = nil
		return nil
	}
	err := c.ensurePrepared(newStatement(text, k.reading, true))
	c.up.assume(want)
	return err
}
