package http

import (
	"net/netip"
	"slices"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// detour is the way around an address that is down. Hooked curl gives the proxy only a name's first
// address, and the name itself only once it is connected. So a stand-in is found by guessing the name,
// and the client's target stays the given address until steer has seen that the guess fits.
type detour struct {
	given, standIn endpoint
	name           string // by which the target was last steered
}

// steer sets the target's address for the name that the client shows, by SNI or Host.
func (cl *client) steer(name string) {
	d := cl.detour
	name = canonicalHost(name)
	if d == nil {
		cl.hook.names.note(cl.target.address, name)
		return
	}
	if name == d.name {
		return
	}
	d.name, cl.target.endpoint = name, d.given
	standIns := cl.hook.standIns(name, d.given)
	if len(standIns) == 0 {
		return // the given address may be only slow, and otherwise fails the call
	}
	cl.hook.names.note(d.given.address, name)
	if slices.Contains(standIns, d.standIn) {
		cl.target.endpoint = d.standIn
		return
	}
	// The guess was another name on the same address.
	o := opening{client: cl, hooked: true, name: name}
	defer o.letGo()
	if o.prove() == nil && cl.detour != nil {
		cl.detour.name, cl.target.endpoint = name, cl.detour.standIn
	}
}

// standIns returns where a call to name may go when given is down.
func (h *hook) standIns(name string, given endpoint) (all []endpoint) {
	address, _ := netip.ParseAddrPort(given.address.Target) // anything else has no siblings
	for _, ip := range h.names.siblings(name, address.Addr()) {
		to := endpoint{address: socket.TCP(netip.AddrPortFrom(ip, address.Port()).String()), confined: given.confined}
		if h.parent == nil || h.parent.reach(to, "", false) == to {
			all = append(all, to)
		}
	}
	return all
}
