package redis

import (
	"errors"
	"time"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
)

// probePause keeps a server that closes every new connection from being dialed in a tight loop.
const probePause = 100 * time.Millisecond

// idleClients calls visit, under the client's lock, for each client of a server that has no link now. The others
// learn of a loss from their own links.
func (h *hook) idleClients(server string, visit func(*client)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.clients {
		c.mu.Lock()
		if c.lastAccount != nil && c.server == server && c.own == nil && c.newest == nil {
			visit(c)
		}
		c.mu.Unlock()
	}
}

// afterLoss finds out what the loss of a shared link means for its idle clients. If the server is still there and
// still accepts them, nothing. Otherwise they must see a close now, so that persistent connections are renewed.
func (h *hook) afterLoss(lost *link) {
	h.accounts.expire()
	anyone := false
	h.idleClients(lost.server, func(*client) { anyone = true })
	if !anyone || !h.bindsToServer() {
		return
	}
	time.Sleep(probePause - time.Since(lost.opened))
	lease, err := h.pool.Borrow(nil, lost.key, nil)
	if err == nil {
		same := lease.Conn.server == lost.server
		lease.Release(true)
		if same {
			return
		}
	}
	var refused refusal
	onlyAccount := errors.As(err, &refused)
	h.idleClients(lost.server, func(c *client) {
		if !onlyAccount || c.lastAccount == lost.key.account {
			c.abortLocked(errLinkLost)
		}
	})
}

// noticeDemotion lets go of a server that has become a replica, where a name or a balancer now leads to the new
// primary. It does so at most once a second, since the upstream may be meant to be a replica.
func (h *hook) noticeDemotion(l *link, reply resp.Value) {
	if !reply.HasPrefix("-READONLY") || h.sentinel != nil {
		return
	}
	if now := time.Now().Unix(); h.lastDemote.Swap(now) != now {
		h.pool.RetireIf(func(other *link) bool { return other.server == l.server && other.key.node == l.key.node })
		time.AfterFunc(probePause, func() { h.afterLoss(l) }) // by when this reply's client is idle
	}
}
