package mysql

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// maxServers bounds the servers that are remembered behind one table's addresses.
const maxServers = 64

// server is one database server. An address may hide several, and a client never changes its own.
type server struct {
	id, name    string
	connections sync.Map    // the proxy's, as *upstream by the server's id
	gone        atomic.Bool // for good: if it comes back, it is another server

	// Under the lock of servers.
	address     socket.Address
	seen        instant
	wasWritable bool
	demoted     bool
}

// servers are those that connections have reached.
type servers struct {
	mu      sync.Mutex
	known   map[string]*server // by what they say of themselves
	current socket.Address     // the last at which one was writable
}

func (s *servers) currentIn(addresses []socket.Address) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(slices.Index(addresses, s.current), 0)
}

// demote notes that a server has refused a write for being read-only.
func (s *servers) demote(refuser *server) {
	s.mu.Lock()
	defer s.mu.Unlock()
	refuser.demoted = refuser.wasWritable
}

// meet returns the server that a new connection has reached. If it is writable,
// it replaces those at other addresses, and those that have become read-only.
func (h *hook) meet(address socket.Address, found *findings) *server {
	s := &h.servers
	s.mu.Lock()
	if s.known == nil {
		s.known = map[string]*server{}
	}
	met := s.known[found.serverID]
	if met == nil || met.gone.Load() {
		met = &server{id: found.serverID, name: found.serverName}
		s.known[found.serverID] = met
	}
	met.address, met.seen = address, now()
	met.demoted = met.wasWritable && !found.writable
	if found.writable {
		met.wasWritable, s.current = true, address
	}
	var replaced []*server
	oldest := met
	for key, other := range s.known {
		switch {
		case other.gone.Load():
			delete(s.known, key)
		case found.writable && (other.address != address || other.demoted):
			replaced = append(replaced, other)
		case other.seen < oldest.seen:
			oldest = other
		}
	}
	if len(s.known) > maxServers {
		replaced = append(replaced, oldest)
	}
	s.mu.Unlock()
	for _, old := range replaced {
		h.abandon(old)
	}
	return met
}

// abandon gives a server up. Its clients are disconnected at their next call.
func (h *hook) abandon(old *server) {
	if old.gone.Swap(true) {
		return
	}
	h.service.Log.Warn("the upstream's server has changed; clients of the old one are disconnected", zap.String("old", old.name))
	h.pool.RetireIf(func(u *upstream) bool { return u.realm.Load().server == old })
}
