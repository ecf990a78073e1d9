package redis

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// largeRequest is where a request stops being gathered for a shared link. Servers limit requests to no less than
	// 1 MiB, so a whole one that is shared can never make the server close the link.
	largeRequest = 128 << 10
	// maxInline is the server's own limit on a line.
	maxInline = 64 << 10
	// maxBulk is the server's default limit on an argument.
	maxBulk = 512 << 20
	// keptArgs is how many arguments an idle client keeps room for.
	keptArgs = 32
)

// client is one client connection.
type client struct {
	hook *hook
	co   *multiplex.Coroutine
	conn *socket.Conn
	out  outbox

	// Its own goroutine's.
	state
	layout    *layout // stays the same while calls are in flight, so that those for one key go one way
	args      [][]byte
	unflushed []*link
	busy      bool // other clients were waiting on one of those links
	written   []written
	tx        transaction

	opaque  atomic.Bool // bytes pass both ways unread, on its own link, for good
	waiting atomic.Bool
	wake    chan struct{}

	mu               sync.Mutex
	head, tail       *call
	newest, previous *call // the last two that the client made, until they are done
	load             int   // the weight of the calls in the queue
	writes           int   // how many of them may change data
	held             int   // bytes of replies that wait for their turn
	failure          error // why the client is being disconnected
	server           string
	lastAccount      *account // of its last borrow

	own     *lease // its dedicated link
	ownUses int    // calls in flight on it, and holds by useOwn
	pins    pins
}

func newClient(h *hook, co *multiplex.Coroutine) *client {
	return &client{hook: h, co: co, conn: co.Client, out: outbox{conn: co.Client}, wake: make(chan struct{}, 1)}
}

// serve reads calls and starts them, until the client's input ends or something fails.
func (c *client) serve() error {
	for {
		b := c.conn.Buffered()
		args, n, err := resp.ParseRequest(b, c.args[:0])
		if c.args = nil; cap(args) <= keptArgs {
			c.args = args
		}
		switch {
		case err == nil && !resp.IsInline(b):
			c.conn.Discard(n)
			err = c.start(args, b[:n])
		case err == nil && n <= maxInline:
			c.conn.Discard(n)
			err = c.start(args, resp.AppendRequest(nil, args...))
		case len(b) == 0:
			err = c.fill()
		case errors.Is(err, resp.ErrIncomplete):
			err = c.readRest(args)
		default:
			// Only the server can say how it answers this.
			return c.passThrough(nil)
		}
		if err != nil {
			return err
		}
	}
}

// fill sends all that is ready, and waits for more input.
func (c *client) fill() error {
	clear(c.args[:cap(c.args)]) // they would keep a buffer alive
	for {
		c.flush()
		err := c.conn.Fill()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return ended(err)
		}
		_ = c.conn.SetReadDeadline(time.Time{})
		if err := c.await(func() bool { return true }); err != nil {
			return err
		}
	}
}

// interruptRead makes fill look at the queue and at c.failure.
func (c *client) interruptRead() { _ = c.conn.SetReadDeadline(time.Unix(1, 0)) }

func (c *client) flush() {
	for _, l := range c.unflushed {
		l.flush(c.busy)
	}
	clear(c.unflushed)
	c.unflushed, c.busy = c.unflushed[:0], false
	c.out.flush()
}

// start takes one whole request. Its bytes are valid only until the next read.
func (c *client) start(args [][]byte, request []byte) error {
	if len(args) == 0 {
		return nil
	}
	k, err := c.admit(command.Lookup(args), request)
	if err != nil {
		return err
	}
	if changesState(k.cmd.Kind) {
		return c.changeState(k, args, request)
	}
	if err := c.identify(); err != nil {
		return err
	}
	if k.cmd.Kind == command.Echo && c.isLivenessCheck(args) {
		if answered, err := c.checkLiveness(k, args); answered || err != nil {
			return err
		}
	}
	if c.inCluster() {
		return c.startInCluster(k, args, request)
	}
	if k.cmd.Pure && c.hook.overlap.Watches(c.co) && c.mayOverlap(k, request) {
		return c.overlapRead(k, args, request)
	}
	return c.relay(k, args, request)
}

// admit queues a call for the request, once there is room for it.
func (c *client) admit(cmd *command.Command, request []byte) (*call, error) {
	k := c.newCall(cmd, asked)
	k.text, k.weight = appendText(k.text, cmd, request), max(len(request), minWeight)
	k.muted, c.skipReply = c.repliesOff || c.skipReply, false
	full, err := c.push(k)
	if full {
		err = c.await(func() bool { return c.load <= window/2 || c.previous == nil })
	}
	return k, err
}

// identify makes a client that has not logged in the anonymous user's, and picks up changes of the layout.
func (c *client) identify() (err error) {
	if c.account == nil {
		if c.account, err = c.login(nil); err != nil {
			return err
		}
	}
	if current := c.hook.layout.Load(); current != c.layout {
		err = c.awaitTurn()
		c.layout = c.hook.layout.Load()
	}
	return err
}

// relay sends a call to the one server: on a shared link if it is harmless there, and else on the client's own.
func (c *client) relay(k *call, args [][]byte, request []byte) error {
	switch k.cmd.Kind {
	case command.Shared, command.Echo:
		if k.route = shared; c.account.dedicated.Load() != nil || c.hasOwn() {
			k.route = own
		}
	case command.Wait:
		return c.wait(k, request)
	default:
		if opaque, err := c.prepareOwn(k, args); err != nil {
			return err
		} else if opaque {
			return c.passThrough(request)
		}
	}
	return c.forward(k, c.layout.home(), args, request)
}

// forward sends a client's call as it stands.
func (c *client) forward(k *call, to node, args [][]byte, request []byte) error {
	cmd := k.cmd
	c.co.Relay(multiplex.Effect(!cmd.Reads))
	l, err := c.send(k, to, nil, request)
	if err == nil && !cmd.Reads {
		c.noteWrite(l, cmd, args)
	}
	return err
}
