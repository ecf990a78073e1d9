// Package admin shows what a running proxy is doing, and takes its operator's
// orders. It is HTTP on a socket in state_dir, the client for that, and the
// listener for metrics and health checks. It knows no protocol.
package admin

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
)

// Process is the running proxy, as far as its operator can change it.
type Process interface {
	Reload() error
	Upgrade() (pid int, err error)
	Stop()
}

// Server answers operators and monitors. It outlives reloads.
type Server struct {
	runtime   *multiplex.Runtime
	version   string
	started   time.Time
	services  atomic.Pointer[[]*multiplex.Service]
	draining  atomic.Bool
	answering atomic.Int64 // orders whose answer is not yet sent

	operators, monitors *feed
}

// NewServer returns a server that has no services yet.
func NewServer(runtime *multiplex.Runtime, version string, process Process) *Server {
	s := &Server{runtime: runtime, version: version, started: time.Now()}
	s.SetServices(nil)
	monitor := s.monitorHandler()
	s.monitors = newFeed(&http.Server{Handler: monitor, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10}, maxMonitors, runtime.Log)

	mux := http.NewServeMux()
	mux.Handle("/", monitor)
	mux.HandleFunc("GET /status", s.answer(func(*http.Request) (any, error) { return s.status(), nil }))
	mux.HandleFunc("GET /list", s.answer(func(*http.Request) (any, error) { return s.list(), nil }))
	mux.HandleFunc("GET /patterns", s.answer(func(*http.Request) (any, error) { return runtime.Patterns(), nil }))
	mux.HandleFunc("GET /top", s.answer(s.top))
	mux.HandleFunc("GET /trace", s.trace)
	mux.HandleFunc("POST /cancel", s.answer(s.cancel))
	mux.HandleFunc("POST /reload", s.answer(func(*http.Request) (any, error) { return nil, process.Reload() }))
	mux.HandleFunc("POST /upgrade", s.answer(func(*http.Request) (any, error) { return process.Upgrade() }))
	// The next two come from a newer release, so they must not change.
	mux.HandleFunc("POST /stop", s.answer(func(*http.Request) (any, error) { process.Stop(); return nil, nil }))
	mux.HandleFunc("POST /script", s.answer(func(r *http.Request) (any, error) {
		pid, err := strconv.Atoi(r.FormValue("pid"))
		runtime.Scripts.StartElsewhere(pid)
		return nil, err
	}))
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	s.operators = newFeed(&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}, maxOperators, runtime.Log)
	return s
}

// SetServices names the tables of the running config.
func (s *Server) SetServices(services []*multiplex.Service) { s.services.Store(&services) }

// SetDraining says that the process is on its way out.
func (s *Server) SetDraining() { s.draining.Store(true) }

// AdmitOperator serves a connection to the admin socket.
func (s *Server) AdmitOperator(conn net.Conn) { s.operators.add(conn) }

// AdmitMonitor serves a connection that may read only metrics and health.
func (s *Server) AdmitMonitor(conn net.Conn) { s.monitors.add(conn) }

// Answering reports whether an operator still waits for an answer, such as that to the upgrade which ends this process.
func (s *Server) Answering() bool { return s.answering.Load() > 0 }

// answer sends what produce returns as JSON, or its error as text.
func (s *Server) answer(produce func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.answering.Add(1)
		defer s.answering.Add(-1)
		value, err := produce(r)
		var body []byte
		if err == nil {
			body, err = json.Marshal(value)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body) // an operator who has left needs no answer
		_ = http.NewResponseController(w).Flush()
	}
}

// Connections past these limits are closed, so that they cannot use up the clients' descriptors.
const (
	maxMonitors  = 256
	maxOperators = 1024
)

// feed is the listener of an HTTP server whose connections are accepted elsewhere.
type feed struct {
	conns chan net.Conn
	room  atomic.Int64
}

func newFeed(server *http.Server, limit int64, log *zap.Logger) *feed {
	f := &feed{conns: make(chan net.Conn)}
	f.room.Store(limit)
	server.ErrorLog, _ = zap.NewStdLogAt(log, zap.ErrorLevel) // fails only for an unknown level
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			f.room.Add(1)
		}
	}
	go func() { _ = server.Serve(f) }() // Accept never fails
	return f
}

func (f *feed) add(conn net.Conn) {
	if f.room.Add(-1) < 0 {
		f.room.Add(1)
		_ = conn.Close()
		return
	}
	f.conns <- conn
}

func (f *feed) Accept() (net.Conn, error) { return <-f.conns, nil }
func (f *feed) Close() error              { return nil }
func (f *feed) Addr() net.Addr            { return &net.UnixAddr{Net: "unix"} }
