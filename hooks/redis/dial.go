package redis

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// maxGreeting bounds the replies to a connection's set-up. A cluster's slot map is the largest.
	maxGreeting = 16 << 20
	// nextNodeAfter is how long a silent node may hold up a login while there are others to ask.
	nextNodeAfter = time.Second
)

var (
	requestInfo  = resp.AppendRequest(nil, "INFO", "server")
	requestLimit = resp.AppendRequest(nil, "CONFIG", "GET", "client-output-buffer-limit")
	requestSlots = resp.AppendRequest(nil, "CLUSTER", "SLOTS")

	errNotPrimary = errors.New("the server is no longer a primary")
)

// greeting is what a new connection has learned.
type greeting struct {
	asked        time.Time
	server       string // its run id, if it could be read
	id           int64  // the connection's
	peer         netip.AddrPort
	before       footprint // the trail as the dial began
	software     string
	version      string
	cluster      bool
	replica      bool
	sentinel     bool
	locked       bool // it wants a login first
	busy         bool // with a script
	limitsOutput bool
	limitKnown   bool
	surveyFirst  bool
	replies      []resp.Value // to the caller's own requests
}

// connect opens a connection, which is closed if ctx ends before done is called.
func (h *hook) connect(ctx context.Context, address socket.Address) (conn *socket.Conn, done func() bool, err error) {
	if conn, err = socket.Dial(ctx, address); err != nil {
		return nil, nil, err
	}
	if h.tls != nil {
		config := h.tls.Clone()
		if config.ServerName = h.table.TLSServerName; config.ServerName == "" {
			config.ServerName = address.Host()
		}
		if err := conn.StartTLSClient(ctx, config); err != nil {
			_ = conn.Close()
			return nil, nil, fmt.Errorf("TLS with %s: %w", address, err)
		}
	}
	return conn, context.AfterFunc(ctx, func() { _ = conn.Close() }), nil
}

// exchange sends requests as one pipeline, and returns their replies. A nil request is not sent, and has a nil reply.
func exchange(conn *socket.Conn, requests ...[]byte) ([]resp.Value, error) {
	_, _ = conn.Write(bytes.Join(requests, nil))
	_ = conn.Flush() // a server that turns us away may have said why, so read even if this failed
	replies := make([]resp.Value, len(requests))
	var last resp.Value
	for i, request := range requests {
		if request == nil {
			continue
		}
		reply, err := readValue(conn)
		if err != nil && last.IsError() {
			return nil, refusal(last)
		} else if err != nil {
			return nil, err
		}
		replies[i], last = reply, reply
	}
	return replies, nil
}

func readValue(conn *socket.Conn) (resp.Value, error) {
	var scanner resp.Scanner
	for size := 0; ; {
		b := conn.Buffered()
		n, done, err := scanner.Scan(b[size:])
		if size += n; done {
			conn.Discard(size)
			return slices.Clone(b[:size]), nil
		}
		if err != nil || int64(size)+scanner.Announced() > maxGreeting {
			return nil, errors.New("the answer is not that of a Redis server; is it the right port, and does it need tls = true?")
		}
		if err := conn.Fill(); err != nil {
			return nil, err
		}
	}
}

// greeter says how to set a connection up.
type greeter struct {
	login       []byte
	survey      [2][]byte // INFO and CONFIG GET, where they are wanted
	surveyFirst bool
	requests    [][]byte
}

// greet opens a connection and sets it up, in one round trip.
func (h *hook) greet(ctx context.Context, at node, how greeter) (*link, greeting, error) {
	g := greeting{asked: time.Now(), surveyFirst: how.surveyFirst, before: h.trail.position()}
	ctx, leave := h.whileInLayout(ctx, at)
	defer leave()
	conn, done, err := h.connect(ctx, at.Value())
	if err != nil {
		return nil, g, err
	}
	g.peer = conn.Peer().Addr
	head, loginAt, surveyAt := [][]byte{how.login, how.survey[0], how.survey[1], requestHello}, 0, 1
	if how.surveyFirst {
		head, loginAt, surveyAt = [][]byte{how.survey[0], how.survey[1], how.login, requestHello}, 2, 0
	}
	replies, err := exchange(conn, append(head, how.requests...)...)
	switch {
	case !done():
		err = fmt.Errorf("%s did not answer: %w", at.Value(), context.Cause(ctx))
	case err != nil:
		err = fmt.Errorf("setting up a connection to %s: %w", at.Value(), err)
	case replies[loginAt].IsError():
		err = wrongLogin(replies[loginAt])
	default:
		g.read(replies[3], replies[surveyAt], replies[surveyAt+1])
		if g.replies = replies[len(head):]; g.replica && h.sentinel != nil {
			err = errNotPrimary
		}
	}
	if err != nil {
		_ = conn.Close()
		return nil, g, err
	}
	return &link{hook: h, conn: conn, opened: g.asked, out: outbox{conn: conn}, nudge: make(chan struct{}, 1)}, g, nil
}

func (g *greeting) read(hello, info, limit resp.Value) {
	g.locked = hello.HasPrefix("-NOAUTH") || hello.IsError() && info.HasPrefix("-NOAUTH") && !g.surveyFirst
	g.busy = info.HasPrefix("-BUSY")
	g.software, g.version = field(hello, "server"), field(hello, "version")
	g.cluster, g.sentinel = field(hello, "mode") == "cluster", field(hello, "mode") == "sentinel"
	g.id = number(hello, "id")
	g.replica = field(hello, "role") == "replica"
	if _, rest, ok := strings.Cut(string(info), "\nrun_id:"); ok {
		g.server, _, _ = strings.Cut(rest, "\r")
	}
	limits := field(limit, "client-output-buffer-limit")
	g.limitKnown = limits != ""
	g.limitsOutput = g.limitKnown && !strings.HasPrefix(limits, "normal 0 0 ")
}

// field returns a value of a map, or of an array of names and values.
func field(v resp.Value, name string) string {
	elements := v.Elements()
	for i := 0; i+1 < len(elements); i += 2 {
		if string(elements[i].Text()) == name {
			return string(elements[i+1].Text())
		}
	}
	return ""
}

func number(v resp.Value, name string) int64 {
	n, _ := strconv.ParseInt(field(v, name), 10, 64)
	return n
}

// dialLink opens a link for the pool.
func (h *hook) dialLink(ctx context.Context, key linkKey) (*link, error) {
	how := greeter{login: key.account.login, surveyFirst: key.account.surveyFirst.Load()}
	if h.bindsToServer() {
		how.survey[0] = requestInfo
	}
	if key.db != 0 {
		how.requests = append(how.requests, resp.AppendRequest(nil, "SELECT", strconv.Itoa(int(key.db))))
	}
	if key.resp3 {
		how.requests = append(how.requests, requestHellos[true])
	}
	l, g, err := h.greet(ctx, key.node, how)
	if err == nil {
		if i := slices.IndexFunc(g.replies, resp.Value.IsError); i >= 0 {
			err = refusal(g.replies[i])
		} else if g.locked && !key.account.locked {
			err = refusal("-NOAUTH Authentication required.\r\n")
		}
		if err != nil {
			_ = l.Close()
		}
	}
	if err != nil {
		h.accounts.expire()
		h.warn("cannot connect to the upstream", key.node, err)
		if wrong := wrongLogin(""); errors.As(err, &wrong) {
			err = refusal(wrong)
		}
		return nil, err
	}
	l.key, l.server, l.lazyOffset = key, h.serverOf(g), !strings.HasPrefix(g.version, "7.0.") && !strings.HasPrefix(g.version, "6.")
	h.mu.Lock()
	h.links[l] = struct{}{}
	h.mu.Unlock()
	h.service.Go(l.read)
	return l, nil
}

// dialOnce opens a connection within the pool's limits, and closes it again.
func (h *hook) dialOnce(dial func(context.Context) (*link, error)) error {
	patience := h.table.WaitTimeout
	for began := time.Now(); ; time.Sleep(retryPause) {
		lease, err := h.pool.Fresh(linkKey{}, dial)
		if err == nil {
			lease.Release(false)
		}
		if !errors.Is(err, multiplex.ErrExhausted) || patience > 0 && time.Since(began) > patience {
			return err
		}
	}
}

// dialProof opens the connection that proves a login, at the first node that answers. a is nil for a new login.
func (h *hook) dialProof(ctx context.Context, login []byte, a *account, requests []string) (l *link, g greeting, err error) {
	how := greeter{login: login, survey: [2][]byte{requestInfo, requestLimit}, surveyFirst: a != nil && a.surveyFirst.Load()}
	for _, request := range requests {
		how.requests = append(how.requests, []byte(request))
	}
	nodes, err := h.candidates(ctx)
	for i, at := range nodes {
		limited, cancel := ctx, func() {}
		if i < len(nodes)-1 {
			limited, cancel = context.WithTimeout(ctx, nextNodeAfter)
		}
		l, g, err = h.proveAt(limited, at, how, a == nil)
		cancel()
		if wrong := wrongLogin(""); err == nil || errors.As(err, &wrong) {
			break
		}
		h.warn("cannot connect to the upstream", at, err)
		if h.sentinel != nil && h.layout.Load().home() != at {
			return h.dialProof(ctx, login, a, requests) // a failover came meanwhile
		}
	}
	return l, g, err
}

func (h *hook) proveAt(ctx context.Context, at node, how greeter, first bool) (*link, greeting, error) {
	l, g, err := h.greet(ctx, at, how)
	if err == nil && g.server == "" && !g.busy && !g.cluster && how.login != nil && (first || how.surveyFirst) {
		// This user may not ask which server it is, but perhaps one who has not logged in may; or the other way round.
		_ = l.Close()
		how.surveyFirst = !how.surveyFirst
		l, g, err = h.greet(ctx, at, how)
		g.surveyFirst = g.surveyFirst && g.server != ""
	}
	if err == nil && !g.cluster && h.mustInfer(g) {
		if g.server, err = h.inferServer(ctx, at, l, how.login, g); err != nil {
			return nil, g, err
		}
	}
	if err != nil || !g.cluster {
		return l, g, err
	}
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	slots, err := exchange(l.conn, requestSlots)
	if err != nil {
		_ = l.Close()
		return nil, g, err
	}
	h.learnSlots(at, slots[0])
	return l, g, nil
}
