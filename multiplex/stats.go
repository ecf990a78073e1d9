package multiplex

import (
	"maps"
	"sync"
	"sync/atomic"
)

// Stats are a service's counters. multiplex keeps them; a hook adds only what
// passes through neither End nor an [Overlap]: a connect that it saved, and explicit overlap.
type Stats struct {
	Clients  atomic.Int64 // now
	Accepted atomic.Int64
	Refused  atomic.Int64

	Connections atomic.Int64 // open to the upstream now
	Borrowed    atomic.Int64 // of those, in use now
	Dials       atomic.Int64
	DialErrors  atomic.Int64

	Calls     atomic.Int64
	CallNanos atomic.Int64
	Saved     atomic.Int64 // round trips that were answered locally
	Failed    atomic.Int64

	Waiting   atomic.Int64 // calls waiting for a connection now
	Waits     atomic.Int64
	WaitNanos atomic.Int64

	SentEarly       atomic.Int64
	Claimed         atomic.Int64
	Wasted          atomic.Int64
	OverlappedNanos atomic.Int64 // time that claims did not have to wait

	mu   sync.Mutex
	pins map[string]PinCount
}

// PinCount counts the pins of one reason.
type PinCount struct {
	Now   int64 `json:"now"`
	Total int64 `json:"total"`
}

// Pins returns the counts by reason.
func (s *Stats) Pins() map[string]PinCount {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.pins)
}

// movePin counts a client's change of reason, where "" is not pinned.
func (s *Stats) movePin(from, to string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins == nil {
		s.pins = map[string]PinCount{}
	}
	if count := s.pins[from]; from != "" {
		s.pins[from] = PinCount{Now: count.Now - 1, Total: count.Total}
	}
	if count := s.pins[to]; to != "" {
		s.pins[to] = PinCount{Now: count.Now + 1, Total: count.Total + 1}
	}
}
