package http

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Why a target is refused.
var (
	errOwnListener = errors.New("the target is one of the proxy's own listeners")
	errConfined    = errors.New("a listener off loopback reaches no loopback or link-local address")
)

// awsMetadata is the one metadata address that is not link-local.
var awsMetadata = netip.MustParseAddr("fd00:ec2::254")

// endpoint is the pool's key, and so what max_connections counts by. What is
// spoken on a connection is settled by its first borrower; see need.
type endpoint struct {
	address socket.Address
	// confined keeps clients of a listener off loopback from connections that were not checked for them.
	confined bool
	// viaParent says how a parent proxy is used, and alias by which name it may know the address.
	viaParent parentUse
	alias     string
}

// target is where a call goes.
type target struct {
	endpoint
	name string // that the server's certificate must bear; empty without TLS
}

func (h *hook) targetOf(o origin, confined bool) target {
	to := target{endpoint: endpoint{address: o.address, confined: confined}}
	if o.secure {
		to.name = o.address.Host()
	}
	if h.parent != nil {
		to.endpoint = h.parent.reach(to.endpoint, "", !o.secure)
	}
	return to
}

// dialWhile returns a dial that ends with open. One that has lost a race
// has no borrower left, and would hold up a stop until connect_timeout.
func (h *hook) dialWhile(open context.Context) func(context.Context, endpoint) (*upstream, error) {
	return func(ctx context.Context, to endpoint) (*upstream, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		return h.dial(ctx, to)
	}
}

// dial opens a connection on which nothing has been said yet.
func (h *hook) dial(ctx context.Context, to endpoint) (*upstream, error) {
	switch {
	case to.viaParent != notUsed:
		return h.dialParent(ctx, to)
	case to.address.IsUnix():
		conn, err := socket.Dial(ctx, to.address)
		return newUpstream(conn), err
	}
	// The check runs on each resolved address, so no name or spelling gets around it.
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return h.mayReach(resolved, to.confined)
	}}
	conn, err := dialer.DialContext(ctx, "tcp", to.address.Target)
	if err != nil {
		return nil, err
	}
	up := newUpstream(socket.NewConn(conn))
	if _, err := netip.ParseAddr(to.address.Host()); err != nil {
		up.resolved, up.ip = to.address.Host(), up.conn.Peer().Addr.Addr()
	}
	_, up.ownListener = h.ownListener(conn.RemoteAddr().(*net.TCPAddr).AddrPort())
	return up, nil
}

// mayReach is the whole policy on targets.
func (h *hook) mayReach(to netip.AddrPort, confined bool) error {
	ip := to.Addr().Unmap().WithZone("")
	if confined && (ip.IsLoopback() || ip.IsUnspecified() || ip.IsLinkLocalUnicast() || ip.IsMulticast() || ip == awsMetadata) {
		return errConfined
	}
	own, isOwn := h.ownListener(to)
	table, _ := own.Table.(*Table)
	// A hooked script may call a route's listener. The operator chose a route's upstream, so only a loop is refused there.
	isRoute := table != nil && table.Upstream != ""
	if isOwn && (listensOn(h.table, int(to.Port())) || h.route == nil && (confined || !isRoute)) {
		return errOwnListener
	}
	return nil
}

// ownListener returns the proxy's listener at to, if it has one.
func (h *hook) ownListener(to netip.AddrPort) (multiplex.Listener, bool) {
	for _, own := range h.service.Runtime.Listeners() {
		bound, ok := own.Addr.(*net.TCPAddr)
		if ok && bound.Port == int(to.Port()) && accepts(bound.AddrPort().Addr().Unmap(), to.Addr().Unmap().WithZone("")) {
			return own, true
		}
	}
	return multiplex.Listener{}, false
}

// accepts reports whether a connection to ip would reach a socket bound to bound.
func accepts(bound, ip netip.Addr) bool {
	if !bound.IsUnspecified() {
		return bound == ip || ip.IsUnspecified()
	}
	own, err := net.InterfaceAddrs()
	return err != nil || ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

func listensOn(table *Table, port int) bool {
	return slices.ContainsFunc(table.Listen, func(address socket.Address) bool { return portOf(address) == port })
}

// portOf returns 0 for a socket file.
func portOf(address socket.Address) int {
	_, text, _ := net.SplitHostPort(address.Target)
	port, _ := strconv.Atoi(text)
	return port
}

// offLoopback reports whether client came by a listener that other hosts can reach.
func (h *hook) offLoopback(client *socket.Conn) bool {
	local, ok := client.LocalAddr().(*net.TCPAddr)
	return ok && (!local.IP.IsLoopback() || slices.ContainsFunc(h.table.Listen, func(address socket.Address) bool {
		return !address.IsLocal() && portOf(address) == local.Port
	}))
}
