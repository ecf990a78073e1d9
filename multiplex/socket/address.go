package socket

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// maxPath is the longest path that fits a unix socket address with its NUL.
const maxPath = len(syscall.RawSockaddrUnix{}.Path) - 1

var hostName = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]*)$`)

// Address is a place to listen on or to dial, written "host:port" or "unix:/path".
type Address struct {
	Network string // "tcp" or "unix"
	Target  string // host:port, or the path
}

// TCP returns the address of a host:port, unchecked.
func TCP(hostPort string) Address { return Address{Network: "tcp", Target: hostPort} }

// Unix returns the address of a socket file, unchecked.
func Unix(path string) Address { return Address{Network: "unix", Target: path} }

// ParseAddress reads an address. Its errors name the fix.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		if strings.HasPrefix(path, "///") {
			path = path[2:]
		}
		return Unix(path), CheckPath(path)
	}
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "./") {
		return Address{}, fmt.Errorf("%q is a path; write a unix socket as %q", text, "unix:"+text)
	}
	if strings.Contains(text, "://") || strings.Contains(text, "@") {
		// Not quoted, since a URL may hold a password.
		return Address{}, errors.New(`this is a URL, not an address; write only "host:port" or "unix:/path"`)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return Address{}, fmt.Errorf(`%q is not an address; write "host:port", "[ipv6]:port" or "unix:/path"`, text)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return Address{}, fmt.Errorf("%q has a bad port; use a number from 1 to 65535", text)
	}
	if _, err := netip.ParseAddr(host); err != nil && host != "" && !hostName.MatchString(host) {
		return Address{}, fmt.Errorf("%q has a bad host; use a host name or an IP address", text)
	}
	return TCP(net.JoinHostPort(host, strconv.FormatUint(number, 10))), nil
}

// CheckPath reports why path cannot name a unix socket.
func CheckPath(path string) error {
	switch {
	case path == "":
		return errors.New(`the socket path is empty; write "unix:/path/to/file.sock"`)
	case path[0] == '@' || strings.ContainsRune(path, 0):
		return fmt.Errorf("socket path %q is not a file name; abstract sockets have no permissions, so use a file", path)
	case len(path) > maxPath:
		return fmt.Errorf("socket path %q is too long: %d bytes, and the system allows %d; use a shorter path", path, len(path), maxPath)
	}
	return nil
}

// UnmarshalText parses text with ParseAddress.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}

// MarshalText writes the address as a config file does.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

func (a Address) String() string {
	if a.IsUnix() {
		return "unix:" + a.Target
	}
	return a.Target
}

// IsUnix reports whether a names a socket file.
func (a Address) IsUnix() bool { return a.Network == "unix" }

// Host returns the host of a TCP address, and "localhost" for a socket file.
func (a Address) Host() string {
	if a.IsUnix() {
		return "localhost"
	}
	host, _, _ := net.SplitHostPort(a.Target)
	return host
}

// IsLocal reports whether only this host can reach a.
func (a Address) IsLocal() bool {
	ip, err := netip.ParseAddr(a.Host())
	return strings.EqualFold(a.Host(), "localhost") || err == nil && ip.IsLoopback()
}

// Network is a range of IP addresses, written in CIDR form or as one address.
type Network struct{ netip.Prefix }

// UnmarshalText parses a network.
func (n *Network) UnmarshalText(text []byte) error {
	if ip, err := netip.ParseAddr(string(text)); err == nil {
		n.Prefix = netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen())
		return nil
	}
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil {
		return fmt.Errorf(`%q is not a network; write it like "10.0.0.0/8" or "10.1.2.3"`, text)
	}
	n.Prefix = prefix.Masked()
	return nil
}
