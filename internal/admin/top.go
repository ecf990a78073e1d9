package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
)

// topCalls is more than a terminal has rows for.
const topCalls = 60

// Interval is what happened while the proxy was watched.
type Interval struct {
	Before  Status     `json:"before"`
	After   Status     `json:"after"`
	Slowest []SlowCall `json:"slowest"`
}

// SlowCall is a call that ended in an interval, or was still running at its end.
type SlowCall struct {
	Coroutine uint64 `json:"coroutine"`
	Hook      string `json:"hook"`
	Script    string `json:"script"`
	Took      Millis `json:"took_ms"`
	State     string `json:"state"`
	Call      string `json:"call"`
}

// Watch reports on the next stretch of time.
func (c *Client) Watch(ctx context.Context, interval time.Duration) (Interval, error) {
	return ask[Interval](ctx, c, http.MethodGet, "/top?interval="+interval.Round(time.Millisecond).String())
}

func (s *Server) top(r *http.Request) (any, error) {
	length, err := time.ParseDuration(r.FormValue("interval"))
	if err != nil {
		return nil, err
	}
	var ended slowest
	interval := Interval{Before: s.status()}
	stop := s.runtime.Observe(&ended)
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
	stop()
	interval.After = s.status()

	ended.mu.Lock()
	for _, c := range ended.calls {
		interval.Slowest = append(interval.Slowest, SlowCall{c.Coroutine, c.Service.Protocol, scriptName(c.Script), millis(c.Took), "done", c.Describe()})
	}
	ended.mu.Unlock()
	for _, co := range s.list() {
		if co.State == multiplex.WaitingForUpstream || co.State == multiplex.WaitingForConnection {
			interval.Slowest = append(interval.Slowest, SlowCall{co.ID, co.Hook, co.Script, co.StateAge, string(co.State), co.Call})
		}
	}
	slices.SortStableFunc(interval.Slowest, func(a, b SlowCall) int { return cmp.Compare(b.Took, a.Took) })
	interval.Slowest = interval.Slowest[:min(len(interval.Slowest), topCalls)]
	return interval, nil
}

// slowest keeps the longest calls that it sees, longest first.
type slowest struct {
	mu    sync.Mutex
	calls []*multiplex.CallRecord
}

func (s *slowest) ScriptEnded(*multiplex.Script) {}

func (s *slowest) CallEnded(call *multiplex.CallRecord) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, _ := slices.BinarySearchFunc(s.calls, call, func(a, b *multiplex.CallRecord) int { return cmp.Compare(b.Took, a.Took) })
	if at < topCalls {
		s.calls = slices.Insert(s.calls[:min(len(s.calls), topCalls-1)], at, call)
	}
}
