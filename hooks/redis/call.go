package redis

import (
	"fmt"
	"sync"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

// role says who wants a call's reply.
type role uint8

const (
	asked  role = iota // the client, which made the call
	hidden             // the proxy, which made it for the client
	pushed             // the client; but there was no call, and the server spoke by itself
)

// call is one expected reply. It stands in its client's queue, which is the order in which the client gets its
// replies, and while it is upstream also in a link's queue.
//
// From send until it is done or bounced, it belongs to the link's reader. Once it is done, it may be reused at any time.
type call struct {
	client  *client // nil for an early read
	cmd     *command.Command
	role    role
	text    []byte // what the operator sees of it
	weight  int    // its share of the client's window
	outcome multiplex.Outcome

	route   route
	skip    int        // frames before its reply, which answer what was sent along with it
	confirm int        // confirmations that a subscription command still awaits; 0 for "until none is left"
	turnOn  bool       // CLIENT TRACKING ON
	muted   bool       // by CLIENT REPLY
	refused bool       // the reply is an error
	skipped resp.Value // the first error among the skipped frames

	// For a cluster.
	redirectable bool
	request      []byte
	redirect     redirect
	attempts     int
	queued       int // skip, as it was for the request alone

	// For overlap.
	turn   *multiplex.Turn
	sample []byte // the reply, while it is short
	size   int
	early  *multiplex.Early

	behind *call // in the link's queue, under its lock

	// Under the client's lock.
	next    *call
	link    *link  // nil unless it is upstream
	lease   *lease // of calls in a row on one link, the last holds it
	reply   []byte // what has come before its turn; all of it, if the call is hidden
	started bool   // some of its reply has come
	bounced bool   // it waits to be redirected
	done    bool
}

const (
	// A client's calls in flight are bounded in number and in bytes, so that none can fill a shared link.
	window     = 1 << 20
	minWeight  = window / 1024
	keptBuffer = 4 << 10 // the most that a reused call keeps in one buffer
)

var calls = sync.Pool{New: func() any { return new(call) }}

func (c *client) newCall(cmd *command.Command, role role) *call {
	k := calls.Get().(*call)
	k.client, k.cmd, k.role, k.outcome = c, cmd, role, multiplex.Relayed
	return k
}

func (k *call) recycle() {
	keep := func(b []byte) []byte {
		if cap(b) > keptBuffer {
			return nil
		}
		return b[:0]
	}
	*k = call{text: keep(k.text), request: keep(k.request), reply: keep(k.reply)}
	calls.Put(k)
}

// push queues the client's next call.
func (c *client) push(k *call) (full bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return false, c.failure
	}
	c.previous, c.newest = c.newest, k
	if c.tail == nil {
		c.head = k
	} else {
		c.tail.next = k
	}
	c.tail = k
	c.load += k.weight
	if !k.cmd.Reads {
		c.writes++
	}
	if c.previous == nil {
		c.begin(k)
	}
	return c.previous != nil && c.load > window, nil
}

// insert queues k ahead of every call whose reply has not begun. The caller holds the lock.
func (c *client) insert(k *call) {
	place := &c.head
	for *place != nil && ((*place).role == pushed || *place == c.head && c.head.started) {
		place = &(*place).next
	}
	if k.next, *place = *place, k; k.next == nil {
		c.tail = k
	}
}

// begin makes k the coroutine's current call: the oldest that the client waits for.
func (c *client) begin(k *call) {
	c.co.Begin(k.text)
	c.co.OnInterrupt(c)
	if k.link != nil && !k.cmd.Reads {
		c.co.Relay(multiplex.Writes) // it is still upstream, though the call before it has ended
	}
}

// answer completes a call that has not gone upstream.
func (c *client) answer(k *call, outcome multiplex.Outcome, reply []byte) {
	if k.muted {
		reply = nil
	}
	k.outcome = outcome
	c.deliver(k, reply, true)
}

// deliver takes the next piece of a call's reply.
func (c *client) deliver(k *call, piece []byte, last bool) {
	if k.turn != nil {
		k.learn(piece, last)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(piece) > 0 && !k.started {
		// One reply may pass the limit, or the largest values could not be read at all.
		if limit := int(c.hook.table.ClientBuffer); c.held+c.out.backlog() > limit {
			c.abortLocked(fmt.Errorf("%w (%d bytes)", errNotReading, limit))
		}
		k.started = true
	}
	if c.failure != nil {
		return
	}
	if k == c.head && k.role != hidden {
		c.out.write(piece)
	} else {
		k.reply = append(k.reply, piece...)
		if k.role != hidden {
			c.held += len(piece)
		}
	}
	if last {
		c.complete(k)
	}
}

// complete gives back what k has borrowed, and moves the queue on.
func (c *client) complete(k *call) {
	if k.lease != nil {
		// A command that is not understood may have left anything on its link.
		k.lease.Release(k.cmd.Kind != command.Unknown)
	}
	if k.link != nil && k.route == own {
		c.unuseOwn()
	}
	k.lease, k.link = nil, nil
	if k.redirect.kind != "" {
		k.bounced = true
	} else {
		k.done = true
	}
	for c.head != nil && c.head.done {
		c.shift()
	}
	if c.head != nil && c.head.bounced {
		c.interruptRead()
	}
}

// shift removes the first call, which is done, and gives the next its turn.
func (c *client) shift() {
	k := c.head
	if c.head = k.next; c.head == nil {
		c.tail = nil
	} else if next := c.head; next.role != hidden && len(next.reply) > 0 {
		c.out.write(next.reply)
		c.held -= len(next.reply)
		next.reply = next.reply[:0]
	}
	if k.role == asked {
		c.end(k)
	}
	if k.role != hidden {
		k.recycle()
	}
}

func (c *client) end(k *call) {
	c.co.End(k.outcome)
	c.load -= k.weight
	if !k.cmd.Reads {
		c.writes--
	}
	if c.previous == k {
		c.previous = nil
	}
	if c.newest == k {
		c.newest = nil
	}
	for next := c.head; next != nil; next = next.next {
		if next.role == asked {
			c.begin(next)
			return
		}
	}
}

// await waits until ready, which runs under the client's lock, returns true. Meanwhile it follows redirects.
func (c *client) await(ready func() bool) error {
	for flushed := false; ; {
		c.mu.Lock()
		err, head := c.failure, c.head
		bounced := err == nil && head != nil && head.bounced
		done := !bounced && ready()
		c.waiting.Store(err == nil && !bounced && !done)
		c.mu.Unlock()
		switch {
		case err != nil || done:
			return err
		case bounced:
			if err := c.followRedirect(head); err != nil {
				return err
			}
			flushed = false
		case !flushed:
			c.flush()
			flushed = true
		default:
			c.out.stir() // ends holdBack
			<-c.wake
		}
	}
}

// awaitTurn waits until the newest call is first in the queue. All that earlier ones did is then known.
func (c *client) awaitTurn() error { return c.await(func() bool { return c.head == c.newest }) }

// awaitIdle waits until every call is done.
func (c *client) awaitIdle() error { return c.await(func() bool { return c.newest == nil }) }

// notify makes await look again.
func (c *client) notify() {
	if c.waiting.Load() {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}
