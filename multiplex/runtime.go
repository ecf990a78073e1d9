package multiplex

import (
	"cmp"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// sweepEvery is how often running calls are checked for a timeout or a client
// that has left. One sweep spares every call a timer and a watcher of its own.
const sweepEvery = 50 * time.Millisecond

// probesPerSweep bounds the system calls that a sweep spends on asking whether clients have left.
const probesPerSweep = 256

// Runtime is what the services of one process share. It outlives reloads.
type Runtime struct {
	Log      *zap.Logger
	StateDir string
	Scripts  Scripts

	slowCall  atomic.Int64
	listeners atomic.Pointer[[]Listener]
	observers observers
	crowding  crowding
	overlap   overlapState
	stop      chan struct{}

	mu         sync.Mutex
	lastID     uint64
	coroutines []*Coroutine      // each knows its index
	stats      map[string]*Stats // by protocol and name of service
}

// NewRuntime starts a runtime. stateDir must exist.
func NewRuntime(log *zap.Logger, stateDir string) *Runtime {
	r := &Runtime{Log: log, StateDir: stateDir, stats: map[string]*Stats{}, stop: make(chan struct{})}
	r.Scripts.observers = &r.observers
	r.SetListeners(nil)
	r.relieve()
	go r.sweep()
	return r
}

// Close stops the runtime's own work. Close the services first.
func (r *Runtime) Close() { close(r.stop) }

// SetSlowCall makes calls that take longer than limit appear in the log. Zero turns that off.
func (r *Runtime) SetSlowCall(limit time.Duration) { r.slowCall.Store(int64(limit)) }

// Listener is an address on which the process listens.
type Listener struct {
	Addr  net.Addr
	Table Table // nil for the process's own sockets
}

// SetListeners records every address on which the process listens.
func (r *Runtime) SetListeners(listeners []Listener) { r.listeners.Store(&listeners) }

// Listeners returns the process's own addresses, which no client may be relayed to.
func (r *Runtime) Listeners() []Listener { return *r.listeners.Load() }

// Coroutines returns the running coroutines, oldest first.
func (r *Runtime) Coroutines() []*Coroutine {
	r.mu.Lock()
	all := slices.Clone(r.coroutines)
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b *Coroutine) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (r *Runtime) statsOf(service string) *Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stats[service] == nil {
		r.stats[service] = &Stats{}
	}
	return r.stats[service]
}

func (r *Runtime) register(co *Coroutine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	co.ID, co.index = r.lastID, len(r.coroutines)
	r.coroutines = append(r.coroutines, co)
}

func (r *Runtime) unregister(co *Coroutine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.coroutines) - 1
	moved := r.coroutines[last]
	r.coroutines[co.index], moved.index = moved, co.index
	r.coroutines[last] = nil
	r.coroutines = r.coroutines[:last]
}

func (r *Runtime) sweep() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	var slow []*Coroutine
	first := 0 // moves on, so that every call has its turn to be probed
	for {
		select {
		case <-r.stop:
			return
		case <-ticker.C:
		}
		r.relieve()
		t := now()
		r.mu.Lock()
		for _, co := range r.coroutines {
			if began := instant(co.began.Load()); began != 0 && t.since(began) >= sweepEvery {
				slow = append(slow, co)
			}
		}
		r.mu.Unlock()
		probes := probesPerSweep
		for i := range slow {
			if slow[(first+i)%len(slow)].checkCall(t, probes > 0) {
				probes--
			}
		}
		first += probesPerSweep
		clear(slow)
		slow = slow[:0]
	}
}
