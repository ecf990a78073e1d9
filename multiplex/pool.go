package multiplex

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Why a pool lends nothing. After any error from Borrow, the call was provably never sent.
var (
	// ErrExhausted says that max_connections are in use, and none came free within wait_timeout.
	ErrExhausted = errors.New("no upstream connection came free in time (max_connections, wait_timeout)")
	// ErrNoFit says that many new connections in a row did not suit the borrower.
	ErrNoFit = errors.New("no new connection reaches the server that this client needs")
	// ErrUpstreamFull is wrapped by a Dial that the upstream turned away for having too many
	// connections. Its borrower then waits for one of those that are open.
	ErrUpstreamFull = errors.New("the upstream has too many connections")
	// ErrPoolClosed says that the service is closing.
	ErrPoolClosed = errors.New("the proxy is shutting down")
)

// Upstream is a connection that a pool can keep.
type Upstream interface {
	// Capacity is how many borrowers it serves at once: 1 for an exclusive
	// lease, more for a shared one. It runs under the pool's lock.
	Capacity() int
	// Quiet reports, without blocking, whether a connection that nobody has
	// borrowed is still fit for use. It runs under the pool's lock.
	Quiet() bool
	// Close runs on a goroutine of its own once nobody has the connection, and may say goodbye first.
	Close() error
}

// Fit rates connections for one borrower. It runs under the pool's lock, and
// only on connections with capacity to spare.
type Fit[C any] interface {
	// Rate returns from 0 to BestFit, or a negative number for a connection that must not be used.
	Rate(conn C) int
}

// BestFit is a rating that ends the search.
const BestFit = 100

// PoolOptions say how a pool opens connections.
type PoolOptions[K comparable, C Upstream] struct {
	// Dial opens a connection for key, on a goroutine of its own.
	Dial func(ctx context.Context, key K) (C, error)
	// PerKey applies pool_size and max_connections to each key, not to all together.
	PerKey bool
	// Eager dials at once, up to max_connections, where a borrower would
	// otherwise wait. pool_size is then only how many connections are kept.
	Eager bool
	// Serial, if set, names the keys whose connections serve many borrowers, and so are dialed one at a time.
	Serial func(key K) bool
}

func (o *PoolOptions[K, C]) serial(key K) bool { return o.Serial != nil && o.Serial(key) }

// Pool lends upstream connections. Those of one key are interchangeable: the
// key lists all that a borrower cannot change afterwards.
type Pool[K comparable, C Upstream] struct {
	service *Service
	options PoolOptions[K, C]
	stop    chan struct{}
	working sync.WaitGroup // dials, closes and upkeep

	mu      sync.Mutex
	closed  bool
	shelves map[K]*shelf[K, C]
	common  *budget[K, C]   // nil with PerKey
	crowded []*shelf[K, C]  // the shelves that have had waiters since the last step
	stepper *time.Timer     // armed while any shelf is crowded
	spare   []*waiter[K, C] // for reuse, so that a wait allocates nothing
}

// shelf holds the connections of one key.
type shelf[K comparable, C Upstream] struct {
	key       K
	budget    *budget[K, C]
	all       []*Lease[K, C]
	available []*Lease[K, C] // those with capacity to spare, last released last
	dialing   int
	era       int // counts Retire calls, which also condemn the dials under way
	waiters   waiters[K, C]
	crowded   bool
	standing  int   // the score of its queue: see stretch
	fullError error // why the last dial failed, if the upstream was full
}

// Lease is a pooled connection in a borrower's hands. Each successful borrow is
// matched by one Release.
type Lease[K comparable, C Upstream] struct {
	Conn C

	pool      *Pool[K, C]
	shelf     *shelf[K, C]
	born      instant
	changed   instant // when borrowers last became or ceased to be zero
	borrowers int
	listed    bool // it is in shelf.available
	retired   bool // it is lent no more, and closed when the last borrower is done
}

// NewPool returns an empty pool under the service's limits.
func NewPool[K comparable, C Upstream](service *Service, options PoolOptions[K, C]) *Pool[K, C] {
	p := &Pool[K, C]{service: service, options: options, stop: make(chan struct{}), shelves: map[K]*shelf[K, C]{}}
	if !options.PerKey {
		p.common = p.newBudget()
	}
	p.stepper = time.AfterFunc(time.Hour, p.step)
	p.stepper.Stop()
	p.working.Go(p.keepUp)
	return p
}

// Borrow returns the best connection of key by fit, and waits if there is none.
// co is nil for background work; a nil fit takes any connection. A cancel or a
// call timeout ends the wait, but a client that leaves does not.
func (p *Pool[K, C]) Borrow(co *Coroutine, key K, fit Fit[C]) (*Lease[K, C], error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, ErrPoolClosed
	}
	s := p.shelf(key)
	if lease := s.take(fit); lease != nil {
		p.mu.Unlock()
		return lease, nil
	}
	return p.wait(co, s, fit)
}

// TryBorrow is Borrow without a wait or a dial. It returns nil if no connection is free.
func (p *Pool[K, C]) TryBorrow(key K, fit Fit[C]) *Lease[K, C] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.shelves[key]; s != nil {
		return s.take(fit)
	}
	return nil
}

// HasSpare reports whether a borrower of key would get a connection, open or
// new, without queueing behind others. Calls go early only then.
func (p *Pool[K, C]) HasSpare(key K) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.shelf(key)
	return len(s.available) > 0 || s.budget.count < p.allowance(s)
}

// Release is the one gate through which a connection returns. One that is in
// any doubt is not reusable: it is lent no more, and is closed once its last borrower is done.
func (l *Lease[K, C]) Release(reusable bool) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.borrowers == 0 {
		panic("multiplex: a connection was released twice")
	}
	if l.borrowers--; l.borrowers == 0 {
		l.changed = now()
		p.service.Stats.Borrowed.Add(-1)
	}
	if !reusable || l.retired {
		l.retire()
		return
	}
	p.offer(l)
}

// Share lends a borrowed connection to others too, once its Capacity has grown.
func (l *Lease[K, C]) Share() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if !l.retired {
		l.pool.offer(l)
	}
}

// Retired reports whether the pool wants the connection back, to close it.
func (l *Lease[K, C]) Retired() bool {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	return l.retired
}

// Retire ends the lending of every connection whose key matches, and of those
// being dialed. Idle ones are closed now, and the others when they are released.
func (p *Pool[K, C]) Retire(match func(key K) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, s := range p.shelves {
		if match(key) {
			s.era++
			s.retireIf(func(*Lease[K, C]) bool { return true })
		}
	}
}

// RetireIf is Retire for single connections. match also sees borrowed ones, so
// it may read only what never changes.
func (p *Pool[K, C]) RetireIf(match func(conn C) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.shelves {
		s.retireIf(func(l *Lease[K, C]) bool { return match(l.Conn) })
	}
}

// Close fails the waiters, closes idle connections, and closes the others as they are released.
func (p *Pool[K, C]) Close() {
	p.mu.Lock()
	for _, s := range p.shelves {
		s.waiters.failAll(ErrPoolClosed)
		s.retireIf(func(*Lease[K, C]) bool { return true })
	}
	p.closed = true
	p.mu.Unlock()
	close(p.stop)
	p.working.Wait()
}

func (p *Pool[K, C]) shelf(key K) *shelf[K, C] {
	s := p.shelves[key]
	if s == nil {
		s = &shelf[K, C]{key: key, budget: p.common}
		if s.budget == nil {
			s.budget = p.newBudget()
		}
		p.shelves[key] = s
	}
	return s
}

// take lends the best available connection. Of equals it takes the last
// released, so that a surplus goes idle and can be closed.
func (s *shelf[K, C]) take(fit Fit[C]) *Lease[K, C] {
	var best *Lease[K, C]
	bestRating := -1
	for _, l := range slices.Backward(s.available) {
		if rating := l.rate(fit); rating > bestRating {
			if best, bestRating = l, rating; rating >= BestFit {
				break
			}
		}
	}
	if best != nil {
		best.lend()
	}
	return best
}

func (s *shelf[K, C]) retireIf(match func(*Lease[K, C]) bool) {
	for _, l := range slices.Backward(s.all) { // retire removes l, which moves only those behind it
		if !l.retired && match(l) {
			l.retire()
		}
	}
}

func (l *Lease[K, C]) rate(fit Fit[C]) int {
	switch {
	case l.borrowers >= l.Conn.Capacity():
		return -1
	case fit == nil:
		return BestFit
	}
	return fit.Rate(l.Conn)
}

func (l *Lease[K, C]) lend() {
	if l.borrowers++; l.borrowers == 1 {
		l.changed = now()
		l.pool.service.Stats.Borrowed.Add(1)
	}
	if l.borrowers >= l.Conn.Capacity() {
		l.unlist()
	}
}

func (l *Lease[K, C]) unlist() {
	if l.listed {
		l.listed, l.shelf.available = false, without(l.shelf.available, l)
	}
}

// retire takes the connection out of use, and closes it if nobody has it.
func (l *Lease[K, C]) retire() {
	l.retired = true
	l.unlist()
	if l.borrowers == 0 {
		l.shelf.all = without(l.shelf.all, l)
		l.pool.closeConnection(l.shelf.budget, l.Conn)
	}
}

// without removes item from list, looking from the end.
func without[T comparable](list []T, item T) []T {
	for i, other := range slices.Backward(list) {
		if other == item {
			return slices.Delete(list, i, i+1)
		}
	}
	return list
}
