// Package socks5 reads and writes the server's side of SOCKS5 (RFC 1928) with
// user names (RFC 1929). It works on byte slices, and knows nothing of sockets.
//
// Each Parse function returns the size of the message at the start of p, or 0
// if p holds only a part of it.
package socks5

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
)

// Version is the first byte that a client sends. No HTTP request opens with it.
const Version = 5

// Method is a way to log in.
type Method byte

// The methods that a server may choose.
const (
	Anonymous    Method = 0
	Password     Method = 2
	NoneAccepted Method = 0xff
)

// Code is the outcome of a request.
type Code byte

// The outcomes of a request.
const (
	Succeeded Code = iota
	Failed
	NotAllowed
	NetworkUnreachable
	HostUnreachable
	Refused
	TimedOut
	CommandUnsupported
	AddressUnsupported
)

const (
	loginVersion   = 1
	commandConnect = 1
	addressIPv4    = 1
	addressName    = 3
	addressIPv6    = 4
)

// The faults in a client's message.
var (
	ErrMalformed = errors.New("malformed SOCKS5 message")
	ErrCommand   = errors.New("SOCKS5 command other than CONNECT")
	ErrAddress   = errors.New("unknown SOCKS5 address type")
)

// Target is where a client asks to be connected.
type Target struct {
	Host string // a name or an IP address
	Port uint16
}

// ParseGreeting chooses among the methods that a client offers. Password comes
// first, because the user name says which script is calling.
func ParseGreeting(p []byte) (method Method, size int, err error) {
	if len(p) > 0 && p[0] != Version {
		return NoneAccepted, 0, ErrMalformed
	}
	offered, size := counted(p, 1)
	for _, method := range []Method{Password, Anonymous} {
		if bytes.IndexByte(offered, byte(method)) >= 0 {
			return method, size, nil
		}
	}
	return NoneAccepted, size, nil
}

// Login is what a client that uses the Password method says of itself.
type Login struct{ User, Password string }

// ParseLogin reads a login.
func ParseLogin(p []byte) (login Login, size int, err error) {
	if len(p) > 0 && p[0] != loginVersion {
		return login, 0, ErrMalformed
	}
	user, size := counted(p, 1)
	if size == 0 {
		return login, 0, nil
	}
	password, size := counted(p, size)
	return Login{string(user), string(password)}, size, nil
}

// ParseRequest returns the target of a CONNECT request.
func ParseRequest(p []byte) (target Target, size int, err error) {
	const addressAt = 4
	switch {
	case len(p) < addressAt:
		return target, 0, nil
	case p[0] != Version:
		return target, 0, ErrMalformed
	case p[1] != commandConnect:
		return target, 0, ErrCommand
	}
	var name []byte
	switch p[3] {
	case addressIPv4:
		size = addressAt + 4
	case addressIPv6:
		size = addressAt + 16
	case addressName:
		name, size = counted(p, addressAt)
	default:
		return target, 0, ErrAddress
	}
	if size == 0 || len(p) < size+2 {
		return target, 0, nil
	}
	target = Target{string(name), binary.BigEndian.Uint16(p[size:])}
	if p[3] != addressName {
		address, _ := netip.AddrFromSlice(p[addressAt:size])
		target.Host = address.Unmap().String()
	}
	return target, size + 2, nil
}

// counted reads the string whose length is p[at]. end is 0 if it is not all there.
func counted(p []byte, at int) (s []byte, end int) {
	if len(p) <= at || len(p) <= at+int(p[at]) {
		return nil, 0
	}
	end = at + 1 + int(p[at])
	return p[at+1 : end], end
}

// Choice answers a greeting.
func Choice(method Method) []byte { return []byte{Version, byte(method)} }

// LoginAccepted answers a login.
func LoginAccepted() []byte { return []byte{loginVersion, 0} }

// Reply answers a request. It names no bound address: a pooled client has none.
func Reply(code Code) []byte { return []byte{Version, byte(code), 0, addressIPv4, 0, 0, 0, 0, 0, 0} }
