package http

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/hookproxy/hookproxy/hooks/http/ca"
	"github.com/hookproxy/hookproxy/hooks/http/socks5"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// hook serves the clients of one table.
type hook struct {
	policy
	table   *Table
	service *multiplex.Service
	pool    *multiplex.Pool[endpoint, *upstream]

	upstreamTLS *tls.Config
	authority   *ca.Authority // nil if nothing is intercepted
	clientTLS   *tls.Config   // shared, so that clients can resume their sessions

	facts        *otter.Cache[fact, time.Time] // each with the time at which it was seen
	names        *nameBook
	stopDials    context.CancelFunc
	handshakes   singleflight.Group
	probes       singleflight.Group // of stand-ins
	early        *multiplex.Overlap // nil without `overlap`
	runningEarly atomic.Int64
	background   sync.WaitGroup // calls that no client is waiting for
}

// Open implements multiplex.Table.
func (t *Table) Open(service *multiplex.Service) (multiplex.Hook, error) {
	h := &hook{table: t, service: service}
	var err error
	if h.policy, err = t.policy(); err != nil {
		return nil, err
	}
	if h.upstreamTLS, err = t.UpstreamTLS(); err != nil {
		return nil, err
	}
	if len(t.Intercept) > 0 || t.HookStreams {
		if h.authority, err = ca.Open(service.Runtime.StateDir); err != nil {
			return nil, err
		}
		h.clientTLS = newClientTLS()
	}
	h.facts = otter.Must(&otter.Options[fact, time.Time]{MaximumSize: maxFacts})
	h.names = newNameBook(net.DefaultResolver.LookupNetIP, h.intercept)
	var open context.Context
	open, h.stopDials = context.WithCancel(context.Background())
	h.pool = multiplex.NewPool(service, multiplex.PoolOptions[endpoint, *upstream]{Dial: h.dialWhile(open), PerKey: true, Eager: true})
	service.Go(func() { h.followDNS(net.DefaultResolver.LookupNetIP) })
	if len(h.overlap) > 0 {
		h.early = multiplex.NewOverlap(service, multiplex.Parallel)
	}
	return h, nil
}

// Close implements multiplex.Hook.
func (h *hook) Close() {
	h.background.Wait()
	h.stopDials()
	h.pool.Close()
}

// Refuse implements multiplex.Hook.
func (h *hook) Refuse(client *socket.Conn, cause error) {
	status, code := http.StatusServiceUnavailable, socks5.Failed
	if errors.Is(cause, multiplex.ErrNotAllowed) {
		status, code = http.StatusForbidden, socks5.NotAllowed
	}
	// Both kinds of client speak at once, so a short wait tells them apart.
	_ = client.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if first, err := client.Peek(1); err == nil && first[0] == socks5.Version {
		_, _ = client.Write(append(socks5.Choice(socks5.Anonymous), socks5.Reply(code)...))
		return
	}
	writeError(client, status, cause)
}

// writeError gives the proxy's own reply, after which the connection is closed.
func writeError(to io.Writer, status int, cause error) {
	text := strconv.QuoteToASCII(cause.Error())
	text = text[1 : len(text)-1]
	_, _ = fmt.Fprintf(to, "HTTP/1.1 %d %s\r\nHookproxy-Error: %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\nhookproxy: %s\n",
		status, http.StatusText(status), text, len("hookproxy: \n")+len(text), text)
}

// Check implements multiplex.Hook.
func (h *hook) Check(ctx context.Context) (string, error) {
	found := "forward proxy"
	for _, prefix := range h.overlap {
		u, err := url.Parse(string(prefix))
		if err == nil && h.route == nil && u.Scheme == "https" && !h.table.HookStreams && !h.intercept.has(u.Hostname()) {
			found += fmt.Sprintf("; HTTPS to %s is tunnelled, and so not overlapped until it is in intercept", u.Hostname())
		}
	}
	switch {
	case h.route != nil:
		return h.checkOrigin(ctx, *h.route)
	case h.parent != nil:
		conn, err := socket.Dial(ctx, h.parent.address)
		if err != nil {
			return "", fmt.Errorf("parent proxy: %w", err)
		}
		return found + "; its parent accepts connections", conn.Close()
	}
	return found, nil
}

func (h *hook) checkOrigin(ctx context.Context, o origin) (string, error) {
	to := h.targetOf(o, false)
	up, err := h.dial(ctx, to.endpoint)
	if err != nil {
		return "", err
	}
	defer func() { _ = up.Close() }()
	if !o.secure {
		return "accepts connections", nil
	}
	if err := h.secure(ctx, up, need{name: to.name, http2: h.table.HTTP2}); err != nil {
		return "", err
	}
	state, protocol := up.conn.TLS().ConnectionState(), "HTTP/1.1"
	if up.multiplexed.Load() != nil {
		protocol = "HTTP/2"
	}
	return fmt.Sprintf("%s over %s, certificate valid until %s", protocol, tls.VersionName(state.Version),
		state.PeerCertificates[0].NotAfter.Format(time.DateOnly)), nil
}
