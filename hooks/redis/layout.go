package redis

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"
	"unique"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// demotedGrace lets the calls in flight at a former primary finish before its links are closed.
const demotedGrace = 500 * time.Millisecond

// node is a server's address, in a form that is cheap to compare.
type node = unique.Handle[socket.Address]

func nodeAt(address socket.Address) node { return unique.Make(address) }

// layout says where calls go. It never changes; a new one takes its place.
type layout struct {
	// nodes are the primaries, in the order of their first slots. There is at least one.
	nodes []node
	// slots holds each slot's index in nodes. It is nil unless the upstream is a cluster.
	slots *[command.Slots]uint16
	// unmapped is the error with which the cluster refused its map. Slots are then learned from redirects alone.
	unmapped resp.Value
}

// home is where calls without a key go. Proxies agree on it, so PUBLISH counts the subscribers of them all.
func (y *layout) home() node { return y.nodes[0] }

func (y *layout) owner(slot int) node { return y.nodes[y.slots[slot]] }

func (y *layout) nodeFor(cmd *command.Command, args [][]byte) node {
	if at := cmd.Key(args); at > 0 {
		return y.owner(command.Slot(args[at]))
	}
	return y.home()
}

// assign gives slots to a node, in a layout that is still being made.
func (y *layout) assign(from, to int64, owner node) {
	i := slices.Index(y.nodes, owner)
	if i < 0 {
		i, y.nodes = len(y.nodes), append(y.nodes, owner)
	}
	for slot := max(from, 0); slot <= min(to, command.Slots-1); slot++ {
		y.slots[slot] = uint16(i)
	}
}

// bindsToServer reports whether a client stays with its first server. With Sentinel or a cluster, it follows the data.
func (h *hook) bindsToServer() bool { return h.sentinel == nil && h.layout.Load().slots == nil }

// candidates returns the nodes that can prove a login.
func (h *hook) candidates(ctx context.Context) ([]node, error) {
	if h.sentinel != nil {
		if err := h.sentinel.await(ctx); err != nil {
			return nil, err
		}
		return h.layout.Load().nodes, nil
	}
	nodes := slices.Clone(h.layout.Load().nodes)
	for _, address := range h.table.addresses() {
		if !slices.Contains(nodes, nodeAt(address)) {
			nodes = append(nodes, nodeAt(address))
		}
	}
	return nodes, nil
}

// changeLayout puts what change returns in place, unless that is nil, and lets go of nodes that are no longer in it.
func (h *hook) changeLayout(change func(old *layout) *layout) {
	h.layoutMu.Lock()
	defer h.layoutMu.Unlock()
	old := h.layout.Load()
	next := change(old)
	if next == nil {
		return
	}
	h.layout.Store(next)
	gone := func(n node) bool { return slices.Contains(old.nodes, n) && !slices.Contains(h.layout.Load().nodes, n) }
	if slices.ContainsFunc(old.nodes, gone) {
		h.pool.Retire(func(key linkKey) bool { return gone(key.node) })
		h.cancelDials(gone)
		// Subscribers and blocked clients would wait there for ever, and so would everyone if the node is frozen.
		time.AfterFunc(demotedGrace, func() { h.closeLinks(func(l *link) bool { return gone(l.key.node) }) })
	}
}

// dial is a connection being set up. If its node is frozen, every login may be waiting for it.
type dial struct {
	to     node
	cancel context.CancelCauseFunc
}

// whileInLayout returns a context that ends if the node is dropped from the layout before done is called.
func (h *hook) whileInLayout(ctx context.Context, to node) (_ context.Context, done func()) {
	d := &dial{to: to}
	ctx, d.cancel = context.WithCancelCause(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dials[d] = struct{}{}
	return ctx, func() {
		d.cancel(nil)
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.dials, d)
	}
}

func (h *hook) cancelDials(gone func(node) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for d := range h.dials {
		if gone(d.to) {
			d.cancel(errNotPrimary)
		}
	}
}

// learnSlots takes a node's reply to CLUSTER SLOTS.
func (h *hook) learnSlots(from node, reply resp.Value) {
	next := &layout{slots: new([command.Slots]uint16)}
	var ranges [][]resp.Value
	for _, entry := range reply.Elements() {
		if fields := entry.Elements(); len(fields) >= 3 && len(fields[2].Elements()) >= 2 {
			ranges = append(ranges, fields)
		}
	}
	slices.SortFunc(ranges, func(a, b []resp.Value) int { return int(a[0].Int() - b[0].Int()) })
	for _, fields := range ranges {
		primary := fields[2].Elements()
		next.assign(fields[0].Int(), fields[1].Int(), peerOf(from, string(primary[0].Text()), primary[1].Int()))
	}
	h.changeLayout(func(old *layout) *layout {
		switch {
		case len(next.nodes) == 0 && old.slots == nil:
			if next.nodes = []node{from}; reply.IsError() {
				next.unmapped = reply
			}
		case len(next.nodes) == 0, old.slots != nil && *old.slots == *next.slots && slices.Equal(old.nodes, next.nodes):
			return nil
		}
		return next
	})
}

// learnMove takes a MOVED.
func (h *hook) learnMove(slot int, to node) {
	h.changeLayout(func(old *layout) *layout {
		if old.owner(slot) == to {
			return nil
		}
		next := &layout{nodes: slices.Clone(old.nodes), slots: new(*old.slots), unmapped: old.unmapped}
		next.assign(int64(slot), int64(slot), to)
		return next
	})
}

// peerOf returns the node that another has named. An unknown host is the same as the other's.
func peerOf(other node, host string, port int64) node {
	if host == "" || host == "?" {
		host = other.Value().Host()
	}
	return nodeAt(socket.TCP(net.JoinHostPort(host, strconv.FormatInt(port, 10))))
}
