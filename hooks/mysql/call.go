package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// largeCall is the size from which a call may begin to leave before it has been written in full.
const largeCall = 32 << 10

var errUnexpectedReply = errors.New("the upstream's reply does not fit the question")

// call is the call in progress. Its slices may point into the client's read buffer.
type call struct {
	command   byte
	args      []byte
	began     instant
	atLogin   bool // it selects the schema of a login, which fails with it
	directive sqltext.Directive

	text    []byte // the SQL, if any
	info    *sqltext.Statement
	reading state // the state that gives the text its meaning
	handle  *handle
	execute wire.Execute

	// What is known before it is sent.
	pins          sqltext.Pin // beside those of info
	reach         reach
	anySchema     bool // it runs the same whatever the current schema
	noSchema      bool // the client's has been dropped
	setsVariables bool
	change        change // the USE or SET to remember, if it succeeds
	newSchema     string
	newVariables  *variables
	unseen        bool // learned overlap has been told of it, or need not be
	settles       bool // its leftovers are read at once
	sample        *sample
	batch         *batch // of early reads, to send behind it

	// How it was sent.
	held        bool // the client was pinned before it
	sent        bool
	ownInsertID bool       // the connection had the client's LAST_INSERT_ID()
	renames     []rename   // of text that was rewritten
	statement   *statement // what was executed: the handle's, or a rewritten one
	replySeq    byte

	result result
}

func (k *call) dialect() sqltext.Dialect { return k.reading.variables.dialect }

// detach copies the call out of the client's read buffer.
func (k *call) detach() {
	e := &k.execute
	for _, b := range []*[]byte{&k.args, &k.text, &e.Nulls, &e.Types, &e.Values} {
		*b = bytes.Clone(*b)
	}
}

// forward is the life of a call that goes upstream: borrow, send, relay, release.
func (c *client) forward() error {
	k := &c.call
	k.held, c.outcome = c.up != nil, multiplex.Relayed
	k.pins |= k.info.Pins
	c.survey()
	// A connection cannot leave its schema while it is pinned, as it is once autocommit is off.
	mayPin := c.status&proto.SERVER_STATUS_AUTOCOMMIT == 0 || k.setsVariables && mentions(k.text, "autocommit")
	k.anySchema = k.anySchema && k.batch == nil && !mayPin
	if c.co != nil && !k.unseen && k.command != proto.COM_STMT_PREPARE {
		c.co.Relay(k.effect())
	}
	firstSeq := c.seq
	err := c.send()
	if err == nil {
		err = c.relay()
	}
	if err != nil {
		return c.giveUp(err, c.seq == firstSeq)
	}
	c.up.awaiting = false
	c.takeIn()
	if k.batch != nil {
		return c.finishAhead()
	}
	return c.finish()
}

// send delivers the call. It tries another connection only if the call provably did not leave on a dead one.
func (c *client) send() error {
	k := &c.call
	for patience := c.hook.table.ConnectionLimit() + 2; ; patience-- {
		if !k.held {
			if err := c.borrow(); err != nil {
				return err
			}
		}
		c.arm()
		err := c.deliver()
		stale := errors.Is(err, socket.ErrStale)
		if c.schemaDropped(err) {
			k.sent = false
			c.release()
			continue
		}
		if err == nil || k.held || !c.up.broken || k.sent && !stale || patience <= 0 || c.interruption() != nil {
			return err
		}
		if !stale {
			patience /= 4
		}
		k.sent = false
		c.release()
	}
}

// schemaDropped reports whether err is the first to say that the client's schema has been dropped under it. A direct
// session would go on, and could create it again, so the call runs with no schema. If it was sent, it was a pure read.
func (c *client) schemaDropped(err error) bool {
	k, refusal := &c.call, refusalIn(err)
	if refusal == nil || refusal.Code != proto.ER_BAD_DB_ERROR || k.held || k.noSchema || !c.up.realm.Load().resettable {
		return false
	}
	k.noSchema = true
	return true
}

// deliver makes the connection the client's, sends the call, and waits for the start of its reply.
func (c *client) deliver() error {
	k, u := &c.call, c.up
	if k.batch != nil {
		if err := c.fitBatch(k.batch); err != nil {
			return err
		}
	}
	text, err := c.fitConnection()
	// A call must not run behind a USE or SET that has failed, so only a pure read shares their round trip.
	if large := len(k.args) > largeCall; err == nil && (large || u.unsure && !k.pure()) {
		if err = u.drain(); large && err == nil && !u.Quiet() {
			u.broken, err = true, socket.ErrStale
		}
	}
	if err == nil {
		err = c.interruption()
	}
	if err != nil {
		return err
	}
	if c.write(text); k.batch != nil {
		c.writeBatch(k.batch, true)
	}
	k.sent = true
	if err = u.interrupts.deliver(); err == nil {
		err = u.drainAhead()
	}
	u.seq = k.replySeq
	if isRefusal(err) {
		u.broken = true // the read's reply is still to come
	}
	return err
}

// pure reports whether the call only reads, down to the views that it names.
func (k *call) pure() bool {
	return k.info.Pure && k.reach.pure && k.execute.Cursor == 0 && k.command != proto.COM_STMT_PREPARE
}

// fitConnection queues or runs all that the connection needs before the call, and returns the SQL to send.
func (c *client) fitConnection() ([]byte, error) {
	k, u := &c.call, c.up
	want := c.state
	if k.anySchema && !k.held {
		want.schema = unknownSchema
	}
	if c.schemaless = k.noSchema || k.held && c.schemaless && u.state.schema == ""; c.schemaless {
		want.schema = ""
	}
	if want.schema == "" && u.state.schema != "" && !k.held { // only a new login leaves a schema
		c.disturb()
		if err := u.reset(false); err != nil {
			return nil, err
		}
	}
	if k.command == proto.COM_STMT_EXECUTE || k.command == proto.COM_STMT_SEND_LONG_DATA {
		if err := c.ensurePrepared(k.handle.statement); err != nil {
			return nil, err
		}
	}
	if !u.suits(want) {
		c.disturb()
		u.assume(want)
	}
	return c.restoreLeftovers(want)
}

// write buffers the call.
func (c *client) write(text []byte) {
	k, u := &c.call, c.up
	u.statements.closeUnused(u)
	switch {
	case k.handle != nil:
		c.writeStatementCommand()
	case k.command == proto.COM_QUERY:
		u.putWith(u.command(k.command), text)
	default:
		u.putWith(u.command(k.command), k.args)
	}
	k.replySeq = u.seq
}

// takeIn follows what the reply has done to the session.
func (c *client) takeIn() {
	k, h := &c.call, c.hook
	c.noteLeftovers()
	c.notePins()
	c.followState()
	if k.handle != nil {
		c.afterStatementCommand()
	}
	failure := k.result.failure
	switch {
	case failure == nil:
		c.afterCommand()
	case endsConnection(failure.Code):
		c.up.doomed = true
		c.pins.cause = pinClosing
	case failure.Code == proto.ER_READ_ONLY_MODE,
		failure.Code == proto.ER_OPTION_PREVENTS_STATEMENT && strings.Contains(failure.Message, "read"):
		h.servers.demote(c.server)
		h.doubted.mark()
	}
	if k.command == proto.COM_STMT_PREPARE {
		return
	}
	if k.info.Kind&(sqltext.Account|sqltext.Admin) != 0 || k.info.SetsGlobal {
		h.doubted.mark()
	}
	if k.info.Kind&sqltext.DDL != 0 && !k.result.temporary || k.info.Kind&sqltext.Unknown != 0 && failure == nil {
		h.redefined.mark()
	}
}

// finish settles what the reply has left open, and releases the connection unless the client is pinned.
func (c *client) finish() error {
	k := &c.call
	if k.atLogin && k.result.failure != nil {
		return errHangUp
	}
	if c.inDoubt() {
		// The client need not wait for this.
		if err := c.Flush(); err != nil {
			return err
		}
		if err := c.resolveDoubts(); c.up.broken && c.up.interrupts.left {
			return errHangUp
		} else if c.up.broken {
			return upstreamFailure(fmt.Errorf("while checking the session: %w", err))
		} else if err != nil {
			c.pins.cause = pinUnchecked
		}
	}
	c.rememberChange()
	c.letGo()
	return nil
}

// letGo ends the client's use of its connection for this call.
func (c *client) letGo() {
	reason := c.pinReason()
	if reason == "" {
		c.release()
		return
	}
	c.disarm()
	c.up.Rest()
	c.showPin(reason)
}

// giveUp returns the error for a call that has no whole reply.
func (c *client) giveUp(err error, unanswered bool) error {
	k, u := &c.call, c.up
	c.outcome = multiplex.Failed
	cause := c.interruption()
	if cause != nil {
		err = cause
	}
	harmless := isRefusal(err) || isInterruption(err) || errors.Is(err, multiplex.ErrExhausted)
	switch {
	case u == nil && harmless && !isDenial(err):
		return explain(err)
	case u != nil && harmless && (!u.broken && !k.sent || !k.held && k.pure() && unanswered):
		// Nothing has happened to the session.
		if _ = u.drain(); u.broken && k.held {
			return upstreamFailure(err)
		}
		c.letGo()
		return explain(err)
	case u == nil && k.atLogin:
		return err
	case u != nil:
		u.broken = true
	}
	switch {
	case cause != nil && unanswered:
		return errors.Join(errHangUp, explain(cause))
	case c.Failed() || u != nil && u.interrupts.left:
		return errHangUp
	}
	c.hook.doubted.mark()
	return upstreamFailure(err)
}
