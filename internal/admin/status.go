package admin

import (
	"context"
	"net/http"
	"os"
	"runtime"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
)

// Millis is a time in milliseconds.
type Millis float64

func millis(d time.Duration) Millis { return Millis(d.Microseconds()) / 1000 }

// Status is the state of a process and its counters. They run from its start, across reloads.
type Status struct {
	Version    string       `json:"version"`
	PID        int          `json:"pid"`
	Uptime     Millis       `json:"uptime_ms"`
	Draining   bool         `json:"draining"`
	Scripts    int          `json:"scripts"`
	Goroutines int          `json:"goroutines"`
	OldPIDs    []int        `json:"old_pids"`
	Hooks      []HookStatus `json:"hooks"`
}

// HookStatus holds the counters of one table. The metrics' help texts say what each means.
type HookStatus struct {
	Hook   string `json:"hook"`
	Listen string `json:"listen"`

	Clients  int64 `json:"clients"`
	Accepted int64 `json:"accepted"`
	Refused  int64 `json:"refused"`

	Connections int64 `json:"connections"`
	Borrowed    int64 `json:"borrowed"`
	Dials       int64 `json:"dials"`
	DialErrors  int64 `json:"dial_errors"`

	Calls    int64  `json:"calls"`
	CallTime Millis `json:"call_ms"`
	Saved    int64  `json:"round_trips_saved"`
	Failed   int64  `json:"failed"`

	Waiting  int64  `json:"waiting"`
	Waits    int64  `json:"waits"`
	WaitTime Millis `json:"wait_ms"`

	SentEarly      int64  `json:"sent_early"`
	Claimed        int64  `json:"claimed"`
	Wasted         int64  `json:"wasted"`
	OverlappedTime Millis `json:"overlapped_ms"`

	Pins map[string]multiplex.PinCount `json:"pins"`
}

// Status asks for the process's counters.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return ask[Status](ctx, c, http.MethodGet, "/status")
}

func (s *Server) status() Status {
	return Status{
		Version: s.version, PID: os.Getpid(), Uptime: millis(time.Since(s.started)), Draining: s.draining.Load(),
		Scripts: s.runtime.Scripts.Running(), Goroutines: runtime.NumGoroutine(),
		OldPIDs: OldPIDs(s.runtime.StateDir), Hooks: s.hooks(),
	}
}

func (s *Server) hooks() []HookStatus {
	hooks := []HookStatus{}
	for _, service := range *s.services.Load() {
		stats := service.Stats
		pins := stats.Pins()
		if pins == nil {
			pins = map[string]multiplex.PinCount{}
		}
		hooks = append(hooks, HookStatus{
			Hook: service.Protocol, Listen: service.Name(),
			Clients: stats.Clients.Load(), Accepted: stats.Accepted.Load(), Refused: stats.Refused.Load(),
			Connections: stats.Connections.Load(), Borrowed: stats.Borrowed.Load(),
			Dials: stats.Dials.Load(), DialErrors: stats.DialErrors.Load(),
			Calls: stats.Calls.Load(), CallTime: millis(time.Duration(stats.CallNanos.Load())),
			Saved: stats.Saved.Load(), Failed: stats.Failed.Load(),
			Waiting: stats.Waiting.Load(), Waits: stats.Waits.Load(), WaitTime: millis(time.Duration(stats.WaitNanos.Load())),
			SentEarly: stats.SentEarly.Load(), Claimed: stats.Claimed.Load(), Wasted: stats.Wasted.Load(),
			OverlappedTime: millis(time.Duration(stats.OverlappedNanos.Load())),
			Pins:           pins,
		})
	}
	return hooks
}
