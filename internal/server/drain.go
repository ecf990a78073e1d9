package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	drainPoll = 25 * time.Millisecond
	// reconnectSilence is how long a client that checks its connection before reuse
	// must be silent to be taken for one that is between scripts, where no prepend tells.
	reconnectSilence = 30 * time.Second
	// lateSilence is the same for any client that came after the order to stop.
	lateSilence = 2 * time.Second
	// closeTimeout bounds the wait for upstreams, once the clients have been cut off.
	closeTimeout = 2 * time.Second
)

// retire lets the clients of a replaced service finish, in the background. The caller holds s.mu.
func (s *server) retire(service *multiplex.Service) {
	service.Retire()
	since, limit := time.Now(), s.config.RetireTimeout
	s.retiring.Go(func() {
		ctx := s.overdue
		if limit > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, limit)
			defer cancel()
		}
		// Running scripts may still connect to an address that the new config has dropped.
		await(ctx, func() bool {
			s.dismissIdle(service)
			return !s.listensFor(service) || !s.runtime.Scripts.RunningSince(since)
		})
		s.close(ctx, service, func() { s.dismissIdle(service) })
	})
}

// drain is the work of a stop. The listeners stay open until all that was running
// has finished, since a new connection may come from a script that has only reached its middle.
func (s *server) drain() {
	s.mu.Lock()
	tables := s.tables
	s.mu.Unlock()
	for _, t := range tables {
		t.service.Retire()
	}
	since, elders := time.Now(), s.runtime.Coroutines()
	await(s.overdue, func() bool {
		elders = slices.DeleteFunc(elders, func(co *multiplex.Coroutine) bool { return co.Context().Err() != nil })
		for _, co := range elders {
			co.DismissBetweenScripts()
			co.DismissIfSilent(reconnectSilence)
		}
		return len(elders) == 0 && !s.runtime.Scripts.RunningSince(since)
	})

	var closing sync.WaitGroup
	for _, t := range tables {
		closing.Go(func() {
			s.close(s.overdue, t.service, func() {
				for _, co := range s.clientsOf(t.service) {
					co.DismissBetweenScripts()
					co.DismissIfSilent(lateSilence)
				}
			})
		})
	}
	closing.Wait()
}

// close ends a service when its clients have left, or cuts them off when ctx ends. Meanwhile it keeps calling dismiss.
func (s *server) close(ctx context.Context, service *multiplex.Service, dismiss func()) {
	s.closeListenersOf(service)
	closed, done := context.WithCancel(context.Background())
	go func() {
		service.Close()
		done()
	}()
	if await(ctx, func() bool { dismiss(); return closed.Err() != nil }) {
		return
	}
	if clients := len(s.clientsOf(service)); clients > 0 {
		service.Log.Warn("time is up; disconnecting the last clients", zap.Int("clients", clients))
	}
	grace, cancel := context.WithTimeout(closed, closeTimeout)
	defer cancel()
	await(grace, func() bool {
		for _, co := range s.clientsOf(service) {
			co.Disconnect()
		}
		return false
	})
}

func (s *server) dismissIdle(service *multiplex.Service) {
	for _, co := range s.clientsOf(service) {
		co.DismissBetweenScripts()
		if co.Reconnects() {
			co.DismissIfSilent(reconnectSilence)
		}
	}
}

func (s *server) clientsOf(service *multiplex.Service) []*multiplex.Coroutine {
	return slices.DeleteFunc(s.runtime.Coroutines(), func(co *multiplex.Coroutine) bool { return co.Service != service })
}

func (s *server) listensFor(service *multiplex.Service) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.listeners {
		if l.endpoint.service == service {
			return true
		}
	}
	return false
}

// await polls done, ever less often, and reports whether it came true before ctx ended.
func await(ctx context.Context, done func() bool) bool {
	for began := time.Now(); !done(); {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(drainPoll+time.Since(began)/20, time.Second)):
		}
	}
	return true
}
