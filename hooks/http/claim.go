package http

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
)

// claim answers with a started call's reply. It never sends a write again.
func (cl *client) claim(c *call, o order) multiplex.Outcome {
	found, ok := tickets.Load(o.id)
	if !ok {
		found, _ = tickets.Load(cl.label(o.id))
	}
	s, ok := found.(*started)
	if !ok || s.script != nil && s.script != cl.co.Script() {
		// curl keeps the field when it follows a redirect, and that is a new call.
		redirected := ticketForm.MatchString(o.id) && !strings.HasSuffix(o.id, urlHash(c))
		if redirected || c.headOnly || c.isGet() {
			return cl.relay(c)
		}
		return gone(c)
	}
	cl.co.Relay(cl.hook.effect(c))
	if c.failure = cl.dropBody(c); c.failure != nil {
		c.fail()
		return multiplex.Failed
	}
	asked := time.Now()
	ready, err := s.awaitReady(c, o.wait)
	switch {
	case err == nil && !ready:
		return pending(c, s.ticket)
	case !s.redeem():
		return gone(c)
	}
	defer s.spool.drop()
	if err == nil {
		err = s.deliver(c)
	}
	if err != nil {
		s.Interrupt(err)
		c.failure, c.unframed = err, true
		c.fail()
		return multiplex.Failed
	}
	stats := cl.hook.service.Stats
	stats.Claimed.Add(1)
	stats.OverlappedNanos.Add(int64(min(asked.Sub(s.began), s.took)))
	if c.ending = s.ending; c.last || c.headOnly != s.headOnly || s.failure != nil {
		c.ending = max(c.ending, closeDown)
	}
	if s.failure != nil {
		c.failure = errStartedFailed
	}
	return multiplex.Overlapped
}

func gone(c *call) multiplex.Outcome {
	writeError(c.sink, http.StatusGone, errNoTicket)
	c.ending = closeDown
	return multiplex.Failed
}

// awaitReady waits for the reply for at most limit, on behalf of the claim c.
func (s *started) awaitReady(c *call, limit time.Duration) (bool, error) {
	if limit < 0 {
		return true, nil
	}
	select {
	case <-s.spool.ready:
		return true, nil
	default:
	}
	select {
	case <-s.spool.ready:
		return true, nil
	case <-time.After(limit):
		return false, nil
	case <-c.death():
		return false, c.unwatch()
	}
}

// deliver passes the reply to the claim c as it comes.
func (s *started) deliver(c *call) error {
	for poll := time.Tick(wantedPoll); ; {
		data, ended := s.spool.take()
		c.answered = c.answered || len(data) > 0
		if _, _ = c.sink.Write(data); ended {
			return nil
		}
		if c.sink.Flush() != nil {
			return cmp.Or(c.unwatch(), multiplex.ErrClientLeft)
		}
		select {
		case <-s.spool.changed:
		case <-c.death():
			return c.unwatch()
		case <-poll:
			if c.left.Load() && !s.left.Load() {
				s.Interrupt(multiplex.ErrClientLeft)
			}
		}
	}
}

// dropBody reads past the body of a claim, which repeats that of the start.
func (cl *client) dropBody(c *call) error {
	if c.expects && !c.body.Done() {
		c.last = true // the client sends no body unless it is asked to
		return nil
	}
	return cl.gather(c, func() bool {
		c.request = c.request[:0]
		return true
	})
}
