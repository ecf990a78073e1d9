package multiplex

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

// unclaimedFor is when the answers of a script that has fallen silent are freed.
const unclaimedFor = 30 * time.Second

// page is a script's part of overlap: its calls so far, and its early answers.
// No other script can reach them.
type page struct {
	writing atomic.Int32 // writes under way, during which nothing is sent early

	mu      sync.Mutex
	service *Service       // of the last read; nil until there is one
	trace   *pattern.Trace // nil until the first call, and after the end
	ended   bool
	early   []*Early      // one for each of trace.Predicted()
	reading int           // turns under way
	replied instant       // when the last of them ended
	ownTime time.Duration // spent between a reply and the next read, in all
	expiry  *time.Timer
}

// overlappable reports whether s is a page whose calls may go early.
func (s *Script) overlappable() bool {
	return s != nil && (s.Method == http.MethodGet || s.Method == http.MethodHead)
}

// open reports whether the page takes calls. The caller holds the lock.
func (p *page) open(script *Script) bool {
	if p.trace == nil && !p.ended {
		p.trace = pattern.NewTrace(script.URL)
	}
	return !p.ended
}

// barrier records a call that cannot go early.
func (p *page) barrier(script *Script, startsWrite bool) {
	if startsWrite {
		p.writing.Add(1)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open(script) {
		p.dropLocked()
		p.trace.Add(pattern.NewBarrier(), nil)
		p.replied = 0
	}
}

// read records a turn's read, and returns its early answer if it has one. If not, all others are dropped.
func (p *page) read(script *Script, turn *Turn) *Early {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.open(script) {
		return nil
	}
	p.service = turn.co.Service
	if p.reading++; p.reading == 1 && p.replied != 0 {
		turn.step.Pause = max(turn.asked.since(p.replied), 0)
		p.ownTime += turn.step.Pause
	}
	predicted := p.trace.Predicted()
	i := slices.IndexFunc(predicted, turn.step.Same)
	if i < 0 || !p.mayServe(i, turn) {
		p.dropLocked()
		p.trace.Add(turn.step, nil)
		return nil
	}
	early := p.early[i]
	p.early = slices.Delete(p.early, i, i+1)
	p.trace.Add(turn.step, predicted[i])
	return early
}

// mayServe decides whether the early answer at index i, whose call matches byte for byte, is still good.
func (p *page) mayServe(i int, turn *Turn) bool {
	early := p.early[i]
	return (i == 0 || turn.overlap.order == Parallel) &&
		early.service == turn.co.Service &&
		p.ownTime-early.ownTime <= turn.window() &&
		early.writes == turn.co.Service.Runtime.overlap.untiedWrites.Load()
}

// maySend decides whether more reads may go early now.
func (p *page) maySend(turn *Turn) bool {
	if p.ended || p.writing.Load() > 0 {
		return false
	}
	if turn.overlap.order == Parallel {
		return true
	}
	// New reads must run after all earlier ones, which may be on another connection.
	return p.reading <= 1 && (turn.early == nil || turn.early.isFinished()) &&
		(len(p.early) == 0 || p.early[len(p.early)-1].isFinished())
}

func (p *page) predict(turn *Turn) []*Early {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.maySend(turn) {
		return nil
	}
	service := turn.co.Service
	// Looking only half a window ahead leaves room for a slow run.
	steps := service.Runtime.overlap.model.Predict(p.trace, turn.step.Scope, turn.window()/2, maxEarly)
	if len(steps) == 0 {
		return nil
	}
	next := make([]*Early, len(steps))
	t, writes := now(), service.Runtime.overlap.untiedWrites.Load()
	for i, step := range steps {
		next[i] = &Early{Text: step.Text, service: service, stats: service.Stats, sent: t, ownTime: p.ownTime, writes: writes, done: make(chan struct{})}
	}
	p.early = append(p.early, next...)
	if p.expiry == nil {
		p.expiry = time.AfterFunc(unclaimedFor, p.drop)
	} else {
		p.expiry.Reset(unclaimedFor)
	}
	return next
}

func (p *page) done(step *pattern.Step, servable bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return
	}
	p.reading--
	p.replied = now()
	if !servable {
		p.dropLocked()
	}
	p.trace.Finish(step, servable)
}

func (p *page) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropLocked()
}

func (p *page) dropLocked() {
	if len(p.early) == 0 {
		return
	}
	for _, early := range p.early {
		early.waste()
	}
	p.early = nil
	p.trace.Forget()
}

// end drops what is unclaimed, and learns from the page.
func (p *page) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropLocked()
	if p.expiry != nil {
		p.expiry.Stop()
	}
	// A page that ends in the middle of a read was cut off, and teaches nothing.
	trace := p.trace
	if p.trace, p.ended = nil, true; p.service != nil && p.reading == 0 {
		defer p.service.contain(nil)
		p.service.Runtime.overlap.model.Learn(trace)
	}
}
