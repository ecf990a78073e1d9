package multiplex

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

const (
	// maxEarly is how many early answers one script may have outstanding.
	maxEarly = 128
	// maxAgeWindows bounds an answer's whole age, in overlap windows. It counts
	// the time in which the script was waiting for earlier calls too.
	maxAgeWindows = 10
)

// overlapState is the runtime's part of overlap.
type overlapState struct {
	model        pattern.Model
	enabled      atomic.Bool   // some table has had overlap on
	untiedWrites atomic.Uint64 // by clients that belong to no known script, and so may belong to any
	heldBytes    atomic.Int64
	pauses       atomic.Int64
}

// PauseOverlap stops learned overlap until resume is called. It is for the time in
// which another process serves the same scripts, whose writes cannot be seen here.
func (r *Runtime) PauseOverlap() (resume func()) {
	r.overlap.pauses.Add(1)
	return sync.OnceFunc(func() { r.overlap.pauses.Add(-1) })
}

// Patterns lists what overlap has learned.
func (r *Runtime) Patterns() []pattern.Pattern { return r.overlap.model.Patterns() }

// Order says how a hook runs early reads.
type Order bool

const (
	// InOrder reads run one after another, so that a script never sees time run
	// backwards. Only the first unclaimed one can be claimed.
	InOrder Order = true
	// Parallel reads run at once, and are claimed in any order.
	Parallel Order = false
)

// Overlap is a hook's way to learned overlap. A nil *Overlap is overlap switched off.
type Overlap struct {
	service *Service
	order   Order
	lane    uint64 // tells this table's calls from those of others, across reloads
}

// NewOverlap switches learned overlap on for a service.
func NewOverlap(service *Service, order Order) *Overlap {
	service.Runtime.overlap.enabled.Store(true)
	return &Overlap{service: service, order: order, lane: pattern.Hash(service.Protocol, service.Name())}
}

// Watches reports whether the client's current call belongs to a page that may
// be overlapped, and so is worth taking apart for Read.
func (o *Overlap) Watches(co *Coroutine) bool { return o != nil && co.Script().overlappable() }

// Read reports a pure read of a client in a clean state, in place of [Coroutine.Relay].
// The hook then goes through the turn:
//
//  1. If the turn is a Hit, Claim gives the reply. If not, or if Claim fails, the call goes upstream.
//  2. While that is under way, and given spare capacity, Next gives reads to send early.
//  3. Cell or Words report the reply's values, and Done ends the turn, before the client has the reply's end.
//  4. Next may give more reads, whose arguments came from that reply.
//
// A turn that is no Hit may instead call Lead, and then Claim its own call from the head of that run.
// The turn is nil where nothing is overlapped, and its methods then do nothing.
func (o *Overlap) Read(co *Coroutine, call *pattern.Call) *Turn {
	script := co.Script()
	var step *pattern.Step
	if o != nil && script.overlappable() && co.Service.Runtime.overlap.pauses.Load() == 0 {
		step = pattern.NewRead(&pattern.Call{Scope: call.Scope + o.lane, Text: call.Text, Args: call.Args})
	}
	if step == nil {
		co.Relay(Reads)
		return nil
	}
	co.mu.Lock()
	text := bytes.Clone(co.call.text)
	co.mu.Unlock()
	step.Label = func() string { return o.service.Protocol + " " + o.service.hook.Describe(text) }

	turn := &Turn{overlap: o, co: co, page: &script.page, step: step, asked: now()}
	turn.early = script.page.read(script, turn)
	return turn
}

// Effect is what a call may do upstream.
type Effect bool

const (
	// Reads is for a call that provably changes nothing.
	Reads Effect = false
	// Writes is for any other, such as a tunnel's.
	Writes Effect = true
)

// Relay must be called, between Begin and End, before any call goes upstream
// other than through [Overlap.Read], even by a hook whose overlap is off. Only
// prepares and closes are exempt. It drops the early answers that the call could outdate.
func (co *Coroutine) Relay(effect Effect) {
	state := &co.Service.Runtime.overlap
	if !state.enabled.Load() {
		return
	}
	script := co.Script()
	co.mu.Lock()
	firstWrite := effect == Writes && !co.writing
	if firstWrite {
		co.writing, co.writingFor = true, script
	}
	co.mu.Unlock()
	switch {
	case script.overlappable():
		script.page.barrier(script, firstWrite)
	case script == nil && effect == Writes:
		state.untiedWrites.Add(1)
	}
}

// endWrite notes that a write is over. The caller holds the coroutine's lock.
func (co *Coroutine) endWrite() {
	switch script := co.writingFor; {
	case !co.writing:
	case script == nil:
		co.Service.Runtime.overlap.untiedWrites.Add(1)
	case script.overlappable():
		script.page.writing.Add(-1)
	}
	co.writing, co.writingFor = false, nil
}

// Turn is one read of a page that is being learned. It belongs to one goroutine at a time.
type Turn struct {
	overlap *Overlap
	co      *Coroutine
	page    *page
	step    *pattern.Step
	asked   instant
	early   *Early // until it is claimed
}

func (t *Turn) window() time.Duration { return t.overlap.service.Settings.OverlapWindow }

// Hit reports whether the read was sent early.
func (t *Turn) Hit() bool { return t != nil && t.early != nil }

// Claim waits for the early reply, and returns it with the hook's Note. If there
// is none to serve, reply is nil and the call goes upstream. An error says that the call was killed.
func (t *Turn) Claim() (reply []byte, note any, err error) {
	if !t.Hit() {
		return nil, nil, nil
	}
	early := t.early
	t.early = nil
	if err = early.wait(t.co); err == nil {
		if reply, ok := early.take(t.asked, maxAgeWindows*t.window()); ok {
			t.co.SentAhead(early.sent.time())
			return reply, early.Note, nil
		}
	}
	early.waste()
	t.page.drop()
	return nil, nil, err
}

// Next returns the reads to send now, each of which the hook must Finish or mark Unsent. InOrder
// reads run in this order, and behind the turn's own call if that is still upstream.
func (t *Turn) Next() []*Early {
	if t == nil {
		return nil
	}
	return t.page.predict(t)
}

// Lead is Next for a turn that is no Hit, with the turn's own read put first, to
// be fetched like the others and then claimed. It returns none if no read would follow.
func (t *Turn) Lead() []*Early {
	next := t.Next()
	if len(next) == 0 {
		return nil
	}
	t.early = &Early{Text: t.step.Text, service: t.co.Service, stats: &uncounted, done: make(chan struct{})}
	return append([]*Early{t.early}, next...)
}

// Cell reports a value of the reply, as text. It returns false once no more are wanted.
func (t *Turn) Cell(row, column int, value []byte) bool {
	return t != nil && t.step.AddCell(row, uint32(column), value)
}

// Words reports a reply that has no columns, such as a JSON body or a cached value.
func (t *Turn) Words(reply []byte) {
	if t != nil {
		t.step.AddWords(reply)
	}
}

// Done ends the turn. A reply that could not have been served early, such as an
// error or one above MaxAnswer, is not servable, and its call is not predicted.
func (t *Turn) Done(servable bool) {
	if t == nil {
		return
	}
	if t.early != nil {
		t.early.waste()
		t.early = nil
	}
	t.page.done(t.step, servable)
}
