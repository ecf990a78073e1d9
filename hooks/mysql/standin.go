package mysql

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

var errNoRoom = errors.New("the reply is too large to keep")

// standIn returns a client in this one's portable state, which runs reads for it
// in the background and writes their replies to out. Its session must be ended.
func (c *client) standIn(out *capture, stop *remote) *client {
	s := &client{link: link{Conn: socket.NewConn(out)}, hook: c.hook, control: stop, id: c.id, capabilities: c.capabilities}
	s.session = session{realm: c.realm, server: c.server, state: c.state, status: c.status}
	c.realm.stay()
	return s
}

// bind fixes the client's server, before anything is read for it by another.
func (c *client) bind() {
	if c.server == nil {
		c.server = c.realm.server
	}
}

// capture stands where a client's connection would be.
type capture struct {
	net.Conn // nil: a stand-in only writes
	keep     func([]byte) bool
}

func (c *capture) Write(p []byte) (int, error) {
	if !c.keep(p) {
		return 0, errNoRoom
	}
	return len(p), nil
}

func (c *capture) SetDeadline(time.Time) error { return nil }

// control is where a call registers what can stop it: a coroutine, or a remote.
type control interface {
	OnInterrupt(multiplex.Interrupter)
}

// remote passes interrupts on to a stand-in, as a coroutine does to its client.
type remote struct {
	mu     sync.Mutex
	target multiplex.Interrupter
	cause  error
}

// OnInterrupt names what can stop the stand-in's call, and passes on an interrupt that has already come.
func (r *remote) OnInterrupt(target multiplex.Interrupter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.target = target; target != nil && r.cause != nil {
		target.Interrupt(r.cause)
	}
}

// Interrupt stops the stand-in's call.
func (r *remote) Interrupt(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cause = cause; r.target != nil {
		r.target.Interrupt(cause)
	}
}

// limit stops the stand-in's call after call_timeout, unless stop is called first.
func (r *remote) limit(callTimeout time.Duration) (stop func() bool) {
	if callTimeout == 0 {
		return func() bool { return false }
	}
	return time.AfterFunc(callTimeout, func() { r.Interrupt(multiplex.ErrCallTimeout) }).Stop
}

// aftermath is what a read that was not run on the client's connection has left for it to ask about.
type aftermath struct {
	counters
	failed bool
	clears bool // it cleared the earlier warnings, or raised its own

	stoppedBy *wire.Error // the answer itself, for a read that led a batch and was stopped upstream
}

// serveRead answers the current call with a reply that was fetched for it.
func (c *client) serveRead(reply []byte, after *aftermath) {
	_, _ = c.Write(reply) // Flush reports a failure
	l := &c.left
	known := rowCount
	if l.rowCount = -1; !after.failed {
		known |= foundRows
	}
	if after.clears {
		known, l.announced = known|warnings, 0
	}
	l.copy(&after.counters, known)
	l.know(known)
}

// vet looks up the tables of the calls that have been surveyed, so that their purity is known before they run.
func (c *client) vet() error {
	if len(c.pins.unchecked) == 0 {
		return nil
	}
	borrowed := c.up == nil
	if borrowed {
		if err := c.borrow(); err != nil {
			return err
		}
		defer c.release()
		c.arm()
	}
	_, err := c.finishLookup(c.beginLookup())
	return err
}

// isCleanRead reports whether the current call is a pure read of an unpinned
// client, which any connection in its state may run. It may ask the catalog.
func (c *client) isCleanRead() bool {
	k := &c.call
	if c.up != nil || !k.info.Pure || c.realm.opaque || c.pinReason() != "" || k.execute.Cursor != 0 {
		return false
	}
	if h := k.handle; h != nil && (h.private || h.reading.variables != c.state.variables || h.reading.schema != c.state.schema) {
		return false
	}
	if c.survey(); !k.reach.pure && c.vet() == nil {
		c.survey()
	}
	c.pins.unchecked = nil
	return k.reach.pure && !k.reach.pins
}

// effect says whether the call, about to go upstream, could outdate what was read early.
func (k *call) effect() multiplex.Effect {
	if k.pins == 0 && k.reach.pure && !k.info.Kind.MayWrite() && k.info.Kind&sqltext.Kill == 0 {
		return multiplex.Reads
	}
	return multiplex.Writes
}
