package multiplex

import (
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// Up to spareDescriptors, and an eighth of all, are kept from clients, for upstreams and the operator.
	spareDescriptors = 128
	// speechless is how long a client may go without its first byte while others are turned away.
	speechless = 5 * time.Second
)

var errNoDescriptors error = noDescriptors{}

// noDescriptors is an ErrTooManyClients with another way out.
type noDescriptors struct{}

func (noDescriptors) Error() string { return "too many clients (the proxy's limit on open files)" }
func (noDescriptors) Unwrap() error { return ErrTooManyClients }

// crowding is how near the process is to having no room for clients.
type crowding struct {
	ceiling atomic.Uint64 // the first descriptor that a client may not have
	felt    atomic.Bool   // since the last sweep
}

// outOfDescriptors relies on the kernel giving out the lowest free number.
func (c *crowding) outOfDescriptors(client *socket.Conn) bool {
	return client.Descriptor() >= c.ceiling.Load()
}

// Crowded says that a client found no room. Those that have never spoken then make way.
func (r *Runtime) Crowded() { r.crowding.felt.Store(true) }

// relieve runs with each sweep.
func (r *Runtime) relieve() {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only for an unknown resource
	r.crowding.ceiling.Store(limit.Cur - min(limit.Cur/8, spareDescriptors))
	if !r.crowding.felt.Swap(false) {
		return
	}
	dropped := 0
	for _, co := range r.Coroutines() {
		if !co.Client.Heard() && now().since(co.born) > speechless {
			co.Client.HangUp()
			dropped++
		}
	}
	if dropped > 0 {
		r.Log.Warn("made room by closing clients that never spoke", zap.Int("clients", dropped))
	}
}
