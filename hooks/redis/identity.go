package redis

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
)

const (
	// trialDials is how many connections in a row must look like one server's before they are taken for that.
	trialDials = 8
	// inferredPrefix starts a server's name that is not its run id.
	inferredPrefix = "~"
)

// trail tells servers apart for users who may not read the run id. HELLO needs no permission and gives the
// connection's id, and a server numbers its connections upwards. So a later connection whose id is no higher, or
// whose peer is another, has met another server.
type trail struct {
	mu      sync.Mutex
	last    footprint
	tried   int  // the last lap that has passed a trial
	several bool // a trial has met two servers
}

// footprint is the highest connection id of a server. Each change of server begins a new lap.
type footprint struct {
	lap  int
	peer netip.AddrPort
	id   int64
}

// differ reports whether two names are known to be those of different servers.
func differ(a, b string) bool {
	return a != b && a != "" && b != "" && strings.HasPrefix(a, inferredPrefix) == strings.HasPrefix(b, inferredPrefix)
}

func (t *trail) position() footprint {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last
}

// follow returns the lap of a new connection's server. Only ids from before its dial began must be lower than its own.
func (t *trail) follow(g greeting) (lap int, tried, several bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g.peer != t.last.peer || g.before.lap == t.last.lap && g.id <= g.before.id {
		t.last = footprint{lap: t.last.lap + 1, peer: g.peer}
	}
	t.last.id = max(t.last.id, g.id)
	return t.last.lap, t.tried == t.last.lap, t.several
}

func (t *trail) judge(lap int, several bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tried, t.several = lap, t.several || several
}

// mustTellServers reports whether the upstream's address may lead to several servers that clients must not mix.
func (h *hook) mustTellServers() bool {
	return h.bindsToServer() && !h.table.SingleServer && !h.table.Upstream.IsUnix()
}

func (h *hook) mustInfer(g greeting) bool {
	return g.server == "" && g.id > 0 && !g.busy && h.mustTellServers()
}

func lapName(lap int) string { return fmt.Sprint(inferredPrefix, lap) }

// serverOf returns the name of a new link's server, or "".
func (h *hook) serverOf(g greeting) string {
	if !h.mustInfer(g) {
		return g.server
	}
	lap, _, _ := h.trail.follow(g)
	return lapName(lap)
}

// inferServer names the server of a proof's connection, or returns "" if several take turns at its address. The
// first time that it meets a server, it closes l and makes a trial.
func (h *hook) inferServer(ctx context.Context, at node, l *link, login []byte, g greeting) (string, error) {
	lap, tried, several := h.trail.follow(g)
	if !tried && !several {
		_ = l.Close()
		for dials := 1; dials < trialDials && !several; dials++ {
			other, g, err := h.greet(ctx, at, greeter{login: login})
			if err != nil {
				return "", err
			}
			_ = other.Close()
			next, _, _ := h.trail.follow(g)
			several = next != lap
		}
		h.trail.judge(lap, several)
	}
	if several {
		return "", nil
	}
	return lapName(lap), nil
}
