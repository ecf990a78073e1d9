package redis

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	// A call is sent again at once a few times, and then with pauses, for about five seconds in all.
	quickAttempts = 3
	maxAttempts   = 500
	retryPause    = 10 * time.Millisecond

	onlyPubSub = "-ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context\r\n"
)

var (
	replyCrossSlot   = []byte("-CROSSSLOT Keys in request don't hash to the same slot\r\n")
	replyOneNodeOnly = errorReply(errors.New("changes to keys cannot be followed through a cluster: a connection hears of only one node's"))
	requestAsking    = resp.AppendRequest(nil, "ASKING")
)

// redirect is a node's answer that it has not run a call, and where to try.
type redirect struct {
	kind  string // "MOVED", "ASK" or "TRYAGAIN"; "" for none
	slot  int
	to    node
	reply []byte
}

// parseRedirect reads the first line of an error from a node.
func parseRedirect(line []byte, from node) redirect {
	r := redirect{to: from, reply: append(line[:len(line):len(line)], "\r\n"...)}
	words := strings.Fields(string(line[1:]))
	switch {
	case len(words) > 0 && words[0] == "TRYAGAIN":
	case len(words) == 3 && (words[0] == "MOVED" || words[0] == "ASK") && strings.Contains(words[2], ":"):
		colon := strings.LastIndexByte(words[2], ':')
		slot, badSlot := strconv.ParseUint(words[1], 10, 14)
		port, badPort := strconv.ParseUint(words[2][colon+1:], 10, 16)
		if badSlot != nil || badPort != nil {
			return redirect{}
		}
		r.slot, r.to = int(slot), peerOf(from, words[2][:colon], int64(port))
	default:
		return redirect{}
	}
	r.kind = words[0]
	return r
}

// inCluster reports whether the client's calls are routed by key. Before a login, any node refuses them alike.
func (c *client) inCluster() bool {
	return c.layout != nil && c.layout.slots != nil && c.account != nil && !c.account.locked
}

// startInCluster sends a call to the node that has its key.
func (c *client) startInCluster(k *call, args [][]byte, request []byte) error {
	// A call that names several keys may be told to try again later, and nothing may overtake it then.
	c.mu.Lock()
	barrier := c.own != nil || c.previous != nil && !c.previous.cmd.OneKey
	c.mu.Unlock()
	kind := k.cmd.Kind
	if barrier || kind != command.Shared {
		if err := c.awaitTurn(); err != nil {
			return err
		}
	}
	p, _, err := c.settledPins()
	if err != nil {
		return err
	}
	to := c.layout.nodeFor(k.cmd, args)
	opaque, err := c.prepareOwn(k, args)
	switch {
	case err != nil:
		return err
	case opaque:
		return errOpaqueInCluster
	case kind == command.Tracking && k.turnOn, kind == command.Subscribe && slices.ContainsFunc(args, isKeyspaceChannel):
		c.answer(k, multiplex.Local, replyOneNodeOnly)
		return nil
	case p.multi:
		return c.continueTransaction(k, p, args, request)
	case p.subscribed() && !p.resp3 && kind != command.Subscribe:
		if k.cmd.Key(args) == 0 {
			return c.forward(k, to, args, request)
		}
		// A node looks at the key first, and would answer MOVED.
		c.answer(k, multiplex.Local, fmt.Appendf(nil, onlyPubSub, strings.ToLower(strings.ReplaceAll(k.cmd.Name, " ", "|"))))
		return nil
	case kind == command.Wait:
		return c.waitInCluster(k, request)
	case k.cmd.Spread != command.OneNode:
		if spread, err := c.spread(k, args, request); spread || err != nil {
			return err
		}
	case kind == command.Multi:
		c.tx = transaction{watchSlot: c.tx.watchSlot, watchLost: c.tx.watchLost}
	case kind == command.Watch && len(args) > 1:
		c.tx.watchSlot = command.Slot(args[1])
	case kind == command.Unwatch:
		c.tx = transaction{}
	}
	k.route = c.routeInCluster(k.cmd, request)
	return c.sendRedirectable(k, to, args, request)
}

func isKeyspaceChannel(name []byte) bool {
	return bytes.HasPrefix(name, []byte("__keyspace@")) || bytes.HasPrefix(name, []byte("__keyevent@")) || bytes.HasPrefix(name, []byte("__key*"))
}

func (c *client) routeInCluster(cmd *command.Command, request []byte) route {
	switch cmd.Kind {
	case command.Shared, command.Echo:
		if len(request) <= largeRequest && c.account.dedicated.Load() == nil {
			return shared
		}
		return private
	case command.Blocking, command.Slow, command.Unknown:
		return private
	}
	return own
}

func (c *client) sendRedirectable(k *call, to node, args [][]byte, request []byte) error {
	k.redirectable = true
	large := len(request) > largeRequest
	if large {
		k.request = request // not copied, so the input must not move until the call is done
	} else {
		k.request = append(k.request, request...)
	}
	err := c.forward(k, to, args, request)
	if err != nil && k.unsent() {
		// The node may have been replaced by its replica.
		if _, unproved := c.awaitProof(c.account.login); unproved != nil {
			return err
		}
		c.layout = c.hook.layout.Load()
		if heir := c.layout.nodeFor(k.cmd, args); heir != to {
			err = c.forward(k, heir, args, request)
		}
	}
	if err == nil && large {
		err = c.awaitIdle()
	}
	return err
}

// unsent reports whether a call whose send has failed never had a link.
func (k *call) unsent() bool {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	return k.link == nil && k.client.failure == nil
}

// followRedirect sends the first call in the queue again. The node that bounced it has provably not run it.
func (c *client) followRedirect(k *call) error {
	r := k.redirect
	if r.kind == "MOVED" {
		c.hook.learnMove(r.slot, r.to)
	}
	c.mu.Lock()
	k.redirect, k.bounced, k.refused, k.skip = redirect{}, false, false, k.queued
	pinned := c.own != nil
	c.mu.Unlock()
	k.attempts++
	switch {
	case k.route == own && (pinned || r.kind != "MOVED"):
		c.answer(k, multiplex.Relayed, c.cannotMoveOwn(k, r))
		return nil
	case k.attempts > maxAttempts, r.kind == "TRYAGAIN" && k.role == hidden && k.cmd.Spread != command.OneNode:
		c.answer(k, multiplex.Relayed, r.reply)
		return nil
	case k.attempts > quickAttempts || r.kind == "TRYAGAIN":
		c.flush()
		time.Sleep(retryPause)
	}
	var prefix []byte
	if r.kind == "ASK" {
		prefix = requestAsking
		k.skip++
	}
	cmd, request := k.cmd, k.request
	// Once it is sent, the call may be reused at any time.
	args, _, _ := resp.ParseRequest(append([]byte(nil), request[:min(len(request), keptRequest)]...), nil)
	l, err := c.send(k, r.to, prefix, request)
	if err == nil && !cmd.Reads {
		c.noteWrite(l, cmd, args)
	}
	return err
}

// cannotMoveOwn answers a WATCH or SSUBSCRIBE whose key is not where the client's own link is.
func (c *client) cannotMoveOwn(k *call, r redirect) []byte {
	if k.cmd.Kind == command.Watch {
		c.tx.watchLost = true
		if r.kind != "MOVED" {
			return replyOK // the slot is moving; EXEC will say that the key has changed, and the client tries again
		}
	}
	if r.kind == "MOVED" {
		return replyCrossSlot
	}
	return r.reply
}
