package multiplex

import (
	"fmt"
)

// waiter is a borrower in a shelf's queue, under the pool's lock.
type waiter[K comparable, C Upstream] struct {
	fit    Fit[C]
	since  instant
	misses int // dials made while it was first, that gave it nothing

	queue      *waiters[K, C] // nil once it is answered
	prev, next *waiter[K, C]

	lease    *Lease[K, C]
	err      error
	answered chan struct{} // of capacity 1, like killed
	killed   killSignal
}

func (w *waiter[K, C]) answer(lease *Lease[K, C], err error) {
	w.queue.remove(w)
	w.lease, w.err = lease, err
	w.answered <- struct{}{}
}

// waiters is a queue that is linked through its members, so that it allocates nothing.
type waiters[K comparable, C Upstream] struct {
	first, last *waiter[K, C]
	len         int
}

func (q *waiters[K, C]) push(w *waiter[K, C]) {
	w.queue, w.prev, w.next = q, q.last, nil
	if q.last == nil {
		q.first = w
	} else {
		q.last.next = w
	}
	q.last = w
	q.len++
}

func (q *waiters[K, C]) remove(w *waiter[K, C]) {
	if w.prev == nil {
		q.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		q.last = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.queue, w.prev, w.next = nil, nil, nil
	q.len--
}

func (q *waiters[K, C]) failAll(err error) {
	for q.first != nil {
		q.first.answer(nil, err)
	}
}

// wait queues a borrower. It is called with the pool's lock, and releases it.
func (p *Pool[K, C]) wait(co *Coroutine, s *shelf[K, C], fit Fit[C]) (*Lease[K, C], error) {
	w := p.newWaiter()
	w.fit, w.since, w.misses = fit, now(), 0
	s.waiters.push(w)
	p.markCrowded(s)
	p.startDials(s)
	p.mu.Unlock()

	stats := p.service.Stats
	stats.Waiting.Add(1)
	var previous Interrupter
	if co != nil {
		previous = co.queue(w.killed)
	}
	select {
	case <-w.answered:
	case cause := <-w.killed:
		p.mu.Lock()
		if w.queue != nil {
			w.answer(nil, cause)
		}
		p.mu.Unlock()
		<-w.answered
	}
	waited := now().since(w.since)
	if co != nil {
		co.dequeue(previous, waited)
	}
	stats.Waiting.Add(-1)
	stats.Waits.Add(1)
	stats.WaitNanos.Add(int64(waited))
	return p.recycle(w)
}

func (p *Pool[K, C]) newWaiter() *waiter[K, C] {
	if last := len(p.spare) - 1; last >= 0 {
		w := p.spare[last]
		p.spare = p.spare[:last]
		return w
	}
	return &waiter[K, C]{answered: make(chan struct{}, 1), killed: make(killSignal, 1)}
}

// recycle returns a waiter's answer, and keeps the waiter for the next wait.
func (p *Pool[K, C]) recycle(w *waiter[K, C]) (*Lease[K, C], error) {
	lease, err := w.lease, w.err
	w.fit, w.lease, w.err = nil, nil, nil
	select {
	case <-w.killed:
	default:
	}
	p.mu.Lock()
	p.spare = append(p.spare, w)
	p.mu.Unlock()
	return lease, err
}

// offer gives a connection's spare capacity to the waiters that it fits, in
// their order, and lists what is left.
func (p *Pool[K, C]) offer(l *Lease[K, C]) {
	s := l.shelf
	for w := s.waiters.first; w != nil && l.borrowers < l.Conn.Capacity(); {
		next := w.next
		if l.rate(w.fit) >= 0 {
			l.lend()
			w.answer(l, nil)
		}
		w = next
	}
	if !l.listed && (l.borrowers == 0 || l.borrowers < l.Conn.Capacity()) {
		l.listed, s.available = true, append(s.available, l)
	}
}

// expireWaiters fails those who have waited past wait_timeout. One for whom a
// dial is under way is bound by connect_timeout instead.
func (p *Pool[K, C]) expireWaiters(s *shelf[K, C], t instant) {
	limit := p.service.Settings.WaitTimeout
	if limit == 0 || s.dialing > 0 && (p.options.serial(s.key) || s.waiters.len <= s.dialing) {
		return
	}
	for w := s.waiters.first; w != nil && t.since(w.since) > limit && s.waiters.len > s.dialing; w = s.waiters.first {
		err := ErrExhausted
		if s.fullError != nil {
			err = fmt.Errorf("%w: %w", err, s.fullError)
		}
		w.answer(nil, err)
	}
}
