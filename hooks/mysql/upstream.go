package mysql

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// maxReplyPacket bounds the packets of a reply that are read whole. Rows for clients are streamed instead.
	maxReplyPacket = 64 << 20
	// goodbyeTimeout bounds the last words with an upstream.
	goodbyeTimeout = 2 * time.Second
)

// upstream is a connection to a server. Its borrower owns every field, and the pool's lock while it is idle.
type upstream struct {
	link
	hook     *hook
	address  socket.Address
	greeting wire.Greeting
	account  *account
	plugin   string        // with which the account logs in
	borrower atomic.Uint32 // the id of the client that has it, or 0
	realm    atomic.Pointer[realm]

	state    state
	status   uint16 // in the last reply to a statement of the proxy's own
	idleFrom instant
	broken   bool // it is out of step with the server, or the server has hung up
	doomed   bool // it works, but must not be lent again

	lastClient *client  // only compared, never followed
	owed       *receipt // what lastClient has left here, and has not read
	residue    residue

	expected   []answer // to statements of the proxy's own, in order
	awaiting   bool     // the server owes replies to what has been sent
	unsure     bool     // among them is a change of state, which could fail
	values     [][]byte // scratch for a row
	collation  uint16   // of the last column of the result that is being read
	statements preparedSet
	interrupts interrupts
}

// answer says what to do with the reply to one of the proxy's own statements.
type answer struct {
	row func(values [][]byte)
	// done, if set, is always called, and takes the error that drain would otherwise return.
	done func(error)
}

// Capacity is one: a lease is exclusive.
func (u *upstream) Capacity() int { return 1 }

// Quiet reports whether the idle connection is still open. If not, its server may have gone.
func (u *upstream) Quiet() bool {
	if !u.broken && !u.Conn.Quiet() {
		u.lose()
	}
	return !u.broken && !u.nearTimeout(now())
}

// nearTimeout reports whether the server is about to close the connection for being idle, and so could lose a call.
func (u *upstream) nearTimeout(t instant) bool {
	limit := u.state.variables.waitTimeout
	return limit > 0 && t-u.idleFrom > limit-min(limit/4, 2*time.Second)
}

func (u *upstream) lose() {
	u.broken = true
	u.hook.doubted.mark()
}

// Close saves what the last client may still ask for, and says goodbye.
func (u *upstream) Close() error {
	_ = u.SetDeadline(time.Now().Add(goodbyeTimeout))
	u.collectOwed()
	if u.drain() == nil && !u.broken {
		u.put(u.command(proto.COM_QUIT))
		_ = u.Flush()
	}
	u.account.connections.Add(-1)
	u.realm.Load().server.connections.CompareAndDelete(u.greeting.ConnectionID, u)
	return u.Conn.Close()
}

// within runs work, whose waits on the connection end with ctx.
func (u *upstream) within(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = u.Conn.Close() })
	err := work()
	if !stop() {
		u.broken = true
		return ctx.Err()
	}
	return err
}

// ask queues a statement of the proxy's own. It leaves with the next exchange.
func (u *upstream) ask(sql string, a answer) { u.expect(append(u.command(proto.COM_QUERY), sql...), a) }

func (u *upstream) expect(packet []byte, a answer) {
	u.put(packet)
	u.expected = append(u.expected, a)
}

// exchange sends what is queued, and waits for the start of the first reply.
// socket.ErrStale proves that nothing was sent.
func (u *upstream) exchange() error {
	var err error
	if u.awaiting {
		err = u.Flush()
	} else if err = u.Exchange(); err != nil && u.interrupts.resumes(err) {
		err = u.Flush()
	}
	u.awaiting = true
	return err
}

// drain sends what is queued, and reads the replies to the proxy's own statements.
// An error that leaves the connection whole is the first *wire.Error among them.
func (u *upstream) drain() error {
	if len(u.expected) == 0 {
		return nil
	}
	defer func() { u.awaiting = false }()
	return u.drainAhead()
}

// drainAhead is drain where a client's call is queued behind those statements, or alone.
func (u *upstream) drainAhead() (first error) {
	fatal := socket.ErrStale
	if !u.broken {
		fatal = u.exchange()
	}
	for i, a := range u.expected {
		u.expected[i] = answer{}
		err := fatal
		if err == nil {
			if err = u.receive(a.row); err != nil && !isRefusal(err) {
				fatal = err
			}
		}
		if a.done != nil {
			a.done(err)
		} else if first == nil {
			first = err
		}
	}
	if u.unsure && first != nil {
		u.distrust()
	}
	u.expected, u.unsure = u.expected[:0], false
	if fatal != nil {
		u.lose()
		return fatal
	}
	return first
}

// receive reads one reply in the text protocol.
func (u *upstream) receive(row func([][]byte)) error {
	u.seq = 1
	p, err := u.packet()
	if err != nil {
		return err
	}
	if p[0] != proto.OK_HEADER && p[0] != proto.EOF_HEADER {
		columns, err := wire.ParseColumnCount(p)
		if err != nil {
			return err
		}
		if p, err = u.receiveRows(columns, row); err != nil {
			return err
		}
	}
	ok, err := wire.ParseEOF(p)
	u.status = ok.Status
	return err
}

// receiveRows reads a result set after its first packet, and returns its last.
func (u *upstream) receiveRows(columns int, row func([][]byte)) ([]byte, error) {
	for skip := columns + u.separators(); ; skip-- {
		p, err := u.packet()
		switch {
		case err != nil:
			return nil, err
		case skip == 1+u.separators():
			last, _ := wire.ParseColumn(p) // a bad one has no collation
			u.collation = last.Collation
			continue
		case skip > 0:
			continue
		case wire.EndsRows(len(p), p[0]):
			return p, nil
		}
		if u.values, err = wire.ParseTextRow(u.values[:0], p); err != nil || len(u.values) != columns {
			return nil, wire.ErrMalformed
		}
		if row != nil {
			row(u.values)
		}
		clear(u.values)
	}
}

// separators is the number of EOF packets that follow a list of definitions.
func (u *upstream) separators() int {
	if u.greeting.Capabilities&proto.CLIENT_DEPRECATE_EOF != 0 {
		return 0
	}
	return 1
}

// packet reads a packet of a reply. It is never empty, and an ERR comes as the error.
func (u *upstream) packet() ([]byte, error) {
	p, err := u.read(maxReplyPacket)
	switch {
	case err != nil:
		return nil, err
	case len(p) == 0:
		return nil, wire.ErrMalformed
	case wire.IsError(p):
		return nil, wire.ParseError(p)
	}
	return p, nil
}

// isRefusal reports whether err is an ERR packet, after which the conversation can go on.
func isRefusal(err error) bool { return refusalIn(err) != nil }

func refusalIn(err error) *wire.Error {
	refusal, _ := errors.AsType[*wire.Error](err)
	return refusal
}
