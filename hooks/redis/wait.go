package redis

import (
	"bytes"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

// keptKey is how much of a written key is kept: enough for the prefix that an ACL asks for.
const keptKey = 128

// requestEmptyWrite appends no libraries to the server's functions. It changes nothing and names no key, yet is
// replicated and logged as a write. The payload is an empty dump of RDB version 10, with its checksum.
var requestEmptyWrite = resp.AppendRequest(nil, "FUNCTION", "RESTORE", "\x0a\x00\x5d\x9b\x5c\x40\x0f\x7f\xa2\xda", "APPEND")

// written is a client's last write at one node.
type written struct {
	node node
	link *link
	key  []byte
}

func (c *client) noteWrite(l *link, cmd *command.Command, args [][]byte) {
	switch cmd.Kind {
	case command.Shared, command.Blocking, command.Slow, command.Unknown, command.Exec:
		var key []byte
		if at := cmd.Key(args); at > 0 {
			key = args[at]
		}
		c.noteWriteAt(l, key)
	}
}

func (c *client) noteWriteAt(l *link, key []byte) {
	i := slices.IndexFunc(c.written, func(w written) bool { return w.node == l.key.node })
	if i < 0 {
		i, c.written = len(c.written), append(c.written, written{node: l.key.node})
	}
	w := &c.written[i]
	if w.link = l; key != nil {
		w.key = append(w.key[:0], key[:min(len(key), keptKey)]...)
	}
}

// wait runs WAIT or WAITAOF. These block, and so need a link of their own, but count only the writes of the link
// that runs them. So that link first makes a write, which replicas get after all that the client has written.
func (c *client) wait(k *call, request []byte) error {
	if err := c.awaitTurn(); err != nil {
		return err
	}
	c.co.Relay(multiplex.Writes)
	l, err := c.useOwn(nil, c.layout.home())
	if err != nil {
		return err
	}
	defer c.dropOwn()
	p, _, err := c.settledPins()
	i := slices.IndexFunc(c.written, func(w written) bool { return w.node == l.key.node })
	if err == nil && i >= 0 && c.written[i].link != l && !p.multi && (p.resp3 || !p.subscribed()) {
		mark := c.newPart(l.key.node, own, requestHello)
		if l.lazyOffset {
			if mark, err = c.afterMark(c.written[i], own, requestHello); err != nil {
				return err
			}
		}
		mark.cmd = k.cmd // this HELLO changes nothing, so the link can be used again
		if err = c.ask(mark); err == nil && c.markFailed(k, mark) {
			return nil
		}
		c.written[i].link = l
	}
	if err == nil {
		k.route = own
		_, err = c.send(k, l.key.node, nil, request)
	}
	return err
}

// afterMark returns a hidden call that first makes a write: an empty one, if the server takes that from this user.
// Otherwise it sets and deletes a scratch key, which expires if the user may not delete it.
func (c *client) afterMark(w written, route route, request []byte) (part, error) {
	trial := c.newPart(w.node, route, requestEmptyWrite)
	if err := c.ask(trial); err != nil {
		return part{}, err
	}
	marks := [][]byte{requestEmptyWrite}
	if resp.Value(trial.reply).IsError() {
		key := c.scratchKey(w)
		marks = [][]byte{resp.AppendRequest(nil, "SET", key, "", "PX", "1000"), resp.AppendRequest(nil, "DEL", key)}
	}
	p := c.newPart(w.node, route, request)
	p.request, p.skip = slices.Concat(append(marks, request)...), len(marks)
	return p, nil
}

// scratchKey returns an unused key at w's node, which starts like a key that the client may write.
func (c *client) scratchKey(w written) string {
	prefix := string(w.key) + ":hookproxy-wait:" + rand.Text()
	key := prefix
	for i := 0; c.inCluster() && i < 16*command.Slots && c.layout.owner(command.Slot([]byte(key))) != w.node; i++ {
		key = prefix + strconv.Itoa(i)
	}
	return key
}

// markFailed answers k with an error if the mark was refused, other than for a cause that WAIT reports by itself.
func (c *client) markFailed(k *call, mark part) bool {
	cause := mark.skipped
	if cause == nil || cause.HasPrefix("-READONLY") || cause.HasPrefix("-NOAUTH") || bytes.Contains(cause, []byte("'del'")) {
		return false
	}
	c.answer(k, multiplex.Failed, errorReply(errors.New("cannot count this client's writes without FUNCTION RESTORE or a SET of a scratch key: "+string(cause.Text()))))
	return true
}

// waitInCluster waits at each node that the client has written to, and reports the least counts.
func (c *client) waitInCluster(k *call, request []byte) error {
	c.co.Relay(multiplex.Writes)
	var parts []part
	for _, w := range c.written {
		if !slices.Contains(c.layout.nodes, w.node) {
			continue
		}
		p, err := c.afterMark(w, private, request)
		if err != nil {
			return err
		}
		parts = append(parts, p)
	}
	if len(parts) == 0 {
		parts = append(parts, c.newPart(c.layout.home(), private, request))
	}
	if err := c.ask(parts...); err != nil {
		return err
	}
	least := resp.Value(parts[0].reply)
	for _, p := range parts {
		if c.markFailed(k, p) {
			return nil
		}
		least = leastCounts(least, p.reply)
	}
	c.answer(k, multiplex.Relayed, least)
	return nil
}

// leastCounts merges two replies to WAIT, or to WAITAOF, which has two counts.
func leastCounts(a, b resp.Value) resp.Value {
	as, bs := a.Elements(), b.Elements()
	switch {
	case a.IsError():
		return a
	case b.IsError():
		return b
	case len(as) == 2 && len(bs) == 2:
		return slices.Concat(redcon.AppendArray(nil, 2), leastCounts(as[0], bs[0]), leastCounts(as[1], bs[1]))
	}
	return redcon.AppendInt(nil, min(a.Int(), b.Int()))
}
