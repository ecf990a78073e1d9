package http

import (
	"net/netip"
	"slices"
)

// class is how far inward an address lies. A site's guard against request forgery checks one address
// and pins it, so a stand-in must be of the same class, or a hostile name could lead the call inward.
type class uint8

const (
	special class = iota // neither has a stand-in nor is one
	loopback
	linkLocal
	private
	public
)

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// notPublic look like public addresses, but lead into a local network or wrap an IPv4 address (RFC 6890).
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"),
		netip.MustParsePrefix("2002::/16"),
	}
)

// classOf takes an unmapped address.
func classOf(ip netip.Addr) class {
	switch {
	case ip.IsLoopback():
		return loopback
	case ip.IsLinkLocalUnicast():
		return linkLocal
	case ip.IsPrivate() && ip != awsMetadata:
		return private
	case !ip.IsGlobalUnicast(), ip.Is6() && !globalIPv6.Contains(ip),
		slices.ContainsFunc(notPublic, func(network netip.Prefix) bool { return network.Contains(ip) }):
		return special
	}
	return public
}
