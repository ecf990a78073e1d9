package http

import (
	"bytes"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

var hostPattern = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)

// hostList matches hosts: by name, by "*.domain" at any depth, by "*", or by IP address or network.
type hostList struct {
	names    []string
	networks []socket.Network
}

func parseHostList(patterns []string) (list hostList, err error) {
	for _, pattern := range patterns {
		var network socket.Network
		switch name := canonicalHost(pattern); {
		case network.UnmarshalText([]byte(strings.Trim(name, "[]"))) == nil:
			list.networks = append(list.networks, network)
		case hostPattern.MatchString(name):
			list.names = append(list.names, name)
		default:
			return list, fmt.Errorf(`%q is not a host; write "api.example.com", "*.example.com" or an IP address, with no scheme or port`, pattern)
		}
	}
	return list, nil
}

func (l hostList) has(host string) bool {
	host = canonicalHost(host)
	ip, _ := netip.ParseAddr(host)
	return slices.ContainsFunc(l.networks, func(network socket.Network) bool { return network.Contains(ip.Unmap()) }) ||
		slices.ContainsFunc(l.names, func(name string) bool {
			return name == host || name[0] == '*' && strings.HasSuffix(host, name[1:])
		})
}

func canonicalHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// prefixList matches URLs, in the form that appendURL gives them.
type prefixList [][]byte

// parsePrefixList reads URL prefixes. On a route, one may be just a path.
func parsePrefixList(prefixes []string, route *origin) (list prefixList, err error) {
	for _, prefix := range prefixes {
		if route != nil && strings.HasPrefix(prefix, "/") {
			list = append(list, appendURL(nil, route.secure, []byte(route.authority), []byte(prefix)))
			continue
		}
		u, err := url.Parse(prefix)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Contains(prefix, "*") {
			return nil, fmt.Errorf(`entry %d is not a URL prefix; write it like "https://api.example.com/v1/quotes/", with no wildcard`, len(list)+1)
		}
		secure, authority := u.Scheme == "https", u.Host
		if route != nil { // all its calls go to one host, which a script knows by the listener's name
			secure, authority = route.secure, route.authority
		}
		list = append(list, appendURL(nil, secure, []byte(authority), []byte(u.RequestURI())))
	}
	return list, nil
}

// has refuses a path that a server might resolve to a place outside the prefix.
func (l prefixList) has(address []byte) bool {
	i := slices.IndexFunc(l, func(prefix []byte) bool { return bytes.HasPrefix(address, prefix) })
	if i < 0 {
		return false
	}
	path, _, _ := bytes.Cut(address, []byte("?"))
	decoded, err := url.PathUnescape(string(path))
	return err == nil && !strings.Contains(decoded, "..")
}

// appendURL writes a URL with its host in lower case and without the usual port.
func appendURL(dst []byte, secure bool, authority, target []byte) []byte {
	scheme, usualPort := "http://", ":80"
	if secure {
		scheme, usualPort = "https://", ":443"
	}
	dst = append(dst, scheme...)
	for _, c := range bytes.TrimSuffix(authority, []byte(usualPort)) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return append(dst, target...)
}
