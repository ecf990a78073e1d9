package mysql

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// spareLife is how long a greeted connection waits for a login. Servers allow 5 s or more.
const spareLife = 3 * time.Second

// greeter knows how the upstream greets, which clients must be told before they have named a user.
type greeter struct {
	latest atomic.Pointer[wire.Greeting]
	heard  moment
	// spare was opened only for its greeting. The next login continues it, and so costs no connection.
	spare atomic.Pointer[upstream]
	// wasted means that no login has followed the last spare. Servers block a host
	// after many unfinished handshakes in a row, which a port probe must not cause.
	wasted atomic.Bool
}

// greeting returns the upstream's greeting, and reads it anew if the next login needs a proof anyway.
func (h *hook) greeting() (*wire.Greeting, error) {
	g := &h.greeter
	usable := func() bool {
		return g.latest.Load() != nil && (g.heard.get() >= h.oldestProof() || g.wasted.Load() || h.full())
	}
	if !usable() {
		result := <-h.share("greeting", func() (*account, error) {
			if usable() {
				return nil, nil
			}
			return nil, h.openSpare()
		})
		// A server that is full or blocks new connections may still serve those in the pool.
		if result.Err != nil && (g.latest.Load() == nil || !isRefusal(result.Err)) {
			return nil, result.Err
		}
	}
	return g.latest.Load(), nil
}

func (h *hook) openSpare() (err error) {
	ctx, cancel := h.service.DialContext()
	defer cancel()
	g := &h.greeter
	for attempt, address := range h.addresses(ctx) {
		var u *upstream
		if u, err = h.greet(attempt, address); err == nil {
			g.hear(u.greeting)
			g.wasted.Store(true)
			g.discardSpare()
			g.spare.Store(u)
			time.AfterFunc(spareLife, func() {
				if g.spare.CompareAndSwap(u, nil) {
					_ = u.Conn.Close()
				}
			})
			return nil
		}
		err = h.failedToReach(address, err)
	}
	return err
}

func (g *greeter) hear(greeting wire.Greeting) {
	g.latest.Store(&greeting)
	g.heard.mark()
}

func (g *greeter) takeSpare(address socket.Address) *upstream {
	u := g.spare.Load()
	if u == nil || u.address != address || !g.spare.CompareAndSwap(u, nil) {
		return nil
	}
	if !u.Conn.Quiet() {
		_ = u.Conn.Close()
		return nil
	}
	return u
}

func (g *greeter) discardSpare() {
	if u := g.spare.Swap(nil); u != nil {
		_ = u.Conn.Close()
	}
}

// greet connects to address, and reads its greeting.
func (h *hook) greet(ctx context.Context, address socket.Address) (*upstream, error) {
	conn, err := socket.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	u := &upstream{link: link{Conn: conn}, hook: h, address: address}
	u.interrupts.upstream, u.resumes = u, u.interrupts.resumes
	err = u.within(ctx, func() error {
		p, err := u.read(maxLoginPacket)
		if err == nil {
			u.greeting, err = wire.ParseGreeting(p)
		}
		return err
	})
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return u, nil
}
