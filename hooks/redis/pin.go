package redis

import (
	"bytes"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
)

// Why a client is pinned for good.
const (
	pinOwning        = "connection identity"
	pinUnknown       = "unknown command"
	pinLogin         = "login"
	pinOpaque        = "unparsed stream"
	pinUnknownServer = "unknown server"
)

// pins is what a client has left on its own link. It is read from the replies, since only they tell what the server did.
type pins struct {
	multi, watch, tracking, monitor bool
	channels, patterns, shards      int64
	forGood                         string

	resp3      bool // the link's protocol, which tells how messages look
	sentMulti  bool // a MULTI may be in flight
	discardEnd bool // the link no longer matches its key, or may still get invalidations
}

func (p *pins) subscribed() bool { return p.channels+p.patterns+p.shards > 0 }

// reason says why the link cannot be released, or "" if it can.
func (p *pins) reason() string {
	switch {
	case p.forGood != "":
		return p.forGood
	case p.multi:
		return "transaction"
	case p.watch:
		return "watch"
	case p.subscribed():
		return "subscription"
	case p.tracking:
		return "tracking"
	case p.monitor:
		return "monitor"
	}
	return ""
}

// apply notes what k has done, by the start of its reply.
func (p *pins) apply(k *call, reply resp.Value) {
	ok := reply.HasPrefix("+OK")
	switch kind := k.cmd.Kind; {
	case reply.HasPrefix("-ERR Protocol error"):
		p.forGood = pinOpaque // the server closes the link next, and the client with it
	case kind == command.Multi && ok:
		p.multi = true
	case kind == command.Watch && ok:
		p.watch = true
	case kind == command.Unwatch && ok:
		p.watch = false
	case kind == command.Discard && ok,
		// An EXEC that is refused ends the transaction too, with EXECABORT.
		kind == command.Exec && !reply.HasPrefix("-ERR") && !reply.HasPrefix("-NO"):
		p.multi, p.watch = false, false
	case kind == command.Tracking && ok:
		p.tracking, p.discardEnd = k.turnOn, true
	case kind == command.Monitor && ok:
		p.monitor = true
	case kind == command.Hello && !reply.IsError():
		p.resp3, p.discardEnd = reply[0] == '%', true
	case kind == command.Reset && !reply.IsError():
		*p = pins{forGood: p.forGood, discardEnd: true}
	case changesState(kind) && kind != command.GetName && kind != command.Reply && !reply.IsError():
		p.discardEnd = true
	case kind == command.Owning && !reply.IsError():
		p.forGood = pinOwning
	case kind == command.Unknown && !neverRan(reply):
		p.forGood = pinUnknown
	}
}

func neverRan(reply resp.Value) bool {
	return reply.HasPrefix("-ERR unknown ") || reply.HasPrefix("-ERR wrong number of arguments") ||
		reply.HasPrefix("-NOPERM") || reply.HasPrefix("-NOAUTH")
}

// confirm notes a confirmation such as ["subscribe", channel, count], and returns how many of its kind are left.
// The count covers channels and patterns together.
func (p *pins) confirm(word []byte, count int64) int64 {
	switch {
	case word[0] == 'p':
		p.patterns = count - p.channels
		return p.patterns
	case bytes.HasPrefix(word, []byte("ss")), bytes.HasPrefix(word, []byte("sun")):
		p.shards = count
		return count
	}
	p.channels = count - p.patterns
	return p.channels
}

// openPinned looks at a frame on the client's own link, where k, if not nil, is the oldest call in flight. It
// reports false for k's one ordinary reply.
func (c *client) openPinned(k *call, b resp.Value) (f frame, handled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &c.pins
	if k != nil && k.skip > 0 {
		return frame{}, false
	}
	unasked := k == nil || b[0] == '>' || p.monitor && b[0] == '+' && b[1]-'0' <= 9
	subscribing := k != nil && (k.cmd.Kind == command.Subscribe || k.cmd.Kind == command.Unsubscribe)
	if b[0] == '>' || b[0] == '*' && !p.resp3 && (subscribing || p.subscribed()) {
		word, known := b.Head(command.MaxName)
		if !known {
			return frame{}, true
		}
		unasked = unasked || bytes.HasSuffix(word, []byte("message"))
		if bytes.HasSuffix(word, []byte("subscribe")) {
			confirmation := b.Elements()
			if len(confirmation) < 3 {
				return frame{}, true
			}
			left := p.confirm(word, confirmation[2].Int())
			if subscribing && command.Is(word, k.cmd.Name) {
				k.confirm--
				return frame{call: k, last: k.confirm == 0 || k.confirm < 0 && left <= 0}, true
			}
			unasked = true
		}
	}
	if !unasked {
		p.apply(k, b)
		return frame{}, false
	}
	k = c.newCall(nil, pushed)
	if c.failure == nil {
		c.insert(k)
	}
	return frame{call: k, last: true}, true
}

func (c *client) hasOwn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.own != nil
}

// settledPins returns the pins as all earlier calls have left them, and whether the client has a link of its own.
func (c *client) settledPins() (p pins, pinned bool, err error) {
	if c.hasOwn() {
		err = c.awaitTurn()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pins, c.own != nil, err
}

// prepareOwn readies a call for the client's own link. It reports opaque if the replies cannot be followed from
// here on: what is queued in a transaction takes effect unseen, and a second MONITOR gets no reply.
func (c *client) prepareOwn(k *call, args [][]byte) (opaque bool, err error) {
	k.route = own
	switch k.cmd.Kind {
	case command.Opaque:
		return true, nil
	case command.Subscribe, command.Unsubscribe:
		k.confirm = len(args) - 1
	case command.Tracking:
		k.turnOn = len(args) > 2 && command.Is(args[2], "ON")
	case command.Monitor:
	default:
		return false, nil
	}
	c.mu.Lock()
	p := c.pins
	c.mu.Unlock()
	if p.sentMulti || k.cmd.Kind == command.Monitor {
		p, _, err = c.settledPins()
	}
	return p.multi || p.monitor && k.cmd.Kind == command.Monitor, err
}

// useOwn returns the client's own link, which it borrows at the given node if there is none. The link is kept at
// least until k is done; or if k is nil, until dropOwn.
func (c *client) useOwn(k *call, at node) (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Calls on shared links must not be overtaken. While it is pinned, a client has some only in a cluster.
	if c.own == nil && c.failure == nil {
		c.mu.Unlock()
		lease, err := c.borrowOwn(k, at)
		c.mu.Lock()
		if err != nil {
			return nil, err
		}
		c.own, c.pins = lease, pins{resp3: c.resp3}
		if reason := c.account.dedicated.Load(); reason != nil && *reason == pinUnknownServer {
			c.pins.forGood = pinUnknownServer
		}
		lease.Conn.owner.Store(c)
	}
	if c.failure != nil {
		c.releaseOwn(false)
		return nil, c.failure
	}
	c.ownUses++
	if k != nil {
		k.link = c.own.Conn
		c.pins.sentMulti = c.pins.sentMulti || k.cmd.Kind == command.Multi
	}
	return c.own.Conn, nil
}

func (c *client) borrowOwn(k *call, at node) (*lease, error) {
	if k == nil || k.role == asked && k.attempts == 0 {
		if err := c.awaitTurn(); err != nil {
			return nil, err
		}
	}
	return c.borrow(c.key(at, own))
}

// dropOwn ends a use that belongs to no call.
func (c *client) dropOwn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unuseOwn()
}

// unuseOwn releases the client's own link if this was its last use and nothing pins it. The caller holds the lock.
func (c *client) unuseOwn() {
	if c.own == nil {
		return
	}
	reason := c.pins.reason()
	if c.ownUses--; c.ownUses == 0 && reason == "" {
		c.releaseOwn(!c.pins.discardEnd)
	}
	c.co.Pin(reason)
}

func (c *client) releaseOwn(reusable bool) {
	if c.own != nil {
		c.own.Conn.owner.Store(nil)
		c.own.Release(reusable)
		c.own, c.ownUses, c.pins = nil, 0, pins{}
	}
}

// pinForGood keeps the client's own link, which it must have, until the client leaves.
func (c *client) pinForGood(reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pins.forGood = reason
	c.co.Pin(reason)
}
