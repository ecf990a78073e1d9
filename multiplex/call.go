package multiplex

import (
	"cmp"
	"errors"
	"hash/maphash"
	"time"

	"go.uber.org/zap"
)

// Why a call is interrupted.
var (
	ErrCanceled    = errors.New("the call was canceled by the proxy's operator")
	ErrCallTimeout = errors.New("the call took longer than call_timeout")
	// ErrClientLeft does not kill the call. The hook lets the upstream see what
	// it would see directly: a close, or its reply read and dropped.
	ErrClientLeft = errors.New("the client has left")
)

// keptText is how much of a call's text is kept for the operator's eyes.
const keptText = 512

var fingerprintSeed = maphash.MakeSeed()

// Outcome says how a call was answered.
type Outcome string

// The outcomes of a call.
const (
	Relayed    Outcome = "upstream"
	Local      Outcome = "local"      // without a round trip
	Overlapped Outcome = "overlapped" // by a call that was sent early
	Failed     Outcome = "failed"     // the upstream's answer could not be had
)

// Interrupter stops a call in progress.
type Interrupter interface {
	// Interrupt is called from another goroutine, at most once with
	// ErrClientLeft and once with another cause, and never after End or the next
	// OnInterrupt has returned. It must not block, or call the coroutine.
	Interrupt(cause error)
}

// call is a coroutine's current or last call, under the coroutine's lock.
type call struct {
	text        []byte
	fingerprint uint64
	script      *Script
	scripted    bool // it had a script; unlike script, this outlasts the call
	ended       instant
	queued      bool          // waiting for a connection
	waited      time.Duration // for connections, in all
	ahead       time.Duration // see SentAhead
	interrupter Interrupter
	killed      error // ErrCanceled or ErrCallTimeout
	clientLeft  bool
	overAt      instant // when it may have ended; see MayBeOver
}

// Begin starts a call, or a batch of pipelined calls. text is whatever the
// hook's Describe can render, and is copied. It must hold no password.
func (co *Coroutine) Begin(text []byte) {
	next := call{script: co.Script()}
	next.scripted = next.script != nil
	if co.Service.Runtime.observers.any() {
		next.fingerprint = maphash.Bytes(fingerprintSeed, text)
	}
	co.mu.Lock()
	next.text = append(co.call.text[:0], text[:min(len(text), keptText)]...)
	co.call = next
	co.began.Store(int64(now()))
	co.mu.Unlock()
}

// OnInterrupt names what can stop the current call from now on, or with nil
// that nothing can. Clear it before releasing the connection that it would
// stop. An interrupt that has already come is passed on at once.
func (co *Coroutine) OnInterrupt(interrupter Interrupter) {
	co.mu.Lock()
	defer co.mu.Unlock()
	co.call.interrupter = interrupter
	if interrupter == nil || co.began.Load() == 0 {
		return
	}
	if co.call.killed != nil {
		interrupter.Interrupt(co.call.killed)
	} else if co.call.clientLeft {
		interrupter.Interrupt(ErrClientLeft)
	}
}

// SentAhead notes, for traces, that the current call is answered by one that was sent at this earlier time.
func (co *Coroutine) SentAhead(sent time.Time) {
	co.mu.Lock()
	defer co.mu.Unlock()
	co.call.ahead = max(0, instant(co.began.Load()).time().Sub(sent))
}

// MayBeOver is for a hook that cannot see where a call ends. While it holds, the call is still listed
// and can be canceled, but is neither timed out nor logged as slow, and End counts it only up to now.
func (co *Coroutine) MayBeOver(may bool) {
	co.mu.Lock()
	defer co.mu.Unlock()
	if co.call.overAt = 0; may {
		co.call.overAt = now()
	}
}

// End finishes the current call, if there is one.
func (co *Coroutine) End(outcome Outcome) {
	runtime := co.Service.Runtime
	co.mu.Lock()
	began := instant(co.began.Swap(0))
	if began == 0 {
		co.mu.Unlock()
		return
	}
	co.call.ended, co.call.interrupter = cmp.Or(co.call.overAt, now()), nil
	took := co.call.ended.since(began)
	limit := time.Duration(runtime.slowCall.Load())
	slow := limit > 0 && took > limit && co.call.overAt == 0
	var record *CallRecord
	if slow || runtime.observers.any() {
		record = co.record(began, outcome)
	}
	co.call.script = nil
	co.endWrite()
	co.mu.Unlock()

	co.Service.Stats.count(outcome, took)
	if record != nil {
		co.report(record, slow)
	}
}

func (s *Stats) count(outcome Outcome, took time.Duration) {
	s.Calls.Add(1)
	s.CallNanos.Add(int64(took))
	switch outcome {
	case Local:
		s.Saved.Add(1)
	case Failed:
		s.Failed.Add(1)
	}
}

func (co *Coroutine) record(began instant, outcome Outcome) *CallRecord {
	return &CallRecord{
		Service: co.Service, Coroutine: co.ID, Script: co.call.script,
		Began: began.time(), Took: co.call.ended.since(began), Waited: co.call.waited, Ahead: co.call.ahead,
		Outcome: outcome, Pin: co.pin, Fingerprint: co.call.fingerprint,
		Text: append([]byte(nil), co.call.text...),
	}
}

func (co *Coroutine) report(record *CallRecord, slow bool) {
	if slow {
		co.Log().Warn("slow call", zap.String("call", record.Describe()),
			zap.Duration("took", record.Took), zap.Duration("waited_for_connection", record.Waited))
	}
	co.Service.Runtime.observers.callEnded(record)
}

// Cancel stops the current call, upstream too, and reports whether there was one.
func (co *Coroutine) Cancel() bool {
	co.mu.Lock()
	defer co.mu.Unlock()
	if co.began.Load() == 0 {
		return false
	}
	co.call.kill(ErrCanceled)
	return true
}

func (c *call) kill(cause error) {
	if c.killed == nil {
		c.killed = cause
		c.interrupt(cause)
	}
}

func (c *call) interrupt(cause error) {
	if c.interrupter != nil {
		c.interrupter.Interrupt(cause)
	}
}

// checkCall looks at a call that has been running for a while, and reports whether it probed the client.
func (co *Coroutine) checkCall(t instant, mayProbe bool) (probed bool) {
	defer co.Service.contain(co)
	co.mu.Lock()
	defer co.mu.Unlock()
	began := instant(co.began.Load())
	if began == 0 {
		return false
	}
	if limit := co.Service.Settings.CallTimeout; limit > 0 && t.since(began) > limit && co.call.overAt == 0 {
		co.call.kill(ErrCallTimeout)
	}
	// A queued call is delivered either way.
	if probed = mayProbe && !co.call.queued && !co.call.clientLeft; probed && co.Client.PeerLeft() {
		co.call.clientLeft = true
		co.call.interrupt(ErrClientLeft)
	}
	return probed
}

// queue marks the coroutine as waiting for a connection, until the returned
// value is given to dequeue. wake stands in for the hook's interrupter meanwhile.
func (co *Coroutine) queue(wake Interrupter) (previous Interrupter) {
	co.mu.Lock()
	previous, co.call.queued = co.call.interrupter, true
	co.mu.Unlock()
	co.OnInterrupt(wake)
	return previous
}

func (co *Coroutine) dequeue(previous Interrupter, waited time.Duration) {
	co.mu.Lock()
	co.call.queued = false
	co.call.waited += waited
	co.mu.Unlock()
	co.OnInterrupt(previous)
}
