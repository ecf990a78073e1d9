package multiplex

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// CallRecord is a finished call. It is shared between observers, who must not change it.
type CallRecord struct {
	Service     *Service
	Coroutine   uint64
	Script      *Script // nil if the client was tied to none
	Began       time.Time
	Took        time.Duration
	Waited      time.Duration // for a connection
	Ahead       time.Duration // how long before Began it was sent, if it was sent early
	Outcome     Outcome
	Pin         string
	Fingerprint uint64 // equal for calls of the same full text; 0 if nobody was observing at its start
	Text        []byte // the start of the raw text, literals included
}

// Describe renders the call without literals, passwords or tokens.
func (r *CallRecord) Describe() string { return r.Service.hook.Describe(r.Text) }

// Observer is told of calls and scripts as they end, on their own goroutines. It must not block.
type Observer interface {
	CallEnded(call *CallRecord)
	ScriptEnded(script *Script)
}

// Observe tells observer of everything from now on, until stop is called. Calls
// are recorded only while somebody observes.
func (r *Runtime) Observe(observer Observer) (stop func()) {
	entry := &observer
	r.observers.change(func(list []*Observer) []*Observer { return append(list, entry) })
	return func() {
		r.observers.change(func(list []*Observer) []*Observer {
			return slices.DeleteFunc(list, func(other *Observer) bool { return other == entry })
		})
	}
}

// observers is a list that is copied on change, so that calls read it without a lock.
type observers struct {
	mu   sync.Mutex
	list atomic.Pointer[[]*Observer]
}

func (o *observers) all() []*Observer {
	if list := o.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (o *observers) any() bool { return len(o.all()) > 0 }

func (o *observers) change(edit func([]*Observer) []*Observer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	list := edit(slices.Clone(o.all()))
	o.list.Store(&list)
}

func (o *observers) callEnded(record *CallRecord) {
	for _, observer := range o.all() {
		(*observer).CallEnded(record)
	}
}

func (o *observers) scriptEnded(script *Script) {
	for _, observer := range o.all() {
		(*observer).ScriptEnded(script)
	}
}
