package mysql

import (
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/multiplex"
)

// maxBatch bounds the calls that are written at once. They must fit the socket's buffers while the server is busy answering.
const maxBatch = 48 << 10

// stopped are the errors of a read that was killed or ran out of time: the last two are MariaDB's and MySQL's
// limits on a statement. The script's own call ends with these, since a second try would undo the KILL or double the wait.
var stopped = []uint16{proto.ER_QUERY_INTERRUPTED, proto.ER_LOCK_WAIT_TIMEOUT, 1969, 3024}

// batch is reads that a stand-in runs in order on one connection. The script's own call may lead them.
type batch struct {
	reads   []earlyRead
	current *multiplex.Early // whose reply is being read
	dropped int              // bytes of replies that nobody wanted
	stop    *remote
}

type earlyRead struct {
	*multiplex.Early
	call call
}

// overlapRead answers a repeatable read of a page that is being learned: from
// its early reply if there is one. It sends the reads that are expected next.
func (c *client) overlapRead() error {
	k := &c.call
	c.bind()
	taken := c.takeApart()
	if taken == nil {
		return c.forward()
	}
	turn := c.hook.overlap.Read(c.co, taken)
	if k.unseen = true; turn == nil {
		return c.forward()
	}
	k.sample = &sample{turn: turn, binary: k.handle != nil}
	outcome := multiplex.Overlapped
	if !turn.Hit() {
		// The call leads the batch, which spares asking for its leftovers before the reads behind it overwrite them.
		c.sendAhead(turn.Lead)
		outcome = multiplex.Relayed
	}
	reply, note, err := turn.Claim()
	switch {
	case err != nil:
		if c.ahead != nil {
			c.ahead.Interrupt(err)
		}
		turn.Done(false)
		c.outcome = multiplex.Failed
		return explain(err)
	case reply != nil:
		after := note.(*aftermath)
		if c.outcome = outcome; after.stoppedBy != nil {
			turn.Done(false)
			return after.stoppedBy
		}
		k.sample.addReply(reply)
		turn.Done(true)
		c.serveRead(reply, after)
	default:
		err = c.forward()
		r := &k.result
		turn.Done(err == nil && r.failure == nil && (!r.warned || k.alwaysWarns()) && k.sample.size < multiplex.MaxAnswer)
	}
	if err == nil && c.up == nil {
		c.sendAhead(turn.Next)
	}
	return err
}

// sendAhead has a stand-in run the reads that plan gives, if there is a connection to spare.
func (c *client) sendAhead(plan func() []*multiplex.Early) {
	if !c.hook.pool.HasSpare(c.realm.account) {
		return
	}
	next := plan()
	if len(next) == 0 {
		return
	}
	b := &batch{stop: &remote{}}
	size := 0
	for i, early := range next {
		k, ok := c.putTogether(early.Text, c.call.began)
		// Only the head of the queue can be claimed, so all behind a gap would be wasted.
		if size += len(k.args) + len(readCounters); !ok || size > maxBatch || len(b.reads) < i {
			early.Unsent()
		} else {
			b.reads = append(b.reads, earlyRead{early, k})
		}
	}
	if len(b.reads) > 0 {
		c.ahead = b.stop
		s := c.standIn(&capture{keep: b.keep}, b.stop)
		s.call = call{info: &plainCommand, reading: c.state, began: c.call.began}
		c.hook.service.Go(func() { b.run(s) })
	}
}

// alwaysWarns reports whether a read's warnings are fetched with it. Any other that warns is not served early.
// MySQL has deprecated SQL_CALC_FOUND_ROWS, which WordPress uses on most pages.
func (k *call) alwaysWarns() bool { return k.info.CalcFoundRows && !k.dialect().MariaDB }

// cut gives up the reads from index on.
func (b *batch) cut(index int) {
	for _, read := range b.reads[index:] {
		read.Unsent()
	}
	b.reads = b.reads[:index]
}

// fitBatch checks the reads' tables, and prepares their statements on the stand-in's connection.
func (c *client) fitBatch(b *batch) error {
	own := c.call
	defer func() { c.call = own }()
	surveyAll := func() {
		for i := range b.reads {
			c.call = b.reads[i].call
			c.survey()
			b.reads[i].call = c.call
		}
	}
	if surveyAll(); len(c.pins.unchecked) > 0 {
		if err := c.vet(); err != nil {
			return err
		}
		surveyAll()
	}
	c.pins.unchecked = nil
	for i, read := range b.reads {
		c.call = read.call
		if !c.call.reach.repeatable || c.call.reach.pins {
			b.cut(i)
			break
		}
		if c.call.handle == nil {
			continue
		}
		if err := c.ensurePrepared(c.call.statement); isRefusal(err) && !c.up.broken {
			b.cut(i)
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// writeBatch buffers the reads.
func (c *client) writeBatch(b *batch) {
	u := c.up
	for i, read := range b.reads {
		c.call = read.call
		if read.call.handle != nil && u.statements.entries[read.call.statement] == nil { // a later prepare has crowded it out
			b.cut(i)
			break
		}
		if c.write(read.call.text); read.call.alwaysWarns() {
			u.put(append(u.command(proto.COM_QUERY), showWarnings...))
		}
		if read.call.info.SkipsRows {
			u.put(append(u.command(proto.COM_QUERY), readCounters...))
		}
	}
	u.residue.quiet = false
}

// keep reads on past a reply that is not wanted, for the sake of the connection.
func (b *batch) keep(p []byte) bool {
	if !b.current.Append(p) {
		if b.dropped += len(p); b.dropped > 4*multiplex.MaxAnswer {
			return false // a new connection is cheaper by now
		}
	}
	return true
}

func (b *batch) run(s *client) {
	defer s.endSession()
	defer b.cut(0) // those that nobody has answered
	defer b.stop.limit(s.hook.table.CallTimeout)()
	if b.send(s) != nil {
		return
	}
	for i, read := range b.reads {
		after, err := b.receive(s, read)
		if err != nil {
			for _, sent := range b.reads[i:] {
				sent.Finish(false)
			}
			return
		}
		read.Note = after
		read.Finish(after != nil)
	}
	s.up.awaiting = false
	s.release()
}

func (b *batch) send(s *client) error {
	if err := s.borrow(); err != nil {
		return err
	}
	s.arm()
	u := s.up
	err := s.fitBatch(b)
	if err == nil {
		_, err = s.fitConnection()
	}
	if err == nil {
		if s.writeBatch(b); len(b.reads) > 0 {
			err = u.drainAhead()
		} else {
			err = u.drain()
		}
	}
	u.broken = u.broken || err != nil
	return err
}

// receive reads one reply. It has no aftermath if it must not be served.
func (b *batch) receive(s *client, read earlyRead) (*aftermath, error) {
	u := s.up
	b.current, s.call, s.seq, u.seq = read.Early, read.call, 1, 1
	err := s.relay()
	if err == nil {
		err = s.Flush()
	}
	if err != nil {
		return nil, err
	}
	k, r := &s.call, &s.call.result
	after := &aftermath{counters: counters{foundRows: r.rows}, clears: r.warned || s.clearsWarnings()}
	if k.info.SkipsRows {
		left := newReceipt()
		if k.alwaysWarns() {
			err = u.receive(left.addCondition)
		}
		if err == nil {
			err = u.receive(left.setCounters)
		}
		if err != nil {
			return nil, err
		}
		if after.foundRows = left.foundRows; r.warned {
			after.diagnostics = left.diagnostics
		}
	}
	if k.handle != nil {
		s.afterStatementCommand()
	}
	if e := r.failure; e != nil && read.Leads() && slices.Contains(stopped, e.Code) {
		return &aftermath{stoppedBy: e}, nil
	}
	if u.doomed = u.doomed || r.changed; u.doomed || r.failure != nil || !r.hasRows || r.warned && !k.alwaysWarns() {
		return nil, nil
	}
	return after, nil
}
