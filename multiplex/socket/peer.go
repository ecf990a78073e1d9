package socket

import (
	"fmt"
	"net"
	"net/netip"
)

// Peer is what the kernel says of the other end of a connection.
type Peer struct {
	PID  int            // 0 over TCP, and from another pid namespace
	UID  int            // -1 over TCP
	Addr netip.AddrPort // zero on a unix socket
}

// Peer asks the kernel who is at the other end.
func (c *Conn) Peer() Peer {
	peer := Peer{UID: -1}
	switch address := c.RemoteAddr().(type) {
	case *net.TCPAddr:
		peer.Addr = netip.AddrPortFrom(address.AddrPort().Addr().Unmap().WithZone(""), address.AddrPort().Port())
	case *net.UnixAddr:
		_ = c.raw.Control(func(fd uintptr) {
			if pid, uid, err := credentials(fd); err == nil {
				peer.PID, peer.UID = pid, uid
			}
		})
	}
	return peer
}

// IsUnix reports whether the peer came by a socket file.
func (p Peer) IsUnix() bool { return !p.Addr.IsValid() }

// IsLocal reports whether the peer came by a socket file or from loopback.
func (p Peer) IsLocal() bool { return p.IsUnix() || p.Addr.Addr().IsLoopback() }

func (p Peer) String() string {
	if p.IsUnix() {
		return fmt.Sprintf("pid %d", p.PID)
	}
	return p.Addr.String()
}
