package mysql

import (
	"context"
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	// stopGrace is how long the upstream has to end a canceled call, before its connection is closed.
	stopGrace = 1500 * time.Millisecond
	// killEvery is how often KILL is repeated, since one that overtakes its call is lost.
	killEvery = 200 * time.Millisecond
)

// interrupts is how a call on a connection is stopped from outside.
type interrupts struct {
	upstream *upstream
	client   *client

	nudged   atomic.Bool // the client has left, and a deadline in the past wakes the relay
	stopping atomic.Pointer[stopping]

	left      bool // the relay has seen the nudge
	delivered bool // the client's call has been written in full
}

// stopping is a KILL QUERY under way.
type stopping struct {
	cause    error
	byClient bool          // another client asked for it, and the server's answer stands as it is
	finished chan struct{} // closed when the call has ended
	done     chan bool     // says, when no KILL can follow, whether the connection was closed
}

// arm lets cancels, timeouts and the client's leaving reach the connection.
func (c *client) arm() {
	i := &c.up.interrupts
	i.client, i.delivered = c, false
	c.watch.writeTimeout.Store(int64(c.state.variables.writeTimeout))
	c.control.OnInterrupt(i)
}

// disarm undoes arm. After it, nothing that was meant for this call can hit another.
func (c *client) disarm() {
	u := c.up
	i := &u.interrupts
	c.control.OnInterrupt(nil)
	if i.nudged.Load() || i.left {
		i.nudged.Store(false)
		_ = u.SetReadDeadline(time.Time{})
		i.left = false
	}
	if s := i.stopping.Load(); s != nil {
		i.stopping.Store(nil)
		close(s.finished)
		if closed := <-s.done; closed {
			u.broken = true
			_ = c.SetDeadline(time.Time{})
		}
		u.doomed = true // a server may keep a KILL that found it idle for the next statement
	}
	i.client = nil
}

// interruption returns why the current call is being stopped, or nil.
func (c *client) interruption() error {
	if c.up != nil {
		if s := c.up.interrupts.stopping.Load(); s != nil {
			return s.cause
		}
	}
	return nil
}

// Interrupt implements multiplex.Interrupter.
func (i *interrupts) Interrupt(cause error) {
	u := i.upstream
	if errors.Is(cause, multiplex.ErrClientLeft) {
		_ = u.SetReadDeadline(time.Unix(1, 0))
		i.nudged.Store(true)
		return
	}
	c := i.client
	s := &stopping{cause: cause, byClient: c.killedByClient.Load(), finished: make(chan struct{}), done: make(chan bool, 1)}
	if i.stopping.CompareAndSwap(nil, s) {
		u.hook.service.Go(func() { s.run(u, c) })
	}
}

// resumes lets a wait go on after a nudge. Once the call has been delivered,
// the server sees the client's close, as it would have directly.
func (i *interrupts) resumes(err error) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) || i.client == nil {
		return false
	}
	i.left = true
	_ = i.upstream.SetReadDeadline(time.Time{})
	return !i.delivered || i.deliver() == nil
}

// deliver records that the call has been written.
func (i *interrupts) deliver() error {
	u := i.upstream
	if i.delivered = true; !i.left {
		return nil
	}
	if u.awaiting = true; i.client.hasMoreCalls() {
		return u.Flush()
	}
	u.doomed = true
	return u.CloseWrite()
}

// hasMoreCalls reports whether a client that has left sent further calls first, which may need the connection.
func (c *client) hasMoreCalls() bool {
	if c.co == nil {
		return false
	}
	c.call.detach()
	_, _ = c.TryFill()
	next := c.Buffered()
	return len(next) > wire.HeaderSize && next[wire.HeaderSize] != proto.COM_QUIT
}

func (s *stopping) run(u *upstream, c *client) {
	closed := false
	defer func() { s.done <- closed }()
	ctx, cancel := context.WithTimeout(u.hook.service.Context(), stopGrace)
	defer cancel()
	if err := s.kill(ctx, u); err != nil {
		u.hook.service.Log.Warn("cannot stop a call upstream", zap.Stringer("upstream", u.address), zap.Error(err))
	}
	select {
	case <-s.finished:
	case <-ctx.Done():
		if closed = !s.byClient; closed {
			_ = u.Conn.Close()
			_ = c.SetDeadline(time.Now().Add(goodbyeTimeout)) // it may be the client that holds the reply up
		}
	}
}

// kill sends KILL QUERY for u until its call has ended. It does so on a connection outside the pool, which may be full.
func (s *stopping) kill(ctx context.Context, u *upstream) error {
	side, err := u.sibling(ctx)
	if err != nil {
		return err
	}
	defer side.quit()
	for {
		select {
		case <-s.finished:
			return nil
		default:
		}
		side.ask("KILL QUERY "+strconv.FormatUint(uint64(u.greeting.ConnectionID), 10), answer{})
		if err := side.within(ctx, side.drain); err != nil {
			return err
		}
		select {
		case <-s.finished:
		case <-ctx.Done():
			return nil
		case <-time.After(killEvery):
		}
	}
}

// sibling opens another connection to the same server. Behind a balancer that may take several tries.
func (u *upstream) sibling(ctx context.Context) (*upstream, error) {
	const tries = 16
	for range tries {
		side, found, err := u.hook.open(ctx, u.address, u.account)
		if err != nil {
			return nil, err
		}
		if found.serverID == u.realm.Load().serverID {
			return side, nil
		}
		side.quit()
	}
	return nil, multiplex.ErrNoFit
}
