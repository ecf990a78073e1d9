package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/singleflight"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

type lease = multiplex.Lease[*account, *upstream]

// hook serves one table.
type hook struct {
	table       *Table
	service     *multiplex.Service
	pool        *multiplex.Pool[*account, *upstream]
	closed      chan struct{}
	upstreamTLS *tls.Config       // nil for plain connections
	listenerTLS *tls.Config       // nil if clients are offered none
	listed      map[string]string // the passwords of the `users` setting

	overlap      *multiplex.Overlap // nil if it is off
	startedBytes atomic.Int64       // of replies that wait for their claims

	clients   directory
	newcomers newcomers
	servers   servers
	greeter   greeter
	flights   singleflight.Group

	accounts   cache[identity, *account]
	passwords  cache[string, []string] // by user: those that the upstream has accepted
	accepted   cache[change, acceptance]
	statements cache[statementKey, *statement]
	canned     cache[statementKey, *canned]
	tables     cache[tableKey, verdict]

	lookedOut moment // when a login last checked that an idle connection is open
	crowded   moment // when the server last had too many prepared statements
	doubted   moment // what was proved of accounts and servers before this is void
	redefined moment // what was learned of schemas before this is void
}

// Open builds the hook, without touching the network.
func (t *Table) Open(service *multiplex.Service) (multiplex.Hook, error) {
	h := &hook{table: t, service: service, closed: make(chan struct{})}
	var errs [3]error
	h.upstreamTLS, errs[0] = t.OptionalTLS(t.TLS, t.TLSServerName)
	h.listenerTLS, errs[1] = t.listenerTLS()
	h.listed, errs[2] = t.listedPasswords()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if t.Overlap {
		h.overlap = multiplex.NewOverlap(service, multiplex.InOrder)
	}
	h.pool = multiplex.NewPool(service, multiplex.PoolOptions[*account, *upstream]{Dial: h.dial})
	service.Go(h.closeIdlers)
	if slices.ContainsFunc(t.Listen, func(a socket.Address) bool { return !a.IsUnix() }) {
		go func() { _, _ = passwordKey() }() // which would hold up the first login; that reports a failure
	}
	return h, nil
}

// Refuse sends an error in place of the greeting, as a server does.
func (h *hook) Refuse(client *socket.Conn, cause error) {
	refusal := wire.Error{Code: proto.ER_CON_COUNT_ERROR, Message: "Too many connections: hookproxy: " + cause.Error()}
	if errors.Is(cause, multiplex.ErrNotAllowed) {
		refusal = wire.Error{Code: proto.ER_HOST_NOT_PRIVILEGED, Message: "hookproxy: " + cause.Error()}
	}
	l := link{Conn: client}
	l.put(refusal.Append(l.start()))
}

// Check reads the greeting of every upstream address, and shakes hands if TLS is on.
func (h *hook) Check(ctx context.Context) (string, error) {
	var found string
	var errs []error
	for _, address := range h.table.Upstream {
		u, err := h.greet(ctx, address)
		if err == nil {
			if found != "" {
				found += "; "
			}
			found += address.String() + " is " + u.greeting.Version
			err = u.within(ctx, func() error { return u.secure(ctx, &wire.Login{Capabilities: upstreamCapabilities}) })
			_ = u.Conn.Close()
		}
		errs = append(errs, describeFailure(address, err))
	}
	if h.upstreamTLS != nil && found != "" {
		found += ", over TLS"
	}
	return found, errors.Join(errs...)
}

// Close closes the upstream connections.
func (h *hook) Close() {
	close(h.closed)
	h.pool.Close()
	h.greeter.discardSpare()
}

// share runs work once for all who ask under one key at a time. It runs on a
// goroutine of its own, so that no client keeps its deep stack, and a panic only fails it.
func (h *hook) share(key string, work func() (*account, error)) <-chan singleflight.Result {
	return h.flights.DoChan(key, func() (a any, err error) {
		err = errUnexpectedReply
		done := make(chan struct{})
		h.service.Go(func() {
			defer close(done)
			a, err = work()
		})
		<-done
		return a, err
	})
}

// instant is a reading of the monotonic clock. Zero is long ago.
type instant = time.Duration

func now() instant { return multiplex.Monotonic() }

// moment is an instant that goroutines share.
type moment struct{ at atomic.Int64 }

func (m *moment) get() instant  { return instant(m.at.Load()) }
func (m *moment) set(t instant) { m.at.Store(int64(t)) }
func (m *moment) mark()         { m.set(now()) }
