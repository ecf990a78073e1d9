package http

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	maxStartedRequest = 1 << 20
	maxStarted        = 4096
	maxLabel          = 256
	// A reply waits for its claim until its script ends, but no longer than
	// scriptClaimLimit. Without a known script it waits for claimLimit.
	claimLimit       = time.Minute
	scriptClaimLimit = time.Hour
	// lostLimit is how long after its start a call may run, unless its script is known and still running.
	lostLimit = 5 * time.Minute
)

var (
	errNoTicket      = errors.New("no call is waiting under this ticket: it has expired, was claimed before, or belongs to another script")
	errStartedFailed = errors.New("the started call failed")
)

// ticketForm is a secret, and then a hash of the call's URL.
var ticketForm = regexp.MustCompile(`^[A-Z2-7]{26}\.[0-9a-f]{16}$`)

// label is the ID that a client gave its start. It can be guessed, so it counts only with its owner.
type label struct {
	owner any // the script or, if none is known, the connection
	id    string
}

func (cl *client) label(id string) label {
	if script := cl.co.Script(); script != nil {
		return label{script, id}
	}
	return label{cl.co.ID, id}
}

// The started calls by ticket, and by label. They belong to the process, so that a claim finds its call across a reload.
var (
	tickets      sync.Map
	ticketsInUse atomic.Int64
)

// order is what a request's Hookproxy fields ask for.
type order struct {
	start bool
	id    string // a start's own, or the ticket or ID that a claim names
	claim bool
	wait  time.Duration // how long a claim may take to begin; negative without a limit
}

func orderOf(request *http1.Head) order {
	o := order{start: request.Has(http1.HookproxyStart), claim: request.Has(http1.HookproxyClaim), wait: -1}
	if o.start {
		o.id = string(request.Get(http1.HookproxyStart))
	}
	if o.claim {
		o.id = string(request.Get(http1.HookproxyClaim))
		if ms, err := strconv.ParseUint(string(request.Get(http1.HookproxyWait)), 10, 32); err == nil {
			o.wait = time.Duration(ms) * time.Millisecond
		}
	}
	return o
}

// started is a call that runs until its client claims it.
type started struct {
	*call  // its ending and failure are final once the spool has ended
	ticket string
	label  label
	script *multiplex.Script
	spool  *spool
	began  time.Time
	took   time.Duration
}

// answer runs a call in the way that its request orders.
func (cl *client) answer(c *call, o order) multiplex.Outcome {
	switch {
	case o.claim:
		return cl.claim(c, o)
	case o.start && cl.mayStart(c):
		return cl.start(c, o.id)
	case cl.hook.early.Watches(cl.co) && cl.mayGoEarly(c):
		return cl.overlap(c)
	}
	return cl.relay(c)
}

// mayStart decides whether a call can leave its client's connection. One that
// cannot runs in order, and its client gets the real reply.
func (cl *client) mayStart(c *call) bool {
	return cl.isFree(c) && ticketsInUse.Load() < maxStarted && allSpooled.Load() < maxAllSpooled
}

// isFree reports whether a call is held whole, and needs no connection in particular.
func (cl *client) isFree(c *call) bool {
	return c.body.Done() && cl.pinned == nil && !c.authenticates && !c.upgrade
}

func (cl *client) start(c *call, id string) multiplex.Outcome {
	cl.co.Relay(cl.hook.effect(c))
	s := &started{ticket: rand.Text() + "." + urlHash(c), script: cl.co.Script(), spool: newSpool(), began: time.Now()}
	s.call = c.ahead(s.spool)
	ticketsInUse.Add(1)
	if len(id) <= maxLabel {
		s.label = cl.label(id)
		tickets.Store(s.label, s)
	}
	tickets.Store(s.ticket, s)
	held := int64(len(s.request))
	allSpooled.Add(held)
	log := cl.co.Log()
	s.runAhead(func() bool { return !s.orphaned() || time.Since(s.began) < lostLimit }, func() {
		allSpooled.Add(-held)
		s.logFailure(log)
		s.request, s.scratch, s.took = nil, nil, time.Since(s.began)
		s.spool.end()
	})
	cl.hook.service.Stats.SentEarly.Add(1)
	cl.hook.service.Go(s.expire)
	cl.starts = true
	return pending(c, s.ticket)
}

func pending(c *call, ticket string) multiplex.Outcome {
	connection := "keep-alive"
	if c.last {
		c.ending, connection = closeDown, "close"
	}
	_, _ = fmt.Fprintf(c.sink, "HTTP/1.1 202 Accepted\r\nHookproxy-Pending: %s\r\nContent-Length: 0\r\nConnection: %s\r\n\r\n", ticket, connection)
	return multiplex.Local
}

func urlHash(c *call) string {
	hash := fnv.New64a() // the same in every process
	_, _ = hash.Write(c.url())
	return fmt.Sprintf("%016x", hash.Sum64())
}

// orphaned reports whether no running script is known to want the call.
func (s *started) orphaned() bool { return s.script == nil || s.script.Ended() }

// expire drops a reply that nobody claims.
func (s *started) expire() {
	<-s.spool.ready
	for readyAt := time.Now(); ; time.Sleep(time.Second) {
		if _, waiting := tickets.Load(s.ticket); !waiting {
			return
		}
		age := time.Since(readyAt)
		if (s.script != nil && s.script.Ended() || s.script == nil && age > claimLimit || age > scriptClaimLimit) && s.redeem() {
			s.hook.service.Stats.Wasted.Add(1)
			s.spool.drop()
		}
	}
}

// redeem takes the ticket out of use, and reports whether it still was in use.
func (s *started) redeem() bool {
	won := tickets.CompareAndDelete(s.ticket, s)
	if won {
		tickets.CompareAndDelete(s.label, s)
		ticketsInUse.Add(-1)
	}
	return won
}
