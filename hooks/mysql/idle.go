package mysql

import "time"

// idleCheckEvery is how late a client may be closed. wait_timeout counts in whole seconds.
const idleCheckEvery = time.Second / 2

// A server closes a session that is idle for its wait_timeout, and drivers that pool connections look for that close
// before they send a call. A pinned client is left to its server.

// rest starts the client's wait_timeout.
func (c *client) rest() {
	if c.up == nil && c.realm != nil && c.state.variables.waitTimeout > 0 {
		c.idleUntil.set(now() + c.state.variables.waitTimeout)
	}
}

// wake stops it, and reports whether that was in time.
func (c *client) wake(t instant) bool {
	until := instant(c.idleUntil.at.Swap(0))
	return until == 0 || t <= until
}

// closeIdlers runs until the hook is closed.
func (h *hook) closeIdlers() {
	ticker := time.NewTicker(idleCheckEvery)
	defer ticker.Stop()
	for {
		select {
		case <-h.closed:
			return
		case <-ticker.C:
			for _, c := range h.clients.expired(now()) {
				c.co.Disconnect()
			}
		}
	}
}

// expired returns the clients whose time is up. None of them can wake any more.
func (d *directory) expired(t instant) (idlers []*client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		until := &e.client.idleUntil
		if at := until.get(); at > 0 && at < t && until.at.CompareAndSwap(int64(at), -1) {
			idlers = append(idlers, e.client)
		}
	}
	return idlers
}
