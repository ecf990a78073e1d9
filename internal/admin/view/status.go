package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hookproxy/hookproxy/internal/admin"
)

// Status shows the counters of each hook.
func Status(s admin.Status) string {
	hooks := NewTable("HOOK", "LISTEN", ">CLIENTS", ">CONNECTIONS", ">IN USE", ">CALLS", ">SAVED", ">FAILED", ">WAITS", ">MEAN WAIT", ">REFUSED")
	early := NewTable("HOOK", "LISTEN", ">SENT EARLY", ">CLAIMED", ">WASTED", ">TIME SAVED")
	for _, h := range s.Hooks {
		hooks.Add(h.Hook, h.Listen, h.Clients, h.Connections, h.Borrowed, h.Calls, h.Saved, h.Failed, h.Waits, mean(h.WaitTime, h.Waits), h.Refused)
		if h.SentEarly > 0 {
			early.Add(h.Hook, h.Listen, h.SentEarly, h.Claimed, h.Wasted, duration(h.OverlappedTime))
		}
	}
	return headline(s) + "\n" + hooks.String() + section(early) + section(pins(s, true))
}

// List shows each coroutine.
func List(coroutines []admin.Coroutine) string {
	t := NewTable(">ID", "HOOK", "CLIENT", "SCRIPT", ">AGE", "STATE", ">FOR", "PIN", "CALL")
	for _, co := range coroutines {
		t.Add(co.ID, co.Hook, co.Client, cmp.Or(co.Script, "-"), duration(co.Age), co.State, duration(co.StateAge), cmp.Or(co.Pin, "-"), co.Call)
	}
	return t.String()
}

// Top shows an interval's rates and slowest calls on one screen.
func Top(interval admin.Interval, width, height int) string {
	now := interval.After
	seconds := max(float64(now.Uptime-interval.Before.Uptime)/1000, 0.001)
	rate := func(n int64) string { return fmt.Sprintf("%.0f", float64(n)/seconds) }
	hooks := NewTable("HOOK", ">CLIENTS", ">CONNS", ">IN USE", ">CALLS/S", ">SAVED/S", ">FAILED/S", ">WAITS/S", ">MEAN", "LISTEN")
	for _, h := range now.Hooks {
		var was admin.HookStatus
		if i := slices.IndexFunc(interval.Before.Hooks, func(b admin.HookStatus) bool { return b.Hook == h.Hook && b.Listen == h.Listen }); i >= 0 {
			was = interval.Before.Hooks[i]
		}
		hooks.Add(h.Hook, h.Clients, h.Connections, h.Borrowed, rate(h.Calls-was.Calls), rate(h.Saved-was.Saved),
			rate(h.Failed-was.Failed), rate(h.Waits-was.Waits), mean(h.CallTime-was.CallTime, h.Calls-was.Calls), h.Listen)
	}
	calls := NewTable(">SLOWEST", ">ID", "HOOK", "STATE", "SCRIPT", "CALL")
	for _, c := range interval.Slowest {
		calls.Add(duration(c.Took), c.Coroutine, c.Hook, c.State, clip(cmp.Or(c.Script, "-"), 32), c.Call)
	}
	return fit(headline(now)+"\n"+hooks.String()+section(pins(now, false))+section(calls), width, height)
}

func headline(s admin.Status) string {
	state := "up " + duration(s.Uptime)
	if s.Draining {
		state += ", draining"
	}
	text := line("hookproxy %s, pid %d, %s, scripts running: %d", s.Version, s.PID, state, s.Scripts)
	for _, pid := range s.OldPIDs {
		if pid != s.PID {
			text += line("An old process still has clients; see hookproxy list --pid %d", pid)
		}
	}
	return text
}

func pins(s admin.Status, withPast bool) *Table {
	t := NewTable("HOOK", "LISTEN", "PINNED BY", ">NOW", ">TOTAL")
	for _, h := range s.Hooks {
		for _, reason := range slices.Sorted(maps.Keys(h.Pins)) {
			if count := h.Pins[reason]; withPast || count.Now > 0 {
				t.Add(h.Hook, h.Listen, reason, count.Now, count.Total)
			}
		}
	}
	return t
}

// section leaves out a table that has no rows.
func section(t *Table) string {
	if len(t.rows) == 1 {
		return ""
	}
	return "\n" + t.String()
}
