package multiplex

import (
	"errors"
	"sync"
	"time"
)

// Limits on the replies that wait for their scripts.
const (
	// MaxAnswer is the largest reply that is fetched early.
	MaxAnswer = 4 << 20
	// maxAnswers bounds all of them together.
	maxAnswers = 64 << 20
)

// uncounted takes the counts of reads that lead a batch, since those are not early.
var uncounted Stats

// Early is a read that is sent before its script asks, and the place for its
// reply. The hook that sends it calls Append, then Finish, from any goroutine.
type Early struct {
	// Text is the call, in the form that the hook gave to [Overlap.Read]. It was
	// put together from other calls, so the hook checks it like a client's own.
	Text []byte
	// Note is the hook's own, such as the reply's row count. Set it before Finish.
	Note any

	service *Service
	stats   *Stats
	sent    instant
	ownTime time.Duration // the script's, when it was sent
	writes  uint64        // the runtime's count of untied writes, when it was sent
	done    chan struct{}

	mu       sync.Mutex
	reply    []byte
	finished instant
	lost     bool // it will never be served
}

// Leads reports whether the read is the script's own call, from [Turn.Lead].
func (e *Early) Leads() bool { return e.stats == &uncounted }

// Append adds to the reply. It returns false if the reply is too large or is no
// longer wanted. The hook then reads past the rest of it, or closes the connection.
func (e *Early) Append(p []byte) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	held := &e.service.Runtime.overlap.heldBytes
	if len(e.reply)+len(p) > MaxAnswer || held.Load()+int64(len(p)) > maxAnswers {
		e.lose()
	}
	if !e.lost {
		held.Add(int64(len(p)))
		e.reply = append(e.reply, p...)
	}
	return !e.lost
}

// Finish ends the reply. An error, or a reply that left something behind, is
// not servable: the script's own call then goes upstream. Only the first call counts.
func (e *Early) Finish(servable bool) { e.finish(true, servable) }

// Unsent is Finish for a read that the hook did not send after all.
func (e *Early) Unsent() { e.finish(false, false) }

func (e *Early) finish(sent, servable bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.finished != 0 {
		return
	}
	e.finished = now()
	if sent {
		e.stats.SentEarly.Add(1)
	}
	if !servable {
		e.lose()
	}
	if sent && e.lost {
		e.stats.Wasted.Add(1)
	}
	close(e.done)
}

// lose frees the reply. The caller holds the lock.
func (e *Early) lose() {
	e.service.Runtime.overlap.heldBytes.Add(-int64(len(e.reply)))
	e.reply, e.lost = nil, true
}

func (e *Early) waste() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.finished != 0 && !e.lost { // any other is counted by finish
		e.stats.Wasted.Add(1)
	}
	e.lose()
}

func (e *Early) isFinished() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.finished != 0
}

// take hands the finished reply over, if it is servable and no older than maxAge.
func (e *Early) take(asked instant, maxAge time.Duration) ([]byte, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lost || asked.since(e.finished) > maxAge {
		return nil, false
	}
	reply := e.reply
	e.lose()
	e.stats.Claimed.Add(1)
	e.stats.OverlappedNanos.Add(int64(min(asked, e.finished).since(e.sent)))
	return reply, true
}

// wait blocks until the reply is finished, or the client's call is killed.
func (e *Early) wait(co *Coroutine) error {
	if e.isFinished() {
		return nil
	}
	killed := make(killSignal, 1)
	co.OnInterrupt(killed)
	defer co.OnInterrupt(nil)
	select {
	case <-e.done:
		return nil
	case cause := <-killed:
		return cause
	}
}

// killSignal, a channel of capacity 1, ends a wait when its call is killed. A
// client that has merely left does not end it: its call is still delivered.
type killSignal chan error

// Interrupt implements Interrupter.
func (k killSignal) Interrupt(cause error) {
	if !errors.Is(cause, ErrClientLeft) {
		select {
		case k <- cause:
		default:
		}
	}
}
