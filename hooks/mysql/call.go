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
)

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

	// How it was sent.
	lookup      *lookup // of its tables
	held        bool    // the client was pinned before it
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
	k.anySchema = k.anySchema && !mayPin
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
	return c.finish()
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
	// A procedure or a dynamic statement may hold DDL, which can take effect even if the call then fails.
	if k.info.Kind&sqltext.DDL != 0 && !k.result.temporary || k.info.Kind&sqltext.Call != 0 || k.info.Kind&sqltext.Unknown != 0 && failure == nil {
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
