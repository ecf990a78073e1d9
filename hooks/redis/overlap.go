package redis

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

const (
	// maxLearned bounds a request that is taken apart, and maxSample a reply whose values are looked at.
	maxLearned = 8 << 10
	maxSample  = 64 << 10
)

// A call's text has one argument on each line. The escapes hold no letter or digit, so they are never part of a word.
var (
	escaper   = strings.NewReplacer("%", "%%", "\n", "%.")
	unescaper = strings.NewReplacer("%%", "%", "%.", "\n")
)

// mayOverlap reports whether a pure read stands alone, in a clean state. A pipeline already overlaps its calls.
func (c *client) mayOverlap(k *call, request []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.head == k && c.own == nil && !k.muted && len(request) <= maxLearned &&
		len(c.conn.Buffered()) == 0 && c.account.dedicated.Load() == nil
}

// overlapRead answers a read from an early reply if there is one, and sends the reads that are expected next.
func (c *client) overlapRead(k *call, args [][]byte, request []byte) (err error) {
	// This lease fixes the server, and keeps one link for the call and all that go early behind it.
	key := c.key(c.layout.home(), shared)
	held, err := c.borrow(key)
	if err != nil {
		return err
	}
	defer func() { held.Release(err == nil) }()
	l := held.Conn

	turn := c.hook.overlap.Read(c.co, c.takeApart(args, l))
	if turn.Hit() {
		c.sendEarly(l, turn.Next())
		c.flush()
	}
	reply, _, err := turn.Claim()
	if err != nil {
		return err
	}
	if reply != nil {
		k.turn = turn
		c.answer(k, multiplex.Overlapped, reply)
	} else {
		c.co.OnInterrupt(c)
		next := turn.Next()
		k.turn = turn
		c.mu.Lock()
		k.link = l
		c.mu.Unlock()
		err = c.enqueue(k, l, nil, request)
		if c.sendEarly(l, next); err == nil {
			err = c.awaitIdle()
		}
	}
	if err == nil {
		c.sendEarly(l, turn.Next())
	}
	return err
}

func (c *client) takeApart(args [][]byte, l *link) *pattern.Call {
	scope := pattern.Hash(string(c.account.login), strconv.Itoa(int(c.db)), strconv.FormatBool(c.resp3), l.server, l.key.node.Value().Target)
	call := &pattern.Call{Scope: scope, Text: bytes.ToUpper(args[0])}
	for _, arg := range args[1:] {
		start := len(call.Text) + 1
		call.Text = append(append(call.Text, '\n'), escaper.Replace(string(arg))...)
		call.AddWords(start, len(call.Text))
	}
	return call
}

// putTogether returns the request for a call's text, or nil if that is not a pure read.
func putTogether(text []byte) []byte {
	args := bytes.Split(text, []byte("\n"))
	for i, arg := range args {
		args[i] = []byte(unescaper.Replace(string(arg)))
	}
	if len(text) > maxLearned || !command.Lookup(args).Pure {
		return nil
	}
	return resp.AppendRequest(nil, args...)
}

// onLink is a [multiplex.Fit] for one link alone.
type onLink struct{ *link }

func (o onLink) Rate(l *link) int {
	if l != o.link {
		return -1
	}
	return multiplex.BestFit
}

// sendEarly queues reads on l, unless it is being retired or has a backlog.
func (c *client) sendEarly(l *link, reads []*multiplex.Early) {
	for _, early := range reads {
		k := &call{early: early}
		if request := putTogether(early.Text); request != nil && l.out.backlog() < largeRequest {
			if k.lease = c.hook.pool.TryBorrow(l.key, onLink{l}); k.lease != nil {
				if _, err := l.enqueue(k, nil, request); err == nil {
					c.sendLater(l, false)
					continue
				}
				k.lease.Release(false)
			}
		}
		early.Unsent()
	}
}

func (k *call) deliverEarly(piece []byte, last bool) {
	if k.early.Append(piece); last {
		k.finishEarly(!k.refused)
	}
}

func (k *call) finishEarly(servable bool) {
	k.early.Finish(servable)
	k.lease.Release(true)
}

// learn shows a piece of the reply to the learner, which must have all of it before the client does.
func (k *call) learn(piece []byte, last bool) {
	if k.size += len(piece); k.size <= maxSample {
		k.sample = append(k.sample, piece...)
	}
	if !last {
		return
	}
	if reply := resp.Value(k.sample); k.size <= maxSample && !k.refused {
		k.turn.Words(reply.Text())
		for row, element := range reply.Elements() {
			if !k.turn.Cell(row, 0, element.Text()) {
				break
			}
		}
	}
	k.turn.Done(!k.refused && k.size <= multiplex.MaxAnswer)
}
