package redis

import (
	"errors"
	"slices"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

var (
	requestMulti   = resp.AppendRequest(nil, "MULTI")
	requestDiscard = resp.AppendRequest(nil, "DISCARD")
	replyQueued    = []byte("+QUEUED\r\n")

	errHugeTransaction = errors.New("a transaction in a cluster may not be larger than client_buffer")
)

// transaction is a client's transaction in a cluster. MULTI names no key, so it runs wherever the client's own link
// is. That node checks each command. If it does not have the keys, EXEC runs the whole again at the one that does.
type transaction struct {
	requests  []byte
	count     int
	key       []byte // its first
	crossSlot bool
	refused   bool // a command was refused, so EXEC will be
	elsewhere bool // a command was redirected
	watchSlot int  // of the last WATCH
	watchLost bool // a WATCH could not be placed
}

func (c *client) continueTransaction(k *call, p pins, args [][]byte, request []byte) error {
	c.co.Relay(multiplex.Writes)
	switch {
	case k.cmd.Kind == command.Exec && len(args) == 1:
		return c.exec(k, p, request)
	case len(c.tx.requests)+len(request) > int(c.hook.table.ClientBuffer):
		return errHugeTransaction
	}
	reply, err := c.askOwn(c.layout.home(), request)
	if err != nil {
		return err
	}
	tx := &c.tx
	if c.isRedirect(reply) {
		tx.elsewhere, reply = true, replyQueued
	}
	switch kind := k.cmd.Kind; {
	case reply.HasPrefix("+QUEUED"):
		tx.add(k.cmd, args, request)
	case kind == command.Exec, kind == command.Discard && !reply.IsError():
		*tx = transaction{}
	case !reply.HasPrefix("-ERR MULTI calls") && !reply.HasPrefix("-ERR WATCH inside"): // Redis forgives these two
		tx.refused = true
	}
	c.answer(k, multiplex.Relayed, reply)
	return nil
}

func (tx *transaction) add(cmd *command.Command, args [][]byte, request []byte) {
	tx.requests = append(tx.requests, request...)
	tx.count++
	if at := cmd.Key(args); at > 0 && tx.key == nil {
		tx.key = append([]byte{}, args[at]...)
	} else if at > 0 && command.Slot(args[at]) != command.Slot(tx.key) {
		tx.crossSlot = true
	}
}

func (c *client) isRedirect(reply resp.Value) bool {
	return reply.IsError() && parseRedirect(reply[:len(reply)-2], c.layout.home()).kind != ""
}

func (c *client) exec(k *call, p pins, request []byte) error {
	tx := c.tx
	c.tx = transaction{}
	l, err := c.useOwn(nil, c.layout.home())
	if err != nil {
		return err
	}
	runsHere, end := tx.refused || !tx.elsewhere && !tx.watchLost, requestDiscard
	if runsHere {
		end = request
	}
	reply, err := c.askOwn(l.key.node, end)
	c.dropOwn()
	owner := c.layout.owner(command.Slot(tx.key))
	switch {
	case err != nil:
		return err
	case runsHere && !c.isRedirect(reply):
		c.noteWriteAt(l, tx.key)
	case tx.crossSlot, p.watch && tx.watchSlot != command.Slot(tx.key):
		reply = replyCrossSlot
	case p.watch || tx.watchLost:
		reply = c.null('*') // the watched keys have moved, and so may have changed unseen
	default:
		k.route, k.redirectable, k.queued, k.skip = private, true, tx.count+1, tx.count+1
		k.request = slices.Concat(requestMulti, tx.requests, request)
		if l, err = c.send(k, owner, nil, k.request); err == nil {
			c.noteWriteAt(l, tx.key)
		}
		return err
	}
	c.answer(k, multiplex.Relayed, reply)
	return nil
}
