package redis

import (
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tidwall/redcon"
	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// hook serves one table.
type hook struct {
	service  *multiplex.Service
	table    *Table
	tls      *tls.Config // nil without TLS
	pool     *multiplex.Pool[linkKey, *link]
	overlap  *multiplex.Overlap
	accounts accounts
	trail    trail
	sentinel *sentinelWatch // nil without Sentinel

	layout     atomic.Pointer[layout] // replaced under layoutMu
	layoutMu   sync.Mutex
	lastDemote atomic.Int64 // when READONLY last retired links, in Unix seconds

	limitsOutput atomic.Bool // as last read by any user who may

	mu      sync.Mutex
	clients map[*client]struct{}
	links   map[*link]struct{}
	dials   map[*dial]struct{}
}

// Open implements [multiplex.Table].
func (t *Table) Open(service *multiplex.Service) (multiplex.Hook, error) {
	h := &hook{service: service, table: t, clients: map[*client]struct{}{}, links: map[*link]struct{}{}, dials: map[*dial]struct{}{}}
	var err error
	if h.tls, err = t.OptionalTLS(t.TLS, t.TLSServerName); err != nil {
		return nil, err
	}
	login, err := t.sentinelLogin()
	if err != nil {
		return nil, err
	}
	h.pool = multiplex.NewPool(service, multiplex.PoolOptions[linkKey, *link]{
		Dial:   h.dialLink,
		Eager:  true, // a blocked client frees its link at no time that is worth waiting for
		Serial: func(key linkKey) bool { return key.shared },
	})
	if t.Overlap {
		h.overlap = multiplex.NewOverlap(service, multiplex.InOrder)
	}
	h.layout.Store(&layout{nodes: []node{nodeAt(t.Upstream)}})
	if t.Sentinel != "" {
		h.watchSentinels(login)
	}
	return h, nil
}

// Serve implements [multiplex.Hook].
func (h *hook) Serve(co *multiplex.Coroutine) {
	c := newClient(h, co)
	h.mu.Lock()
	h.clients[c] = struct{}{}
	h.mu.Unlock()
	defer func() {
		c.abort(errGone)
		h.mu.Lock()
		delete(h.clients, c)
		h.mu.Unlock()
	}()
	c.leave(c.serve())
}

// Refuse implements [multiplex.Hook].
func (h *hook) Refuse(client *socket.Conn, cause error) {
	reply := errorReply(cause)
	if errors.Is(cause, multiplex.ErrTooManyClients) {
		reply = redcon.AppendError(nil, "ERR max number of clients reached")
	}
	_, _ = client.Write(reply)
}

// Close implements [multiplex.Hook].
func (h *hook) Close() {
	h.pool.Close()
	h.closeLinks(func(*link) bool { return true })
}

func (h *hook) closeLinks(match func(*link) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.links {
		if match(l) {
			_ = l.Close()
		}
	}
}

func (h *hook) warn(message string, at node, err error) {
	h.service.Log.Warn(message, zap.Stringer("upstream", at.Value()), zap.Error(err))
}

// refusal is an error reply with which the server turned down a connection or its set-up.
type refusal string

func (r refusal) Error() string { return "the server answered " + quoteReply([]byte(r)) }

// errorReply words a failure for the client. The prefix is not ERR, which phpredis turns into the same false as a
// missing key: it throws on any other.
func errorReply(err error) []byte {
	var refused refusal
	if errors.As(err, &refused) {
		return []byte(refused)
	}
	return redcon.AppendError(nil, "HOOKPROXY "+err.Error())
}
