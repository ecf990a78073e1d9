package server

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// endpoint is an address that a config asks for, and whom its connections go to.
type endpoint struct {
	address socket.Address
	access  socket.Access
	admit   func(net.Conn)
	service *multiplex.Service // nil for the process's own sockets
	table   multiplex.Table    // likewise
	locate  func(error) error  // with setting, says which line of the config is to blame
	setting string
}

// listener is a listening socket. It outlives the configs and processes that
// serve it in turn, so that no client finds it closed.
type listener struct {
	net.Listener
	address   socket.Address
	accepting sync.WaitGroup
	// shared says that another process listens here too, and keeps the socket file.
	shared bool

	// mu is held while a connection is admitted, so that a replaced service gets none after serve has returned.
	mu       sync.Mutex
	endpoint endpoint
}

// listen returns the listener for e: one that is open, the parent's, or a new one.
func (s *server) listen(c *change, e endpoint, parent *parent) (*listener, error) {
	if l := s.listeners[e.address]; l != nil {
		c.undo = append(c.undo, func() { _ = l.permit(l.endpoint.access) })
		return l, l.permit(e.access)
	}
	l := &listener{address: e.address}
	var err error
	if file := parent.take(e.address.String()); file != nil {
		defer func() { _ = file.Close() }()
		if l.Listener, err = net.FileListener(file); err != nil {
			return nil, err
		}
		return l, l.permit(e.access)
	}
	if l.Listener, err = socket.Listen(e.address, e.access); err != nil {
		return nil, err
	}
	c.undo = append(c.undo, l.close)
	return l, nil
}

func (l *listener) permit(access socket.Access) error {
	if !l.address.IsUnix() {
		return nil
	}
	if was := l.endpoint.access.Group; was != "" && access.Group == "" {
		access.Group = strconv.Itoa(defaultGroup(filepath.Dir(l.address.Target)))
	}
	return access.Apply(l.address.Target)
}

// defaultGroup returns the group of a new file in dir.
func defaultGroup(dir string) int {
	if info, err := os.Stat(dir); err == nil && info.Mode()&os.ModeSetgid != 0 {
		return int(info.Sys().(*syscall.Stat_t).Gid)
	}
	return os.Getegid()
}

// serve sends the listener's connections to e from now on.
func (l *listener) serve(e endpoint, runtime *multiplex.Runtime) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endpoint.admit == nil {
		l.accepting.Go(func() { multiplex.Accept(watched{l, runtime}, runtime.Log, l.admit) })
	}
	l.endpoint = e
}

// watched tells the runtime when clients cannot even be accepted.
type watched struct {
	net.Listener
	runtime *multiplex.Runtime
}

func (w watched) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		w.runtime.Crowded()
	}
	return conn, err
}

func (l *listener) admit(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endpoint.admit(conn)
}

// close returns when every connection that was accepted has been admitted.
func (l *listener) close() {
	if unix, ok := l.Listener.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false)
		if !l.shared {
			_ = os.Remove(l.address.Target)
		}
	}
	_ = l.Close()
	l.accepting.Wait()
}

func (s *server) closeListener(address socket.Address) {
	s.listeners[address].close()
	delete(s.listeners, address)
	if !s.upgraded { // else the addresses are still the proxy's own, and no target for its clients
		s.publishListeners()
	}
}

// closeListenersOf closes the listeners that still lead to service.
func (s *server) closeListenersOf(service *multiplex.Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for address, l := range s.listeners {
		if l.endpoint.service == service {
			s.closeListener(address)
		}
	}
}

func (s *server) publishListeners() {
	var all []multiplex.Listener
	for _, l := range s.listeners {
		all = append(all, multiplex.Listener{Addr: l.Addr(), Table: l.endpoint.table})
	}
	s.runtime.SetListeners(all)
}
