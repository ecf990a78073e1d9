package http

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/elazarl/goproxy"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// parentUse says how a connection goes through the parent proxy.
type parentUse uint8

const (
	notUsed    parentUse = iota
	byTunnel             // CONNECT
	byRequests           // with whole URLs, since parents commonly allow CONNECT to port 443 alone
)

// parent is the HTTP proxy through which upstreams are reached.
type parent struct {
	address       socket.Address
	authorization string // the value of Proxy-Authorization, or empty
	except        hostList
}

func (t *Table) parent() (*parent, error) {
	if t.ParentProxy == "" {
		if t.ParentAuthFile != "" {
			return nil, multiplex.BadSetting("parent_auth_file", "there is no parent to log in to; add parent_proxy")
		}
		return nil, nil
	}
	o, err := parseOriginURL(t.ParentProxy)
	if err == nil && o.secure {
		err = errors.New(`a parent is spoken to in plain HTTP; write "http://host:port"`)
	}
	if err != nil {
		return nil, multiplex.BadSetting("parent_proxy", "%w", err)
	}
	p := &parent{address: o.address}
	if p.except, err = parseHostList(t.ParentExcept); err != nil {
		return nil, multiplex.BadSetting("parent_except", "%w", err)
	}
	if t.ParentAuthFile != "" {
		login, err := os.ReadFile(string(t.ParentAuthFile))
		if err == nil && !bytes.Contains(login, []byte(":")) {
			err = errors.New("the file has no colon")
		}
		if err != nil {
			return nil, multiplex.BadSetting("parent_auth_file", "%w; name a file that holds user:password", err)
		}
		p.authorization = "Basic " + base64.StdEncoding.EncodeToString(bytes.TrimRight(login, "\r\n"))
	}
	return p, nil
}

// reach returns to as it is reached with this parent. alias is the name by
// which a client knows an address that it resolved itself, or empty.
func (p *parent) reach(to endpoint, alias string, plainHTTP bool) endpoint {
	if to.address.IsUnix() || p.except.has(to.address.Host()) || alias != "" && p.except.has(alias) {
		return to
	}
	if to.viaParent, to.alias = byTunnel, alias; plainHTTP {
		to.viaParent = byRequests
	}
	return to
}

func (h *hook) dialParent(ctx context.Context, to endpoint) (*upstream, error) {
	authority, err := h.nameForParent(ctx, to)
	if err != nil {
		return nil, err
	}
	dialed, err := h.dial(ctx, endpoint{address: h.parent.address})
	if err != nil {
		return nil, fmt.Errorf("parent proxy: %w", err)
	}
	if to.viaParent == byRequests {
		dialed.urlPrefix = "http://" + strings.TrimSuffix(authority, ":80")
		return dialed, nil
	}
	stop := context.AfterFunc(ctx, func() { _ = dialed.Close() })
	defer stop()
	opener := goproxy.ProxyHttpServer{Tr: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return byteWise{dialed.conn.Unbuffered()}, nil
		},
	}}
	_, err = opener.NewConnectDialToProxyWithHandler("http://"+h.parent.address.Target, func(connect *http.Request) {
		connect.Header.Set("User-Agent", "hookproxy")
		if h.parent.authorization != "" {
			connect.Header.Set("Proxy-Authorization", h.parent.authorization)
		}
	})("tcp", authority)
	if err != nil {
		_ = dialed.Close()
		return nil, fmt.Errorf("parent proxy: %w", errors.Join(ctx.Err(), err))
	}
	return dialed, nil
}

// nameForParent checks a target as far as can be done from here, and returns
// the host and port to ask the parent for. Parents filter and route by name, so
// the alias stands in for an address, but only if it resolves to that address:
// otherwise the client chose the address on purpose, as CURLOPT_RESOLVE does.
func (h *hook) nameForParent(ctx context.Context, to endpoint) (string, error) {
	port := portOf(to.address)
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", to.address.Host())
	if err != nil && to.confined {
		return "", err
	}
	for _, ip := range addresses {
		if err := h.mayReach(netip.AddrPortFrom(ip, uint16(port)), to.confined); err != nil {
			return "", err
		}
	}
	if chosen, err := netip.ParseAddr(to.address.Host()); err == nil && to.alias != "" && !to.confined {
		known, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", to.alias)
		if slices.ContainsFunc(known, func(ip netip.Addr) bool { return ip.Unmap() == chosen }) {
			return net.JoinHostPort(to.alias, strconv.Itoa(port)), nil
		}
	}
	return to.address.Target, nil
}

// byteWise keeps goproxy's own buffer from swallowing what follows the reply to CONNECT.
type byteWise struct{ net.Conn }

func (b byteWise) Read(p []byte) (int, error) { return b.Conn.Read(p[:min(len(p), 1)]) }

// writeRequest sends a request in origin form to the parent, with its whole URL.
func (p *parent) writeRequest(up *upstream, request []byte) {
	method, rest, _ := bytes.Cut(request, []byte(" "))
	line, rest, _ := bytes.Cut(rest, []byte("\n"))
	_, _ = fmt.Fprintf(up.conn, "%s %s%s\n", method, up.urlPrefix, bytes.TrimPrefix(line, []byte("*")))
	if p.authorization != "" {
		_, _ = fmt.Fprintf(up.conn, "Proxy-Authorization: %s\r\n", p.authorization)
	}
	_, _ = up.conn.Write(rest)
}
