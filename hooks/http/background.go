package http

import (
	"bytes"
	"errors"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
)

// wantedPoll is how often a call that runs ahead of its client asks whether it is still wanted.
const wantedPoll = 250 * time.Millisecond

var errPanicked = errors.New("the call ended in a panic")

// ahead returns a copy of a call that is held whole, to run while its client does other things.
func (c *call) ahead(to sink) *call {
	return &call{
		hook: c.hook, sink: to, target: c.target, need: c.need, manner: c.manner, lowerCase: c.lowerCase,
		request: bytes.Clone(c.request), text: bytes.Clone(c.text),
	}
}

// runAhead runs a call that has no coroutine, and then done. It stands in for
// the coroutine in keeping call_timeout, and in noticing that nobody waits any more.
func (c *call) runAhead(wanted func() bool, done func()) {
	h, over := c.hook, make(chan struct{})
	h.background.Add(1)
	h.service.Go(func() {
		defer h.background.Done()
		defer close(over)
		defer done()
		c.failure = errPanicked // until run returns
		c.run()
	})
	h.service.Go(func() {
		var timeout <-chan time.Time
		if h.table.CallTimeout > 0 {
			timeout = time.After(h.table.CallTimeout)
		}
		for poll := time.Tick(wantedPoll); ; {
			select {
			case <-over:
				return
			case <-timeout:
				c.Interrupt(multiplex.ErrCallTimeout)
			case <-poll:
				if !wanted() {
					c.Interrupt(multiplex.ErrClientLeft)
					poll = nil
				}
			}
		}
	})
}
