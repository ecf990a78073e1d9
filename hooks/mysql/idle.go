package mysql

import (
	"sync/atomic"
	"time"
)

const (
	// idleCheckEvery is how late a client may be closed. wait_timeout counts in whole seconds.
	idleCheckEvery = time.Second / 2
	// never is a wait_timeout that does not run out.
	never = 100 * 365 * 24 * time.Hour
)

// A server closes a session that is idle for its wait_timeout, and drivers that pool connections look for that close
// before they send a call. A pinned client is left to its server, and is closed when that has closed its connection.

// watch is what closeIdlers may know of a client.
type watch struct {
	idleUntil    moment // when wait_timeout ends it; zero during a call, and negative once it has
	held         atomic.Pointer[upstream]
	writeTimeout atomic.Int64 // its net_write_timeout

	// Under the directory's lock: the count of writes at the last look, and since when it has stood.
	writes uint32
	since  instant
}

// rest starts the client's wait_timeout.
func (c *client) rest() {
	switch {
	case c.realm == nil:
	case c.up != nil:
		c.watch.idleUntil.set(now() + never)
	case c.state.variables.waitTimeout > 0:
		c.watch.idleUntil.set(now() + c.state.variables.waitTimeout)
	}
}

// wake stops it, and reports whether that was in time.
func (c *client) wake(t instant) bool {
	until := instant(c.watch.idleUntil.at.Swap(0))
	return until == 0 || t <= until
}

// closeIdlers runs until the hook is closed.
func (h *hook) closeIdlers() {
	ticker := time.NewTicker(idleCheckEvery)
	defer ticker.Stop()
	for {
		select {
		case <-h.closed:
			return
		case <-ticker.C:
			for _, c := range h.clients.expired(now(), h.full()) {
				c.co.Disconnect()
			}
		}
	}
}

// full reports whether the pool is at its hard limit.
func (h *hook) full() bool {
	return h.service.Stats.Connections.Load() >= int64(h.table.ConnectionLimit())
}

// expired returns the clients whose time is up.
//
// The server applies net_write_timeout itself, but its close stays behind the rows that the client has not read. Since
// a short reply may have left the server in full, a client that does not read is closed only if its connection is needed.
func (d *directory) expired(t instant, poolIsFull bool) (idlers []*client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		if c := e.client; c.watch.idledOut(t) || c.stalled(t) && poolIsFull {
			idlers = append(idlers, c)
		}
	}
	return idlers
}

// idledOut reports whether the session has ended between calls. If so, the client cannot wake any more.
func (w *watch) idledOut(t instant) bool {
	until := w.idleUntil.get()
	if until <= 0 {
		return false
	}
	u := w.held.Load()
	return (until < t || u != nil && u.PeerLeft()) && w.idleUntil.at.CompareAndSwap(int64(until), -1)
}

// stalled reports whether one write to the client has held a connection up for its net_write_timeout.
func (c *client) stalled(t instant) bool {
	w := &c.watch
	if writes := c.writes.Load(); writes != w.writes || writes%2 == 0 {
		w.writes, w.since = writes, t
	}
	limit := time.Duration(w.writeTimeout.Load())
	return limit > 0 && t-w.since > limit && w.held.Load() != nil
}
