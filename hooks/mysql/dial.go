package mysql

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

var errReadOnly = errors.New("the server is read-only")

// dial opens a connection for the pool. Every dial is also a proof of the account.
func (h *hook) dial(ctx context.Context, a *account) (*upstream, error) {
	began := now()
	u, found, err := h.connect(ctx, a)
	if err != nil {
		a.failed(err)
		return nil, err
	}
	h.greeter.hear(u.greeting)
	a.connections.Add(1)
	a.adopt(u, found, began)
	u.realm.Load().server.connections.Store(u.greeting.ConnectionID, u)
	return u, nil
}

// connect logs in at the current address, or at another if that one alone is writable.
func (h *hook) connect(ctx context.Context, a *account) (*upstream, *findings, error) {
	var readOnly *upstream
	var readOnlyFindings *findings
	var firstErr error
	current := true
	for attempt, address := range h.addresses(ctx) {
		u, found, err := h.open(attempt, address, a)
		switch {
		case err == nil && found.writable:
			if readOnly != nil {
				readOnly.quit()
			}
			return u, found, nil
		case err == nil && current:
			readOnly, readOnlyFindings = u, found
		case err == nil:
			u.quit()
			_ = h.failedToReach(address, errReadOnly)
		case current && isRefusal(err) && refusalIn(err).Code != proto.ER_SERVER_SHUTDOWN:
			// The server is there, and a wrong password or a full house is no reason to leave it.
			return nil, nil, markFull(err)
		default:
			if err = h.failedToReach(address, err); current {
				firstErr = err
			}
		}
		current = false
	}
	return readOnly, readOnlyFindings, firstErr
}

// addresses yields the upstream's addresses from the current one on, each with its share of the time that ctx has left.
func (h *hook) addresses(ctx context.Context) iter.Seq2[context.Context, socket.Address] {
	return func(yield func(context.Context, socket.Address) bool) {
		all := h.table.Upstream
		first := h.servers.currentIn(all)
		for i := range all {
			attempt, cancel := ctx, context.CancelFunc(func() {})
			if deadline, bounded := ctx.Deadline(); bounded {
				attempt, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(all)-i))
			}
			more := yield(attempt, all[(first+i)%len(all)])
			cancel()
			if !more {
				return
			}
		}
	}
}

// open logs in at one address, and looks around.
func (h *hook) open(ctx context.Context, address socket.Address, a *account) (*upstream, *findings, error) {
	u, err := h.enter(ctx, address, &a.identity)
	if err != nil {
		return nil, nil, err
	}
	u.account = a
	u.state.multiStatements = a.capabilities&proto.CLIENT_MULTI_STATEMENTS != 0
	found, err := u.inspect(ctx)
	if err != nil {
		_ = u.Conn.Close()
		return nil, nil, err
	}
	return u, found, nil
}

// enter logs in at one address.
func (h *hook) enter(ctx context.Context, address socket.Address, id *identity) (u *upstream, err error) {
	if u = h.greeter.takeSpare(address); u == nil {
		if u, err = h.greet(ctx, address); err != nil {
			return nil, err
		}
	}
	if err = u.within(ctx, func() error { return u.logIn(ctx, id) }); err != nil {
		_ = u.Conn.Close()
		return nil, err
	}
	h.greeter.wasted.Store(false)
	return u, nil
}

// quit closes a connection that owes nothing to anyone.
func (u *upstream) quit() {
	u.put(u.command(proto.COM_QUIT))
	_ = u.Flush()
	_ = u.Conn.Close()
}

func markFull(err error) error {
	switch refusalIn(err).Code {
	case proto.ER_CON_COUNT_ERROR, proto.ER_TOO_MANY_USER_CONNECTIONS, proto.ER_USER_LIMIT_REACHED:
		return fmt.Errorf("%w: %w", multiplex.ErrUpstreamFull, err)
	}
	return err
}

func (h *hook) failedToReach(address socket.Address, err error) error {
	h.service.Log.Warn("cannot reach the upstream", zap.Stringer("upstream", address), zap.Error(err))
	return describeFailure(address, err)
}

func describeFailure(address socket.Address, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("upstream %s: %w", address, err)
}
