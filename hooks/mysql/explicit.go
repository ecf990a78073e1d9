package mysql

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	// pendingRows is the count of affected rows that says "started, and to be claimed".
	pendingRows = 1 << 53
	// Limits on started reads. Past the first a read runs in order, and past the others it runs again at its claim.
	maxStarted      = 128
	maxStartedReply = 16 << 20
	maxStartedBytes = 64 << 20
	unclaimedLife   = time.Minute
)

var errNothingToClaim = &wire.Error{
	Code: proto.ER_UNKNOWN_ERROR, State: "HY000",
	Message: "hookproxy: nothing was started under this id, or it has expired; the statement is not a pure read, and was not run",
}

// startedRead is a read that runs in the background until its client claims it.
type startedRead struct {
	hook   *hook
	script *multiplex.Script
	call   []byte // what the claim must repeat
	began  time.Time
	stop   remote
	done   chan struct{}

	mu     sync.Mutex
	reply  []byte
	after  *aftermath // nil if there is nothing to serve
	took   time.Duration
	lost   bool
	expiry *time.Timer
}

// explicit follows a start or claim. It reports whether that has answered the call.
func (c *client) explicit() (answered bool, err error) {
	switch k := &c.call; k.directive.Verb {
	case sqltext.Start:
		if c.startRead() {
			c.answerPending()
			return true, nil
		}
	case sqltext.Claim:
		if answered, err = c.claim(); answered || err != nil {
			return true, err
		}
		if !k.info.Pure {
			return true, errNothingToClaim
		}
	}
	// Any other statement runs in order: after the reads that were started before it.
	for _, read := range c.started {
		if _, err := c.awaitRead(read, -1); err != nil {
			return true, err
		}
	}
	return false, nil
}

func (c *client) answerPending() {
	c.put((&wire.OK{Affected: pendingRows, Status: c.status & (sessionStatus | transactionStatus)}).Append(c.start()))
}

func (k *call) identity() []byte {
	return slices.Concat([]byte{k.command}, k.text, []byte{0}, k.execute.Nulls, k.execute.Types, k.execute.Values)
}

// startRead runs the call on a stand-in, if it is a clean read and there is room.
func (c *client) startRead() bool {
	k, h := &c.call, c.hook
	id := string(k.directive.ID)
	c.forgetStarted(func(other string, read *startedRead) bool { return other == id || read.script != c.co.Script() })
	if len(c.started) >= maxStarted {
		c.forgetStarted(func(_ string, read *startedRead) bool { return read.expired() })
	}
	if len(c.started) >= maxStarted || !c.isCleanRead() || !h.pool.HasSpare(c.realm.account) {
		return false
	}
	c.co.Relay(multiplex.Reads)
	c.bind()
	read := &startedRead{hook: h, script: c.co.Script(), call: k.identity(), began: time.Now(), done: make(chan struct{})}
	s := c.standIn(&capture{keep: read.keep}, &read.stop)
	s.adoptCall(k)
	if c.started == nil {
		c.started = map[string]*startedRead{}
	}
	c.started[id] = read
	h.service.Stats.SentEarly.Add(1)
	h.service.Go(func() { read.run(s) })
	return true
}

// adoptCall copies another client's call, which is about to leave its buffer.
func (c *client) adoptCall(k *call) {
	own := &c.call
	*own = call{command: k.command, args: k.args, began: k.began, text: k.text, info: k.info, reading: k.reading, execute: k.execute}
	if own.detach(); k.handle == nil {
		own.info = &c.parsed
		own.info.Parse(own.text, own.dialect())
	} else {
		own.handle = &handle{statement: k.handle.statement, params: k.handle.params, types: own.execute.Types}
	}
}

func (r *startedRead) run(s *client) {
	defer s.endSession()
	defer close(r.done)
	defer r.stop.limit(r.hook.table.CallTimeout)()
	s.seq = 1
	err := s.forward()
	if refusal := refusalIn(err); refusal != nil && refusal.Code == proto.ER_QUERY_INTERRUPTED && s.seq == 1 {
		s.answerError(refusal)
		s.call.result.failure, err = refusal, nil
	}
	err = errors.Join(err, s.Flush())

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || (s.left.unread|s.left.lost)&^insertID != 0 {
		r.lose()
	}
	if r.took = time.Since(r.began); !r.lost {
		result := &s.call.result
		r.after = &aftermath{counters: s.left.counters, failed: result.failure != nil}
		r.after.clears = r.after.failed || result.warned || s.clearsWarnings()
		r.expiry = time.AfterFunc(unclaimedLife, func() { r.take() })
	}
}

func (r *startedRead) keep(p []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.reply)+len(p) > maxStartedReply || r.hook.startedBytes.Load()+int64(len(p)) > maxStartedBytes {
		r.lose()
	}
	if !r.lost {
		r.hook.startedBytes.Add(int64(len(p)))
		r.reply = append(r.reply, p...)
	}
	return !r.lost
}

// lose frees the reply. The caller holds the lock.
func (r *startedRead) lose() {
	r.hook.startedBytes.Add(-int64(len(r.reply)))
	r.reply, r.after, r.lost = nil, nil, true
	if r.expiry != nil {
		r.expiry.Stop()
	}
}

// take hands the reply over, once. Without an aftermath there is none.
func (r *startedRead) take() ([]byte, *aftermath) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.lose()
	return r.reply, r.after
}

func (r *startedRead) expired() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lost && r.took > 0
}

// claim answers with the started read that the call names. It reports false if there is none to serve.
func (c *client) claim() (answered bool, err error) {
	k, stats := &c.call, c.hook.service.Stats
	read := c.started[string(k.directive.ID)]
	if read == nil || read.script != c.co.Script() || !bytes.Equal(read.call, k.identity()) {
		return false, nil
	}
	ahead := time.Since(read.began)
	if done, err := c.awaitRead(read, time.Duration(k.directive.Wait)*time.Millisecond); err != nil {
		return false, err
	} else if !done {
		c.answerPending()
		return true, nil
	}
	delete(c.started, string(k.directive.ID))
	reply, after := read.take()
	if after == nil {
		stats.Wasted.Add(1)
		return false, nil
	}
	stats.Claimed.Add(1)
	stats.OverlappedNanos.Add(int64(min(ahead, read.took)))
	c.co.SentAhead(read.began)
	c.outcome = multiplex.Overlapped
	c.serveRead(reply, after)
	return true, nil
}

// waiting ends a wait for a started read when the waiting call is interrupted.
type waiting chan error

// Interrupt implements multiplex.Interrupter.
func (w waiting) Interrupt(cause error) {
	select {
	case w <- cause:
	default:
	}
}

// awaitRead waits for a started read: up to limit, or for good if that is negative. To stop the wait stops the read.
func (c *client) awaitRead(read *startedRead, limit time.Duration) (done bool, err error) {
	select {
	case <-read.done:
		return true, nil
	default:
	}
	var timeout <-chan time.Time
	if limit >= 0 {
		timeout = time.After(limit)
	}
	interrupted := make(waiting, 2)
	c.co.OnInterrupt(interrupted)
	defer c.co.OnInterrupt(nil)
	for {
		select {
		case <-read.done:
			return true, nil
		case <-timeout:
			return false, nil
		case cause := <-interrupted:
			// A client that has left is waited for all the same: its call is still delivered.
			if read.stop.Interrupt(cause); isInterruption(cause) {
				c.outcome = multiplex.Failed
				return false, explain(cause)
			}
		}
	}
}

// forgetStarted gives up the started reads that match. The upstream sees their client leave.
func (c *client) forgetStarted(match func(id string, read *startedRead) bool) {
	for id, read := range c.started {
		if match(id, read) {
			delete(c.started, id)
			read.take()
			read.stop.Interrupt(multiplex.ErrClientLeft)
			c.hook.service.Stats.Wasted.Add(1)
		}
	}
}

func (c *client) dropStarted() { c.forgetStarted(func(string, *startedRead) bool { return true }) }
