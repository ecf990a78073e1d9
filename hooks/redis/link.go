package redis

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// linkKey lists all that makes two links interchangeable, but for their server, which a client's Rate compares.
type linkKey struct {
	account *account
	node    node
	db      int32
	resp3   bool
	shared  bool
}

type lease = multiplex.Lease[linkKey, *link]

// link is a connection to the upstream, with the queue of calls whose replies it owes.
type link struct {
	hook   *hook
	key    linkKey
	conn   *socket.Conn
	opened time.Time
	server string // the server's run id or inferred name, or "" where clients are not bound to one
	label  label  // as last set; the exclusive borrower's to change
	// lazyOffset says that WAIT counts only up to the last write on this link. Before Redis 7.2, any command moves that mark.
	lazyOffset bool

	owner    atomic.Pointer[client] // who is pinned to it, and gets what no call asked for
	closed   atomic.Bool
	flushing atomic.Bool   // some client is about to flush
	nudge    chan struct{} // ends holdBack

	mu          sync.Mutex // also keeps out's bytes in the queue's order
	out         outbox
	first, last *call
	lost        bool // the queue has been failed, and takes no more
	heldBack    bool

	// The reader's own.
	scanner   resp.Scanner
	frame     frame
	retired   bool
	unflushed *client
}

// Capacity implements [multiplex.Upstream].
func (l *link) Capacity() int {
	if l.key.shared {
		return math.MaxInt32
	}
	return 1
}

// Quiet implements [multiplex.Upstream]. The reader watches an idle link too.
func (l *link) Quiet() bool { return !l.closed.Load() }

// Close implements [multiplex.Upstream]. The reader then fails the calls in flight.
func (l *link) Close() error {
	l.closed.Store(true)
	l.wake()
	return l.conn.Close()
}

func (l *link) wake() {
	select {
	case l.nudge <- struct{}{}:
	default:
	}
}

// retire keeps new calls off the link. It closes when those in flight are done.
func (l *link) retire() {
	l.hook.pool.RetireIf(func(other *link) bool { return other == l })
}

// enqueue queues a call with its bytes, or the start of them. It reports whether other clients are waiting on the
// link. With errLinkLost, nothing was queued.
func (l *link) enqueue(k *call, prefix, request []byte) (busy bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost {
		return false, errLinkLost
	}
	k.behind = nil
	if l.last == nil {
		l.first = k
	} else {
		l.last.behind = k
		busy = l.first.client != k.client && k.client != nil
	}
	l.last = k
	if len(prefix) > 0 {
		l.out.write(prefix)
	}
	l.out.write(request)
	if l.heldBack {
		l.wake()
	}
	return busy, nil
}

// flush sends the queued bytes. On a busy link it first lets the other clients that are ready add theirs: one write
// then carries them all, and the server answers in one. That is most of what sharing saves in CPU.
func (l *link) flush(busy bool) {
	if !l.flushing.CompareAndSwap(false, true) {
		return
	}
	if busy {
		runtime.Gosched()
	}
	l.flushing.Store(false)
	l.out.flush()
}

func (l *link) head() *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first
}

func (l *link) pop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first = l.first.behind; l.first == nil {
		l.last = nil
	}
}

// fail ends every call in flight, with its client: whether it ran cannot be known, so it is never sent again.
func (l *link) fail(cause error) {
	unexpected := !l.closed.Load()
	_ = l.Close()
	l.retire()
	l.flushClient()
	l.mu.Lock()
	k := l.first
	l.first, l.last, l.lost = nil, nil, true
	l.mu.Unlock()

	h := l.hook
	if unexpected && k != nil {
		h.warn("upstream connection lost", l.key.node, cause)
	}
	for ; k != nil; k = k.behind {
		if k.early != nil {
			k.finishEarly(false)
		} else {
			k.client.abort(errLinkLost)
		}
	}
	if owner := l.owner.Load(); owner != nil {
		owner.abort(errLinkLost)
	}
	h.mu.Lock()
	delete(h.links, l)
	h.mu.Unlock()
	if unexpected && l.key.shared {
		h.afterLoss(l)
	}
}
