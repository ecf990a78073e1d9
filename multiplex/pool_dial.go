package multiplex

import (
	"context"
	"errors"
	"time"
)

const (
	// maxMisses is how many dials in a row may give the first waiter nothing that it can use.
	maxMisses = 48
	// reclaimAfter is how long a connection must be idle before another key takes its place under pool_size.
	reclaimAfter = time.Second
	// fullFor is how long the pool believes an upstream that says it is full.
	fullFor = time.Second
)

// errDialPanicked stands for a dial that did not return. The panic itself is in the log.
var errDialPanicked = errors.New("the upstream's answer could not be read")

// Fresh opens a new connection for key with dial, on the caller's goroutine, and
// lends it: for a login that must be proved. It counts against the limits like
// any other, and takes the place of an idle one where the pool is at its size.
// With max_connections all in use, it returns ErrExhausted at once.
func (p *Pool[K, C]) Fresh(key K, dial func(ctx context.Context) (C, error)) (*Lease[K, C], error) {
	p.mu.Lock()
	s := p.shelf(key)
	var replaced *Lease[K, C]
	if s.budget.count >= p.service.Settings.ConnectionLimit() {
		if replaced = p.longestIdle(s.budget, 0); replaced == nil {
			p.mu.Unlock()
			return nil, ErrExhausted
		}
	}
	return p.fresh(s, replaced, dial)
}

// Replace is [Pool.Fresh] in the place of an exclusive lease, which it ends. That
// connection is closed first, so the upstream never sees one more than before.
func (l *Lease[K, C]) Replace(dial func(ctx context.Context) (C, error)) (*Lease[K, C], error) {
	p := l.pool
	p.mu.Lock()
	l.borrowers = 0
	p.service.Stats.Borrowed.Add(-1)
	return p.fresh(l.shelf, l, dial)
}

// fresh is called with the pool's lock, and releases it.
func (p *Pool[K, C]) fresh(s *shelf[K, C], replaced *Lease[K, C], dial func(ctx context.Context) (C, error)) (*Lease[K, C], error) {
	era := s.reserve(replaced)
	p.mu.Unlock()

	conn, err := p.dial(replaced, dial)
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.serveCrowded()
	s.dialing--
	if err != nil {
		s.budget.count--
		return nil, err
	}
	if s.budget.count > s.budget.size && !p.options.Eager {
		if surplus := p.longestIdle(s.budget, 0); surplus != nil && (surplus.shelf == s || len(surplus.shelf.all) > 1) {
			surplus.retire()
		}
	}
	l := p.add(s, conn)
	l.lend()
	if l.retired = p.closed || era != s.era; !l.retired {
		p.offer(l)
	}
	return l, nil
}

// startDials opens connections for a shelf's waiters, as far as its budget goes.
func (p *Pool[K, C]) startDials(s *shelf[K, C]) {
	for s.dialing < s.waiters.len && (s.dialing == 0 || !p.options.serial(s.key)) {
		var replaced *Lease[K, C]
		if s.budget.count >= p.allowance(s) {
			minIdle := reclaimAfter
			if s.budget.count >= p.limit(s.budget) {
				minIdle = 0
			}
			if replaced = p.longestIdle(s.budget, minIdle); replaced == nil {
				return
			}
		}
		era := s.reserve(replaced)
		p.spawn(func() {
			conn, err := p.dial(replaced, func(ctx context.Context) (C, error) { return p.options.Dial(ctx, s.key) })
			p.dialed(s, era, conn, err)
		})
	}
}

// reserve counts a dial against the budget, in a new place or in that of an idle connection.
func (s *shelf[K, C]) reserve(replaced *Lease[K, C]) (era int) {
	s.dialing++
	if replaced == nil {
		s.budget.count++
	} else {
		replaced.retired = true
		replaced.unlist()
		replaced.shelf.all = without(replaced.shelf.all, replaced)
	}
	return s.era
}

// dial opens a connection, after closing the one that it replaces, so that the hard limit holds.
func (p *Pool[K, C]) dial(replaced *Lease[K, C], dial func(context.Context) (C, error)) (conn C, err error) {
	if replaced != nil {
		p.closeNow(replaced.Conn)
	}
	stats := p.service.Stats
	stats.Dials.Add(1)
	defer func() {
		if err == nil {
			stats.Connections.Add(1)
		} else {
			stats.DialErrors.Add(1)
		}
	}()
	err = errDialPanicked
	defer p.service.contain(nil)
	ctx, cancel := p.service.DialContext()
	defer cancel()
	return dial(ctx)
}

func (p *Pool[K, C]) dialed(s *shelf[K, C], era int, conn C, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.serveCrowded()
	s.dialing--
	if err != nil {
		s.budget.count--
		p.dialFailed(s, err)
		return
	}
	s.fullError = nil
	l := p.add(s, conn)
	if p.closed || era != s.era {
		l.retire()
		return
	}
	first := s.waiters.first
	p.offer(l)
	if first != nil && first == s.waiters.first {
		if first.misses++; first.misses >= maxMisses {
			first.answer(nil, ErrNoFit)
		}
	}
}

// dialFailed fails the waiters promptly, as a direct connection would, unless
// the upstream is only full and one of our own connections can serve them.
func (p *Pool[K, C]) dialFailed(s *shelf[K, C], err error) {
	first, b := s.waiters.first, s.budget
	if first == nil {
		return
	}
	if errors.Is(err, ErrUpstreamFull) {
		s.fullError, b.fullAt, b.fullCount = err, now(), b.count
		if first.misses++; len(s.all)+s.dialing > 0 || b.count > 0 && first.misses < 3 {
			return
		}
		b.fullAt = 0
	}
	// Those for whom other dials are under way get their own answer.
	for s.waiters.len > s.dialing {
		s.waiters.first.answer(nil, err)
	}
}

func (p *Pool[K, C]) add(s *shelf[K, C], conn C) *Lease[K, C] {
	t := now()
	l := &Lease[K, C]{Conn: conn, pool: p, shelf: s, born: t, changed: t}
	s.all = append(s.all, l)
	return l
}

// closeConnection closes conn in the background, and only then frees its place.
func (p *Pool[K, C]) closeConnection(b *budget[K, C], conn C) {
	p.spawn(func() {
		p.closeNow(conn)
		p.mu.Lock()
		defer p.mu.Unlock()
		b.count--
		p.serveCrowded()
	})
}

func (p *Pool[K, C]) closeNow(conn C) {
	defer p.service.Stats.Connections.Add(-1)
	defer p.service.contain(nil)
	_ = conn.Close()
}

func (p *Pool[K, C]) serveCrowded() {
	for _, s := range p.crowded {
		p.startDials(s)
	}
}

// longestIdle returns the budget's connection that has been idle longest, if for at least minIdle.
func (p *Pool[K, C]) longestIdle(b *budget[K, C], minIdle time.Duration) *Lease[K, C] {
	if p.service.Stats.Borrowed.Load() >= p.service.Stats.Connections.Load() {
		return nil // the usual case under load, which must not cost a search
	}
	var found *Lease[K, C]
	for _, s := range p.shelves {
		if s.budget != b {
			continue
		}
		for _, l := range s.available {
			if l.borrowers == 0 && (found == nil || l.changed < found.changed) {
				found = l
			}
		}
	}
	if found == nil || now().since(found.changed) < minIdle {
		return nil
	}
	return found
}

// spawn runs work in the background. Close waits for all but what starts after it, since a WaitGroup must not grow under its waiter.
func (p *Pool[K, C]) spawn(work func()) {
	if p.closed {
		go work()
	} else {
		p.working.Go(work)
	}
}
