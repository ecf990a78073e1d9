package multiplex

import (
	"slices"
	"sync"
	"time"
)

const (
	// stepEvery is how often a pool with waiters thinks about growing.
	stepEvery = 25 * time.Millisecond
	// patience is how long a call waits before the pool grows for it. A lease held as long counts as stuck.
	patience = 50 * time.Millisecond
	// saturatedPatience takes its place while the host has no core to spare. Calls
	// then wait for the CPU as much as for the upstream, and no connection helps that.
	saturatedPatience = 500 * time.Millisecond
	// flowingSteps is how many steps of long waits add one connection while leases keep returning.
	flowingSteps = 6
	// A queue scores standingGain at a step at which the host has room, loses one at any other,
	// and half at each upkeep. At standingScore it is more than a burst.
	standingGain, standingScore = 3, 24
	// mostStretch is the multiple of pool_size up to which the pool grows for such a queue.
	mostStretch = 3
	// upkeepEvery is how often idle connections are checked.
	upkeepEvery = time.Second
	// calmAfter is how long after its last growth a pool begins to shrink.
	calmAfter = 10 * time.Second
)

// budget limits the connections of one key, or of all.
type budget[K comparable, C Upstream] struct {
	count int // open, dialing or closing
	size  int // the soft limit: pool_size, and what the pool has grown by

	stepped  instant // when growth was last considered
	pressed  instant // when a call last waited past patience
	flowing  int     // steps of long waits since the last growth
	stuckFor int     // steps in a row in which most leases were stuck

	fullAt    instant // when the upstream last said that it is full
	fullCount int     // and how many connections we had then
}

func (p *Pool[K, C]) newBudget() *budget[K, C] {
	return &budget[K, C]{size: p.service.Settings.PoolSize}
}

// limit is the hard limit, lowered for a while by an upstream that is full.
func (p *Pool[K, C]) limit(b *budget[K, C]) int {
	limit := p.service.Settings.ConnectionLimit()
	if b.fullAt != 0 && now().since(b.fullAt) < fullFor {
		return min(limit, max(b.fullCount, 1))
	}
	return limit
}

// allowance is the count up to which a shelf may dial now. It need not wait for
// growth if it has no connection, or only idle ones that its waiters cannot use.
func (p *Pool[K, C]) allowance(s *shelf[K, C]) int {
	if p.options.Eager || s.dialing == 0 && (len(s.all) == 0 || len(s.available) > 0) {
		return p.limit(s.budget)
	}
	return min(s.budget.size, p.limit(s.budget))
}

func (p *Pool[K, C]) markCrowded(s *shelf[K, C]) {
	if s.crowded {
		return
	}
	if len(p.crowded) == 0 {
		p.stepper.Reset(stepEvery)
	}
	s.crowded, p.crowded = true, append(p.crowded, s)
}

// step runs while calls are waiting: it ends waits that are too long, and grows the pool for the others.
func (p *Pool[K, C]) step() {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, saturated := now(), sync.OnceValue(hostSaturated)
	for _, s := range p.crowded {
		p.expireWaiters(s, t)
		if first := s.waiters.first; first != nil && t.since(first.since) >= patience {
			p.grow(s, t, saturated)
			p.makeWay(s)
		}
		p.stretch(s, t, saturated)
		p.startDials(s)
	}
	p.crowded = slices.DeleteFunc(p.crowded, func(s *shelf[K, C]) bool {
		s.crowded = s.waiters.len > 0
		return !s.crowded
	})
	if len(p.crowded) > 0 {
		p.stepper.Reset(stepEvery)
	}
}

// grow raises the soft limit for a shelf whose calls wait too long. While leases
// keep returning, the queue is a burst or the upstream is saturated, and more
// connections help little, so it creeps. While they are stuck, in slow calls or
// with clients that wait for a second connection, it gathers speed.
func (p *Pool[K, C]) grow(s *shelf[K, C], t instant, saturated func() bool) {
	b := s.budget
	if b.stepped == t || s.dialing > 0 {
		b.pressed = t
		return
	}
	if t.since(s.waiters.first.since) < saturatedPatience && saturated() {
		return
	}
	if t.since(b.pressed) > 4*stepEvery {
		b.flowing, b.stuckFor = 0, 0
	}
	b.stepped, b.pressed = t, t
	stuck := 0
	for _, l := range s.all {
		if l.borrowers > 0 && t.since(l.changed) >= patience {
			stuck++
		}
	}
	more := 0
	if 2*stuck >= len(s.all) {
		more = 1 << min(b.stuckFor/2, 6)
		b.stuckFor++
	} else if b.flowing++; b.flowing >= flowingSteps {
		more, b.flowing, b.stuckFor = 1, 0, 0
	}
	if more > 0 {
		b.size = min(max(b.size, b.count+min(more, s.waiters.len)), p.service.Settings.ConnectionLimit())
	}
}

// stretch raises the soft limit for a queue that stands, though each wait is short.
// Unless the host is saturated meanwhile, the pool is what holds pages back.
func (p *Pool[K, C]) stretch(s *shelf[K, C], t instant, saturated func() bool) {
	if s.waiters.len == 0 || saturated() {
		s.standing = max(s.standing-1, 0)
		return
	}
	s.standing += standingGain
	if s.standing < standingScore {
		return
	}
	b, settings := s.budget, p.service.Settings
	wanted := min(b.size+min(settings.PoolSize, s.waiters.len), mostStretch*settings.PoolSize, settings.ConnectionLimit())
	b.size, b.pressed, s.standing = max(b.size, wanted), t, 0
}

// makeWay keeps a key from starving at the hard limit: the key with the most
// connections loses one when it is next released.
func (p *Pool[K, C]) makeWay(s *shelf[K, C]) {
	if p.common == nil || s.dialing > 0 || s.budget.count < p.limit(s.budget) {
		return
	}
	richest := s
	for _, other := range p.shelves {
		if len(other.all) > len(richest.all) {
			richest = other
		}
	}
	if len(s.all) > 0 && len(richest.all) <= len(s.all)+1 {
		return
	}
	var victim *Lease[K, C]
	for _, l := range richest.all {
		if !l.retired && (victim == nil || l.changed > victim.changed) {
			victim = l
		}
	}
	if victim != nil {
		victim.retire()
		// The freed place goes to the first crowded shelf that wants it.
		i := slices.Index(p.crowded, s)
		p.crowded[0], p.crowded[i] = s, p.crowded[0]
	}
}

func (p *Pool[K, C]) keepUp() {
	ticker := time.NewTicker(upkeepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
			p.upkeep()
		}
	}
}

// upkeep closes connections that are dead, old or surplus, and forgets empty shelves.
func (p *Pool[K, C]) upkeep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := now()
	budgets := map[*budget[K, C]][]*shelf[K, C]{}
	for key, s := range p.shelves {
		s.retireIf(func(l *Lease[K, C]) bool { return p.spent(l, t) })
		s.standing /= 2
		if len(s.all)+s.dialing == 0 && !s.crowded && (p.common != nil || s.budget.count == 0) {
			delete(p.shelves, key)
		}
		budgets[s.budget] = append(budgets[s.budget], s)
	}
	for b, shelves := range budgets {
		p.shrink(b, shelves, t)
	}
}

func (p *Pool[K, C]) spent(l *Lease[K, C], t instant) bool {
	settings := p.service.Settings
	if settings.MaxLifetime > 0 && t.since(l.born) > settings.MaxLifetime {
		return true
	}
	return l.borrowers == 0 && (settings.IdleTimeout > 0 && t.since(l.changed) > settings.IdleTimeout || !l.Conn.Quiet())
}

// shrink leads a calm pool back to pool_size. Leases that are held for long,
// such as a subscriber's, come on top of it, or they would make all others wait.
func (p *Pool[K, C]) shrink(b *budget[K, C], shelves []*shelf[K, C], t instant) {
	open, floor := 0, p.service.Settings.PoolSize
	for _, s := range shelves {
		open += len(s.all)
		for _, l := range s.all {
			if l.borrowers == 1 && l.Conn.Capacity() == 1 && t.since(l.changed) > upkeepEvery {
				floor++
			}
		}
	}
	if t.since(b.pressed) < calmAfter {
		b.size = max(b.size, floor)
		return
	}
	// A client returns to its last connection, which can keep a surplus in use: so one goes each time even if it is.
	inUseMayGo := !p.options.Eager
	for _, s := range shelves {
		s.retireIf(func(l *Lease[K, C]) bool {
			unused := t.since(l.changed) > calmAfter
			if open <= floor || l.borrowers > 0 || !unused && (!inUseMayGo || len(s.all) == 1) {
				return false
			}
			open--
			inUseMayGo = inUseMayGo && unused
			return true
		})
	}
	b.size = max(floor, min(b.size, open))
}
