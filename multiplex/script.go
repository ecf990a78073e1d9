package multiplex

import (
	"container/list"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Script is one PHP request, as the prepend reports it.
type Script struct {
	PID    int    // of the PHP worker; 0 if it is in another pid namespace
	Method string // empty on the command line
	URL    string // as reported, so its query may hold secrets
	Token  string // a secret by which the script's TCP clients name it
	Began  time.Time

	scripts *Scripts
	worker  *worker
	ended   atomic.Bool
	page    page
}

// String names the script for logs and lists, without its query.
func (s *Script) String() string {
	path, _, _ := strings.Cut(s.URL, "?")
	return strings.TrimSpace(s.Method + " " + path)
}

// Ended reports whether the request is over.
func (s *Script) Ended() bool { return s.ended.Load() }

// End marks the request as over. Further calls do nothing.
func (s *Script) End() {
	if s.ended.Swap(true) {
		return
	}
	if s.worker != nil {
		s.worker.script.CompareAndSwap(s, nil)
	}
	s.scripts.mu.Lock()
	delete(s.scripts.tokens, s.Token)
	s.scripts.mu.Unlock()
	s.scripts.drop(s.worker)
	s.page.end()
	s.scripts.observers.scriptEnded(s)
}

// worker is a PHP process. It ties the clients that came from its pid to the script that it runs now.
type worker struct {
	pid     int
	holders int       // scripts and coroutines, under the Scripts' lock
	clients list.List // of *Coroutine, under the same lock
	script  atomic.Pointer[Script]
}

// Scripts are the running PHP requests.
type Scripts struct {
	observers *observers

	mu      sync.Mutex
	workers map[int]*worker
	tokens  map[string]*Script
}

// Start registers a request of the process pid, which ends that process's previous one.
func (s *Scripts) Start(pid int, method, url string) *Script {
	script := &Script{PID: pid, Method: method, URL: url, Token: rand.Text(), Began: time.Now(), scripts: s, worker: s.hold(pid)}
	s.mu.Lock()
	if s.tokens == nil {
		s.tokens = map[string]*Script{}
	}
	s.tokens[script.Token] = script
	s.mu.Unlock()
	if script.worker != nil {
		if previous := script.worker.script.Swap(script); previous != nil {
			previous.End()
		}
		s.dismiss(script.worker, (*Coroutine).retired)
	}
	return script
}

// Running returns how many scripts have started and not ended.
func (s *Scripts) Running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tokens)
}

// RunningSince reports whether a script that began before t is still running.
func (s *Scripts) RunningSince(t time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, script := range s.tokens {
		if script.Began.Before(t) {
			return true
		}
	}
	return false
}

func (s *Scripts) byToken(token []byte) *Script {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tokens[string(token)]
}

// hold returns the worker of pid, to be given to drop later, or nil for an unknown pid.
func (s *Scripts) hold(pid int) *worker {
	if pid <= 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[pid]
	if w == nil {
		if s.workers == nil {
			s.workers = map[int]*worker{}
		}
		w = &worker{pid: pid}
		s.workers[pid] = w
	}
	w.holders++
	return w
}

func (s *Scripts) drop(w *worker) {
	if w == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.holders--; w.holders == 0 {
		delete(s.workers, w.pid)
	}
}

// join ties a new client to its process, if that is known.
func (s *Scripts) join(co *Coroutine) {
	if co.worker = s.hold(co.Peer.PID); co.worker != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		co.sibling = co.worker.clients.PushBack(co)
	}
}

func (s *Scripts) leave(co *Coroutine) {
	if co.worker != nil {
		s.mu.Lock()
		co.worker.clients.Remove(co.sibling)
		s.mu.Unlock()
		s.drop(co.worker)
	}
}
