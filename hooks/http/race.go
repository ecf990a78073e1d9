package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"
)

// headStart is how long an address has to itself before the next is tried too: curl's figure for RFC 8305.
const headStart = 200 * time.Millisecond

// race is c.borrow, but returns a connection to a stand-in, and sets the
// client's detour, if c's target fails or stays silent and a stand-in answers.
func (o *opening) race(c *call) (*lease, error) {
	h, co, given := o.hook, o.co, c.target
	if !h.pool.HasSpare(given.endpoint) && !h.knows(hadStandIn, given) {
		return c.borrow() // a wait at max_connections is no silence
	}
	wait := h.headStartOf(given.endpoint)
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	co.OnInterrupt(stopper(stop))
	var found reached
	searched := make(chan struct{})
	search := time.AfterFunc(wait, func() {
		defer close(searched)
		h.service.Contain(func() {
			if found = h.findStandIn(ctx, given.endpoint, o.name); found.lease != nil {
				co.Cancel() // ends the wait in the pool; the dial goes on, and serves later calls if it succeeds
			}
		})
	})
	l, err := c.borrow()
	down := isDown(err)
	if !down {
		stop(nil)
	}
	if search.Stop() {
		if !down {
			return l, err
		}
		search.Reset(0)
	}
	<-searched
	switch {
	case found.lease == nil && down:
		return nil, cmp.Or(context.Cause(ctx), err)
	case found.lease == nil:
		return l, err
	case err == nil:
		found.lease.Release(true)
		return l, nil
	case !down:
		h.outrun(given.endpoint, wait)
	}
	if !h.knows(hadStandIn, given) {
		co.Log().Info("an address does not answer, so calls by its name go to another",
			zap.Stringer("upstream", given.address), zap.Stringer("stand_in", found.at.address))
	}
	h.learn(hadStandIn, given)
	o.detour = &detour{given: given.endpoint, standIn: found.at}
	return found.lease, nil
}

func (h *hook) headStartOf(to endpoint) time.Duration {
	if h.knows(isSilent, target{endpoint: to}) {
		return 0
	}
	return headStart
}

// outrun notes that an address did not answer in the time that it had. Only a full head start proves anything.
func (h *hook) outrun(to endpoint, had time.Duration) {
	if had == headStart {
		h.learn(isSilent, target{endpoint: to})
	}
}

// stopper lets an interrupt end a search.
type stopper context.CancelCauseFunc

// Interrupt implements multiplex.Interrupter.
func (s stopper) Interrupt(cause error) { s(cause) }

// isDown tells a failure of the network from a refusal by the proxy itself.
func isDown(err error) bool {
	_, dialed := errors.AsType[*net.OpError](err)
	return dialed && !errors.Is(err, errConfined) && !errors.Is(err, errOwnListener)
}

// reached is a connection, and where it leads.
type reached struct {
	lease *lease
	at    endpoint
}

// findStandIn returns the first connection to any stand-in for given, or none.
// Without a name it tries each that it can guess.
func (h *hook) findStandIn(ctx context.Context, given endpoint, name string) reached {
	names := []string{name}
	if name == "" {
		names = h.names.guesses(given.address)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var tried sync.Map
	var running sync.WaitGroup
	spawn := func(work func()) { running.Go(func() { h.service.Contain(work) }) }
	first := make(chan reached)
	attempt := func(to endpoint, failed chan<- struct{}) {
		l, err := h.borrowIfUp(ctx, to)
		if err != nil {
			close(failed)
			return
		}
		select {
		case first <- reached{l, to}:
		case <-ctx.Done():
			l.Release(true)
		}
	}
	for _, name := range names {
		spawn(func() {
			for _, to := range h.standIns(name, given) {
				if _, taken := tried.LoadOrStore(to, true); taken || ctx.Err() != nil {
					continue
				}
				failed, wait := make(chan struct{}), h.headStartOf(to)
				spawn(func() { attempt(to, failed) })
				select {
				case <-failed:
				case <-time.After(wait):
					h.outrun(to, wait)
				case <-ctx.Done():
				}
			}
		})
	}
	h.service.Go(func() {
		running.Wait()
		stop()
	})
	select {
	case found := <-first:
		return found
	case <-ctx.Done():
		return reached{}
	}
}

// borrowIfUp lets all searches share one dial until the address has answered, so that none pile up on a silent one.
func (h *hook) borrowIfUp(ctx context.Context, to endpoint) (*lease, error) {
	proof := &need{purpose: forProof}
	probed := h.probes.DoChan(fmt.Sprint(to), func() (any, error) {
		return nil, h.leaveInPool(func() (*lease, error) { return h.pool.Borrow(nil, to, proof) })
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-probed:
		if result.Err != nil {
			return nil, result.Err
		}
		return h.pool.Borrow(nil, to, proof)
	}
}
