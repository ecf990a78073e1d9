package mysql

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

// receipt carries unread leftovers from a connection to their client. Whoever uses
// the connection next fills it first, in the round trip of their own call.
type receipt struct {
	what      sqltext.Use
	abandoned atomic.Bool
	filled    chan bool // says whether that succeeded

	counters
	failed bool
	// Bound once, so that a hand-over allocates nothing.
	conditionsAnswer, countersAnswer answer
}

func newReceipt() *receipt {
	r := &receipt{filled: make(chan bool, 1)}
	r.conditionsAnswer = answer{row: r.addCondition, done: func(err error) { r.failed = err != nil }}
	r.countersAnswer = answer{row: r.setCounters, done: func(err error) { r.filled <- err == nil && !r.failed }}
	return r
}

func (r *receipt) open() bool { return r != nil && !r.abandoned.Load() }

func (r *receipt) setCounters(row [][]byte) {
	into := [...]*uint64{&r.insertID, &r.foundRows, &r.warningCount}
	for i, value := range row[:min(len(row), len(into))] {
		*into[i], _ = strconv.ParseUint(transient(value), 10, 64)
	}
	// MariaDB counts past the conditions that it keeps. MySQL counts only its own warning about FOUND_ROWS() here.
	if kept := uint64(len(r.conditions)); kept == 0 || r.warningCount < kept {
		r.warningCount = kept
	}
}

// collectOwed queues the reads for the last client, if that may still ask.
func (u *upstream) collectOwed() {
	r := u.owed
	if u.owed = nil; !r.open() {
		return
	}
	r.failed, r.diagnostics, u.residue.quiet = false, diagnostics{}, false
	if r.what&warnings != 0 {
		u.ask(showWarnings, r.conditionsAnswer)
	}
	u.ask(readCounters, r.countersAnswer)
}

// entrust leaves a receipt with the connection for what is unread.
func (l *leftovers) entrust(u *upstream) {
	if l.unread == 0 || l.waiting {
		return
	}
	if l.receipt == nil {
		l.receipt = newReceipt()
	}
	l.receipt.what, l.waiting, u.owed = l.unread, true, l.receipt
}

// takeBack undoes entrust, on a connection that nobody has used since.
func (l *leftovers) takeBack(u *upstream) {
	if l.waiting && u.owed == l.receipt {
		l.waiting, u.owed = false, nil
	}
}

// abandon spares the next borrower the reads.
func (l *leftovers) abandon() {
	if l.waiting {
		l.receipt.abandoned.Store(true)
	}
	*l = leftovers{}
}

// disturb is called before a statement of the proxy's own, which overwrites the leftovers on the connection.
func (c *client) disturb() {
	c.left.entrust(c.up)
	c.up.collectOwed()
	c.left.live, c.up.residue.quiet = 0, false
}

// recall waits for the receipt, and takes from it what is still unread.
func (c *client) recall() error {
	l := &c.left
	if !l.waiting {
		return nil
	}
	var ok bool
	select {
	case ok = <-l.receipt.filled:
	default:
		// Whoever holds the receipt may in turn be waiting for reads that are queued here.
		if c.up != nil {
			if err := c.up.drain(); err != nil {
				return err
			}
		}
		timeout := time.NewTimer(goodbyeTimeout + c.hook.table.ConnectTimeout)
		defer timeout.Stop()
		select {
		case ok = <-l.receipt.filled:
		case <-timeout.C:
			l.receipt = nil
		}
	}
	if !ok {
		l.lost |= l.unread
	} else {
		if r := l.receipt; len(r.conditions) > 0 {
			r.warningCount = max(r.warningCount, uint64(l.announced))
		}
		l.copy(&l.receipt.counters, l.unread)
	}
	l.waiting, l.unread = false, 0
	return nil
}
