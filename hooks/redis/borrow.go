package redis

import (
	"errors"
	"slices"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

// route is the kind of link that a call takes.
type route uint8

const (
	shared  route = iota // with the calls of other clients
	own                  // the client's dedicated link
	private              // a link for this call alone; in a cluster, where the client's own may be at another node
)

var errServerGone = errors.New("the server that this client was using is gone")

// Rate implements [multiplex.Fit]: a client stays with its first server.
func (c *client) Rate(l *link) int {
	if l.closed.Load() || differ(c.server, l.server) {
		return -1
	}
	return multiplex.BestFit
}

func (c *client) key(to node, route route) linkKey {
	return linkKey{account: c.account, node: to, db: c.db, resp3: c.resp3, shared: route == shared}
}

// borrow returns a link of key.
func (c *client) borrow(key linkKey) (*lease, error) {
	h := c.hook
	lease := h.pool.TryBorrow(key, c)
	if lease == nil {
		c.flush()
		var err error
		if lease, err = h.pool.Borrow(c.co, key, c); errors.Is(err, multiplex.ErrNoFit) {
			// Its links go too, or new clients would still start there, and fail in the same way.
			h.pool.RetireIf(func(other *link) bool { return other.key == key || other.server == c.server })
			h.idleClients(c.server, func(other *client) { other.abortLocked(errLinkLost) })
			return nil, errServerGone
		} else if err != nil {
			return nil, err
		}
	}
	if c.lastAccount != key.account || c.server == "" && lease.Conn.server != "" {
		c.mu.Lock()
		if c.lastAccount = key.account; c.server == "" {
			c.server = lease.Conn.server
		}
		c.mu.Unlock()
	}
	return lease, nil
}

// send borrows a link by k's route, and queues k on it. The prefix goes first, and k.skip counts its replies.
func (c *client) send(k *call, to node, prefix, request []byte) (*link, error) {
	if k.route == own {
		l, err := c.useOwn(k, to)
		if err != nil {
			return nil, err
		}
		return l, c.enqueue(k, l, append(l.relabel(k, c.label), prefix...), request)
	}
	key := c.key(to, k.route)
	l, inOrder := c.follow(k, key)
	if l == nil {
		if !inOrder {
			if err := c.awaitTurn(); err != nil {
				return nil, err
			}
		}
		lease, err := c.borrow(key)
		if err != nil {
			return nil, err
		}
		if l = lease.Conn; !c.attach(k, lease) {
			return nil, errGone
		}
	}
	return l, c.enqueue(k, l, prefix, request)
}

// follow puts k behind the client's previous call, if that is on a link of key. If not, it reports whether k may
// take any link now. Otherwise k could overtake, and must wait.
func (c *client) follow(k *call, key linkKey) (l *link, inOrder bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.previous
	switch {
	case previous == nil || k != c.newest:
		return nil, true
	case key.shared && previous.lease != nil && previous.link.key == key:
		k.link, k.lease, previous.lease = previous.link, previous.lease, nil
		return k.link, true
	}
	// Reads at different nodes of a cluster overtake no write.
	return nil, k.redirectable && c.writes == 0
}

func (c *client) attach(k *call, lease *lease) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		lease.Release(true)
		return false
	}
	k.link, k.lease = lease.Conn, lease
	return true
}

func (c *client) enqueue(k *call, l *link, prefix, request []byte) error {
	// Only a link that is not shared gets a request of more than one piece.
	first := len(request)
	if !l.key.shared {
		first = min(first, streamBacklog)
	}
	busy, err := l.enqueue(k, prefix, request[:first])
	if err != nil {
		return err
	}
	c.sendLater(l, busy)
	for piece := range slices.Chunk(request[first:], streamBacklog) {
		l.out.await(streamBacklog)
		l.out.write(piece)
	}
	return nil
}

func (c *client) sendLater(l *link, busy bool) {
	if c.busy = c.busy || busy; !slices.Contains(c.unflushed, l) {
		c.unflushed = append(c.unflushed, l)
	}
}

// part is a hidden call, not yet sent.
type part struct {
	*call
	to node
}

// ask makes hidden calls at once, on behalf of the newest call, and waits until each has its reply.
func (c *client) ask(parts ...part) error {
	if err := c.awaitTurn(); err != nil {
		return err
	}
	c.mu.Lock()
	for _, p := range slices.Backward(parts) {
		c.insert(p.call)
	}
	c.mu.Unlock()
	for _, p := range parts {
		if _, err := c.send(p.call, p.to, nil, p.request); err != nil {
			return err
		}
	}
	return c.awaitTurn()
}

// askOwn makes one hidden call on the client's own link, which is at the given node if it has to be borrowed.
func (c *client) askOwn(to node, request []byte) (resp.Value, error) {
	p := c.newPart(to, own, request)
	if err := c.ask(p); err != nil {
		return nil, err
	}
	return p.reply, nil
}

func (c *client) newPart(to node, route route, request []byte) part {
	k := c.newCall(lookup(request), hidden)
	k.route, k.request = route, request
	return part{k, to}
}
