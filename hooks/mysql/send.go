package mysql

import (
	"errors"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// largeCall is the size from which a call may begin to leave before it has been written in full.
const largeCall = 32 << 10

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
	c.write(text)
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
	// Where autocommit is off by default, the questions would open a transaction.
	if k.lookup = nil; !k.held && len(c.pins.unchecked) > 0 && !u.state.variables.manualCommit {
		k.lookup = c.beginLookup() // ahead of the call, in its round trip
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
