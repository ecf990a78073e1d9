package multiplex

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testHook is a table and its hook in one.
type testHook struct {
	Settings
	serve func(co *Coroutine)
}

func (h *testHook) Validate() error                       { return nil }
func (h *testHook) Open(*Service) (Hook, error)           { return h, nil }
func (h *testHook) Serve(co *Coroutine)                   { h.serve(co) }
func (h *testHook) Describe(call []byte) string           { return string(call) }
func (h *testHook) Check(context.Context) (string, error) { return "", nil }
func (h *testHook) Close()                                {}
func (h *testHook) Refuse(client *socket.Conn, cause error) {
	_, _ = client.Write([]byte(cause.Error()))
}

func openService(t *testing.T, adjust func(*testHook)) *Service {
	hook := &testHook{Settings: DefaultSettings()}
	if adjust != nil {
		adjust(hook)
	}
	runtime := NewRuntime(zap.NewNop(), "")
	service, err := runtime.Open("test", hook)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { service.Close(); runtime.Close() })
	return service
}

// newClient returns a coroutine that the test drives by hand.
func newClient(t *testing.T, service *Service, pid int) *Coroutine {
	near, _ := net.Pipe()
	co := newCoroutine(service, socket.NewConn(near), socket.Peer{PID: pid})
	t.Cleanup(co.finish)
	return co
}

type testConn struct {
	upstream *testUpstream
	serial   int64
	dead     atomic.Bool
	closed   atomic.Bool
}

func (c *testConn) Capacity() int { return max(c.upstream.capacity, 1) }
func (c *testConn) Quiet() bool   { return !c.dead.Load() }
func (c *testConn) Close() error {
	c.closed.Store(true)
	c.upstream.mu.Lock()
	defer c.upstream.mu.Unlock()
	c.upstream.open--
	return nil
}

// testUpstream counts the connections that a pool opens.
type testUpstream struct {
	capacity int
	refuse   func(open int) error

	mu          sync.Mutex
	open, peak  int
	dialedSoFar int64
}

func (u *testUpstream) dial(context.Context, string) (*testConn, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.refuse != nil {
		if err := u.refuse(u.open); err != nil {
			return nil, err
		}
	}
	u.open++
	u.dialedSoFar++
	u.peak = max(u.peak, u.open)
	return &testConn{upstream: u, serial: u.dialedSoFar}, nil
}

func (u *testUpstream) counts() (open, peak int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.open, u.peak
}
