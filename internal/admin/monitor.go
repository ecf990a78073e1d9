package admin

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	checkTimeout = 3 * time.Second
	// checkEvery keeps monitors from turning into load on the upstreams.
	checkEvery = time.Second
)

func (s *Server) monitorHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{s})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { health(w, true, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.draining.Load() {
			health(w, false, "draining\n")
			return
		}
		health(w, true, "ok\n")
	})
	mux.Handle("GET /upstreams", &upstreamHealth{server: s})
	return mux
}

func health(w http.ResponseWriter, good bool, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !good {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = fmt.Fprint(w, text)
}

// upstreamHealth says which upstreams can be reached, but not why: monitors are not told their addresses.
type upstreamHealth struct {
	server *Server

	mu      sync.Mutex
	checked time.Time
	good    bool
	text    string
}

func (u *upstreamHealth) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	good, text := u.check()
	health(w, good, text)
}

func (u *upstreamHealth) check() (good bool, text string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if time.Since(u.checked) >= checkEvery {
		ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
		defer cancel()
		services := *u.server.services.Load()
		var lines strings.Builder
		u.good = true
		for i, result := range CheckUpstreams(ctx, services) {
			state := "ok"
			if result.Err != nil {
				state, u.good = "down", false
			}
			fmt.Fprintln(&lines, services[i].Protocol, services[i].Name(), state)
		}
		u.checked, u.text = time.Now(), lines.String()
	}
	return u.good, u.text
}

// UpstreamCheck is what a hook found at its upstream, or why it found nothing.
type UpstreamCheck struct {
	Found string
	Err   error
}

// CheckUpstreams reaches the upstreams of all services at once.
func CheckUpstreams(ctx context.Context, services []*multiplex.Service) []UpstreamCheck {
	results := make([]UpstreamCheck, len(services))
	var checks sync.WaitGroup
	for i, service := range services {
		checks.Go(func() { results[i].Found, results[i].Err = service.Hook().Check(ctx) })
	}
	checks.Wait()
	return results
}
