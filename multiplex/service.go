package multiplex

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Why a client is refused.
var (
	ErrTooManyClients = errors.New("too many clients (max_clients)")
	ErrNotAllowed     = errors.New("this host is not in the proxy's allow list")
)

// refusalTimeout bounds the time spent on a client that is not admitted.
const refusalTimeout = time.Second

// Service is one table at work: a hook, and the pool of coroutines that run its clients.
type Service struct {
	Runtime  *Runtime
	Protocol string
	Settings *Settings
	Log      *zap.Logger
	Stats    *Stats // shared with the services of the same name before and after a reload

	retired atomic.Bool
	hook    Hook
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Open builds the service of a validated table.
func (r *Runtime) Open(protocol string, table Table) (*Service, error) {
	s := &Service{Runtime: r, Protocol: protocol, Settings: table.Common()}
	s.Stats = r.statsOf(protocol + " " + s.Name())
	s.Log = r.Log.With(zap.String("hook", protocol), zap.String("listen", s.Name()))
	s.ctx, s.cancel = context.WithCancel(context.Background())
	var err error
	if s.hook, err = table.Open(s); err != nil {
		s.cancel()
		return nil, err
	}
	return s, nil
}

// Name tells the service from others of its protocol: it is the first listener.
func (s *Service) Name() string {
	if len(s.Settings.Listen) == 0 {
		return ""
	}
	return s.Settings.Listen[0].String()
}

// Hook returns the service's hook.
func (s *Service) Hook() Hook { return s.hook }

// Context ends when the service closes.
func (s *Service) Context() context.Context { return s.ctx }

// DialContext returns the context for opening one upstream connection.
func (s *Service) DialContext() (context.Context, context.CancelFunc) {
	if s.Settings.ConnectTimeout == 0 {
		return context.WithCancel(s.ctx)
	}
	return context.WithTimeout(s.ctx, s.Settings.ConnectTimeout)
}

// Admit runs a new client as a coroutine, or refuses it. It does not block.
func (s *Service) Admit(conn net.Conn) {
	s.running.Add(1)
	go s.run(socket.NewConn(conn))
}

// Close waits for the last client to leave, and closes the hook. Nothing may be admitted any more.
func (s *Service) Close() {
	s.running.Wait()
	s.hook.Close()
	s.cancel()
}

// Go runs a hook's background work. A panic in it is logged and ends only that
// work, whose deferred calls must close what it leaves in doubt.
func (s *Service) Go(work func()) { go s.Contain(work) }

// Contain is Go for a goroutine that a library has started: it runs work there.
func (s *Service) Contain(work func()) {
	defer s.contain(nil)
	work()
}

// contain must be deferred directly.
func (s *Service) contain(co *Coroutine) {
	if cause := recover(); cause != nil {
		log := s.Log
		if co != nil {
			log = co.Log()
		}
		log.Error("panic", zap.Any("cause", cause), zap.Stack("stack"))
	}
}

func (s *Service) run(client *socket.Conn) {
	defer s.running.Done()
	defer func() { _ = client.Close() }()
	peer := client.Peer()
	if !s.Settings.Admits(peer) {
		s.refuse(client, peer, ErrNotAllowed)
		return
	}
	if s.Runtime.crowding.outOfDescriptors(client) {
		s.Runtime.Crowded()
		s.refuse(client, peer, errNoDescriptors)
		return
	}
	if clients := s.Stats.Clients.Add(1); s.Settings.MaxClients > 0 && clients > int64(s.Settings.MaxClients) {
		s.Stats.Clients.Add(-1)
		s.Runtime.Crowded()
		s.refuse(client, peer, ErrTooManyClients)
		return
	}
	defer s.Stats.Clients.Add(-1)
	s.Stats.Accepted.Add(1)

	co := newCoroutine(s, client, peer)
	defer co.finish()
	defer s.contain(co)
	s.hook.Serve(co)
}

func (s *Service) refuse(client *socket.Conn, peer socket.Peer, cause error) {
	defer s.contain(nil)
	s.Stats.Refused.Add(1)
	s.Log.Warn("client refused", zap.Stringer("client", peer), zap.Error(cause))
	_ = client.SetDeadline(time.Now().Add(refusalTimeout))
	s.hook.Refuse(client, cause)
	client.Linger(refusalTimeout)
}

// Accept hands each connection of listener to admit, until the listener is
// closed. It rides out a lack of descriptors, during which clients wait in the backlog.
func Accept(listener net.Listener, log *zap.Logger, admit func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			admit(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			log.Error("cannot accept a client", zap.Stringer("listen", listener.Addr()), zap.Error(err))
			time.Sleep(20 * time.Millisecond)
		}
	}
}
