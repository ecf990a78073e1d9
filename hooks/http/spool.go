package http

import (
	"sync"
	"sync/atomic"

	"github.com/hookproxy/hookproxy/multiplex"
)

// Past these limits a started call's reply stays with its upstream until it is claimed.
const (
	maxSpooled    = 8 << 20
	maxAllSpooled = 32 << 20
)

// allSpooled counts the bytes that started calls hold, in the whole process.
var allSpooled atomic.Int64

// spool holds a reply, as its client is to see it, between one writer and one reader.
type spool struct {
	ready   chan struct{} // closed once the reply is whole, or no more of it fits
	changed chan struct{} // tells the reader, with capacity 1

	mu      sync.Mutex
	drained sync.Cond
	data    []byte
	isReady bool
	ended   bool
	dropped bool
}

func newSpool() *spool {
	s := &spool{ready: make(chan struct{}), changed: make(chan struct{}, 1)}
	s.drained.L = &s.mu
	return s
}

func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.data) > 0 && (len(s.data) >= maxSpooled || allSpooled.Load() >= maxAllSpooled) {
		s.announce(true)
		s.drained.Wait()
	}
	if s.dropped {
		return 0, multiplex.ErrClientLeft
	}
	s.data = append(s.data, p...)
	allSpooled.Add(int64(len(p)))
	s.announce(false)
	return len(p), nil
}

// Flush only reports a drop: the reader sees each write.
func (s *spool) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped {
		return multiplex.ErrClientLeft
	}
	return nil
}

func (s *spool) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.announce(true)
}

func (s *spool) announce(ready bool) {
	if ready && !s.isReady {
		s.isReady = true
		close(s.ready)
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// take returns what has come since the last call, and whether that is all.
func (s *spool) take() (data []byte, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, s.data = s.data, nil
	allSpooled.Add(-int64(len(data)))
	s.drained.Signal()
	return data, s.ended
}

// drop frees the reply, and fails the writer from now on.
func (s *spool) drop() {
	s.mu.Lock()
	s.dropped = true
	s.mu.Unlock()
	s.take()
}
