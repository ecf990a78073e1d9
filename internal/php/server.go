package php

import (
	"bytes"
	"net"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// helloTimeout ends a connection that says nothing. The prepend speaks at once.
	helloTimeout = 5 * time.Second
	// maxScripts bounds the connections to the script socket. Further scripts run unhooked.
	maxScripts = 20_000
	// adviceEvery spaces out advice that every page would otherwise repeat.
	adviceEvery = 10 * time.Minute
)

// Server serves the script socket. It outlives reloads.
type Server struct {
	// BeforeStart, if set before the first Admit, is called with a worker's pid while its script waits to begin.
	BeforeStart func(pid int)

	scripts *multiplex.Scripts
	log     *zap.Logger
	setup   atomic.Pointer[Setup]
	open    atomic.Int64
	advised atomic.Int64 // when, in Unix seconds
}

// NewServer returns a server that reports to scripts. It needs Use before Admit.
func NewServer(scripts *multiplex.Scripts, log *zap.Logger) *Server {
	return &Server{scripts: scripts, log: log}
}

// Use applies an installed setup to the scripts that start from now on.
func (s *Server) Use(setup *Setup) { s.setup.Store(setup) }

// Admit follows the script that opened conn to its end. It does not block.
func (s *Server) Admit(conn net.Conn) { go s.follow(socket.NewConn(conn)) }

// follow registers a script before it answers, so that none of the script's calls can be tied to the
// worker's previous one, and ends it when PHP closes the connection.
func (s *Server) follow(conn *socket.Conn) {
	defer func() { _ = conn.Close() }()
	defer s.open.Add(-1)
	if s.open.Add(1) > maxScripts {
		s.log.Warn("too many scripts; this one is not hooked", zap.Int("limit", maxScripts))
		return
	}
	h, ok := s.readHello(conn)
	if !ok {
		return
	}
	pid := conn.Peer().PID
	if s.BeforeStart != nil {
		s.BeforeStart(pid)
	}
	script := s.scripts.Start(pid, h.method, h.url())
	defer script.End()

	setup := s.setup.Load()
	_, _ = conn.Write(setup.answer(h, script.Token).line())
	if conn.Flush() != nil {
		return
	}
	s.advise(setup, h)
	_ = conn.SetDeadline(time.Time{})
	_ = conn.Fill()
}

func (s *Server) readHello(conn *socket.Conn) (hello, bool) {
	// The line is nearly always there already, and then costs the waiting page no timer.
	if _, _ = conn.TryFill(); !bytes.HasSuffix(conn.Buffered(), []byte("\n")) {
		_ = conn.SetDeadline(time.Now().Add(helloTimeout))
	}
	for !bytes.HasSuffix(conn.Buffered(), []byte("\n")) && len(conn.Buffered()) <= maxHello {
		if conn.Fill() != nil {
			return hello{}, false
		}
	}
	line := string(conn.Buffered())
	conn.Discard(len(line))
	h, err := parseHello(line)
	if err != nil {
		s.log.Warn("script not hooked", zap.Stringer("client", conn.Peer()), zap.Error(err))
	}
	return h, err == nil
}

// advise tells the operator why a script's HTTPS is not pooled, since the script itself works and shows nothing.
func (s *Server) advise(setup *Setup, h hello) {
	var advice, file string
	switch forward := setup.Forward; {
	case len(forward.Intercept) > 0 && h.curlFile != setup.curlTrust():
		advice, file = "a script's HTTPS is tunnelled, not pooled, because its curl does not trust the proxy: "+
			"unset openssl.cafile, name the site's curl.cainfo in [php] ca_files, and apply php-config's lines again", h.curlFile
	case forward.HookStreams && setup.streamsTrust(h.streamsFile, h.streamsDir) == "":
		advice, file = "a script's streams are not hooked, because they trust roots that the proxy does not: "+
			"unset openssl.capath, and name the site's openssl.cafile in the [[http]] table's ca_file", h.streamsFile
	default:
		return
	}
	last, now := s.advised.Load(), time.Now().Unix()
	if now-last >= int64(adviceEvery.Seconds()) && s.advised.CompareAndSwap(last, now) {
		s.log.Warn(advice, zap.String("script_ca_file", file))
	}
}
