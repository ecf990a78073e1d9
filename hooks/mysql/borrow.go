package mysql

import (
	"errors"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
)

// Rate says how well an idle connection suits the client's call. Its last one is best, and then one in its state.
func (c *client) Rate(u *upstream) int {
	theirs, ours := u.realm.Load(), c.realm
	want := c.state
	if c.call.anySchema {
		want.schema = unknownSchema
	}
	switch {
	case c.server != nil && c.server.gone.Load():
		return multiplex.BestFit // only to end the wait
	case c.server != nil && theirs.server != c.server:
		return -1
	case theirs.born < ours.born && !ours.server.gone.Load() && theirs.server != c.server,
		theirs.born < ours.born && theirs.server == ours.server:
		return -1 // it may have rights that the client has not, or lead to a server that new clients have left
	case want.schema == "" && u.state.schema != "" && !theirs.resettable:
		return -1
	case u == c.last && u.lastClient == c:
		return multiplex.BestFit
	case !u.suits(want):
		return 10
	case u.owed.open():
		return 50
	case c.last != nil:
		return 60
	}
	return multiplex.BestFit
}

// borrow gets the client a connection.
func (c *client) borrow() error {
	for {
		l, err := c.hook.pool.Borrow(c.co, c.realm.account, c)
		if isDenial(err) {
			l, err = c.borrowOpen(err)
		}
		if errors.Is(err, multiplex.ErrNoFit) && c.server != nil {
			c.hook.abandon(c.server)
		}
		if err != nil {
			return err
		}
		if c.take(l) {
			return nil
		}
		if c.server != nil && c.server.gone.Load() {
			return errServerGone
		}
	}
}

// take makes a lease the client's, or gives it back if it will not do after all.
func (c *client) take(l *lease) bool {
	u := l.Conn
	if c.server != nil && c.server.gone.Load() {
		l.Release(!u.owed.open())
		return false
	}
	if u.broken || u.nearTimeout(now()) {
		l.Release(false)
		return false
	}
	c.lease, c.up, c.server = l, u, u.realm.Load().server
	if u == c.last && u.lastClient == c {
		c.left.takeBack(u)
	} else {
		c.left.live = 0
		u.collectOwed()
	}
	c.last, u.lastClient = u, c
	u.borrower.Store(c.id)
	c.watch.held.Store(u)
	return true
}

// borrowOpen is for a client whose password has been revoked since its login.
// As its direct session would, it goes on, but only on connections that are already open.
func (c *client) borrowOpen(denial error) (*lease, error) {
	const retryEvery = 5 * time.Millisecond
	a, limit := c.realm.account, c.hook.table.WaitTimeout
	for began := now(); a.connections.Load() > 0; time.Sleep(retryEvery) {
		if l := c.hook.pool.TryBorrow(a, c); l != nil {
			return l, nil
		}
		if limit > 0 && now()-began > limit || c.co != nil && c.co.Client.PeerLeft() {
			return nil, multiplex.ErrExhausted
		}
	}
	return nil, denial
}

// release gives the connection back. It is the only way from a client to the pool.
func (c *client) release() {
	u := c.up
	c.disarm()
	u.broken = u.broken || u.awaiting
	u.statements.dropPrivate()
	if u.broken || len(u.expected) > 0 {
		_ = u.drain() // whoever waits for these answers must hear, even of a failure
	}
	if !u.broken && u.statements.closeUnused(u) {
		u.broken = u.Flush() != nil
	}
	c.left.entrust(u)
	u.idleFrom = now()
	u.Rest()
	u.borrower.Store(0)
	c.watch.held.Store(nil)
	l := c.lease
	c.lease, c.up = nil, nil
	c.showPin("")
	l.Release(!u.broken && !u.doomed)
}
