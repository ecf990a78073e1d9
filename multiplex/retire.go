package multiplex

import "time"

// A retired service has been replaced, or its process is ending. Most of its
// clients leave with their scripts. Persistent ones never would, so they are
// dismissed, but only at moments when they take a closed connection in their
// stride: between two scripts, or as they check that it is alive.

// Retire starts to dismiss the service's persistent clients.
func (s *Service) Retire() { s.retired.Store(true) }

func (co *Coroutine) retired() bool { return co.Service.retired.Load() }

// Leaving reports whether the hook should close the client's connection now.
// Ask only where the client is ready for that and connects again by itself, as
// in the check that PHP makes before it reuses a persistent connection.
func (co *Coroutine) Leaving() bool {
	// A first check may be a script's own, on a connection that it has just opened.
	return co.reconnects.Swap(true) && co.retired() && co.Script() == nil
}

// Reconnects reports whether the client has shown that it checks its connection before it reuses it.
func (co *Coroutine) Reconnects() bool { return co.reconnects.Load() }

// DismissBetweenScripts hangs up on a client whose script has ended, unless its worker has begun another.
func (co *Coroutine) DismissBetweenScripts() {
	if co.worker == nil {
		return
	}
	// Start takes this lock before its script may run.
	scripts := &co.Service.Runtime.Scripts
	scripts.mu.Lock()
	defer scripts.mu.Unlock()
	if co.worker.script.Load() == nil && co.scripted() {
		co.Client.HangUp()
	}
}

// DismissIfSilent hangs up on a client that has no script and no pin, and has made no call for this long.
func (co *Coroutine) DismissIfSilent(silence time.Duration) {
	co.mu.Lock()
	defer co.mu.Unlock()
	if co.began.Load() == 0 && co.pin == "" && now().since(max(co.born, co.call.ended)) >= silence && co.Script() == nil {
		co.Client.HangUp()
	}
}

// StartElsewhere says that the process pid is about to run a script that reports
// to a newer proxy. It hangs up on the connections that earlier scripts left.
func (s *Scripts) StartElsewhere(pid int) {
	w := s.hold(pid)
	if w == nil {
		return
	}
	defer s.drop(w)
	s.dismiss(w, func(*Coroutine) bool { return true })
	if previous := w.script.Load(); previous != nil {
		previous.End()
	}
}

// dismiss hangs up on the chosen clients of a worker that is between two scripts.
func (s *Scripts) dismiss(w *worker, chosen func(*Coroutine) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for client := w.clients.Front(); client != nil; client = client.Next() {
		if co := client.Value.(*Coroutine); chosen(co) && co.scripted() {
			co.Client.HangUp()
		}
	}
}

// scripted reports whether the client's last call came from a known script. If
// not, it may be in the hands of one that has not reported, or not in time.
func (co *Coroutine) scripted() bool {
	co.mu.Lock()
	defer co.mu.Unlock()
	return co.call.scripted
}
