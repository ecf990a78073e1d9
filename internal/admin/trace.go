package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	maxPageCalls = 10_000  // kept of one page; the rest are counted
	maxHeldCalls = 100_000 // kept of all pages that are running
	pageBacklog  = 64      // pages that wait for a slow reader; further ones are skipped
	// pageSettle lets a page's last call end. Its reply is sent first, so the script can end before it.
	pageSettle = 50 * time.Millisecond
)

// Page is the calls of one PHP request, in the order in which they began.
type Page struct {
	Script  string    `json:"script"`
	PID     int       `json:"pid"`
	Began   time.Time `json:"began"`
	Took    Millis    `json:"took_ms"`
	Calls   []Call    `json:"calls"`
	Omitted int       `json:"calls_omitted"`
	// Untied counts the calls of clients that belong to no known script, while this one ran. Some may be its own.
	Untied int `json:"calls_untied"`
}

// Call is one call of a page.
type Call struct {
	Hook      string            `json:"hook"`
	Coroutine uint64            `json:"coroutine"`
	Start     Millis            `json:"start_ms"`
	Took      Millis            `json:"took_ms"`
	Waited    Millis            `json:"waited_ms"`
	Ahead     Millis            `json:"ahead_ms"` // how long before Start it was sent, if it overlapped
	Outcome   multiplex.Outcome `json:"outcome"`
	Pin       string            `json:"pin"`
	// Repeats is the number, from 1, of an earlier call that was the same to the byte, or 0.
	Repeats int    `json:"repeats"`
	Call    string `json:"call"`
}

// Filter chooses the pages to trace.
type Filter struct {
	Match    string // a part of the method and URL
	Slower   time.Duration
	Literals bool // show calls as they were sent
}

// Trace calls watching once the proxy is, and then show for each page that begins from then on, until it returns false.
func (c *Client) Trace(ctx context.Context, filter Filter, watching func(), show func(Page) bool) error {
	query := url.Values{"match": {filter.Match}, "slower": {filter.Slower.String()}, "literals": {strconv.FormatBool(filter.Literals)}}
	body, err := c.open(ctx, http.MethodGet, "/trace?"+query.Encode())
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	watching()
	for pages := json.NewDecoder(body); ; {
		var page Page
		if err := pages.Decode(&page); err != nil {
			return cmp.Or(context.Cause(ctx), errors.New("the proxy has stopped or been upgraded"))
		}
		if !show(page) {
			return nil
		}
	}
}

func (s *Server) trace(w http.ResponseWriter, r *http.Request) {
	slower, _ := time.ParseDuration(r.FormValue("slower")) // none is zero
	t := &tracer{
		Filter: Filter{Match: r.FormValue("match"), Slower: slower, Literals: r.FormValue("literals") == "true"},
		since:  time.Now(), running: map[*multiplex.Script]*recording{}, ended: make(chan *recording, pageBacklog),
	}
	defer s.runtime.Observe(t)()
	w.Header().Set("Content-Type", "application/x-ndjson")
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case page := <-t.ended:
			time.Sleep(time.Until(page.ended.Add(pageSettle)))
			_ = json.NewEncoder(w).Encode(t.finish(page)) // Flush reports a failure
		}
	}
}

// tracer records the calls of the scripts that pass its filter.
type tracer struct {
	Filter
	since time.Time
	ended chan *recording

	mu      sync.Mutex
	running map[*multiplex.Script]*recording
	held    int
	untied  []time.Time // when the latest such calls began
}

type recording struct {
	script  *multiplex.Script
	ended   time.Time
	calls   []*multiplex.CallRecord
	omitted int
}

func (t *tracer) wants(script *multiplex.Script) bool {
	return script.Began.After(t.since) && strings.Contains(script.Method+" "+script.URL, t.Match)
}

func (t *tracer) CallEnded(call *multiplex.CallRecord) {
	if call.Script != nil && !t.wants(call.Script) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if call.Script == nil {
		t.untied = append(t.untied[max(0, len(t.untied)-maxPageCalls):], call.Began)
		return
	}
	page := t.running[call.Script]
	switch {
	case page == nil && call.Script.Ended():
		return
	case page == nil:
		page = &recording{script: call.Script}
		t.running[call.Script] = page
	}
	if len(page.calls) >= maxPageCalls || t.held >= maxHeldCalls {
		page.omitted++
		return
	}
	page.calls = append(page.calls, call)
	t.held++
}

func (t *tracer) ScriptEnded(script *multiplex.Script) {
	if !t.wants(script) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	page := cmp.Or(t.running[script], &recording{script: script})
	t.running[script], page.ended = page, time.Now()
	if page.ended.Sub(script.Began) >= t.Slower {
		select {
		case t.ended <- page:
			return
		default:
		}
	}
	t.forget(page)
}

func (t *tracer) forget(page *recording) {
	delete(t.running, page.script)
	t.held -= len(page.calls)
}

func (t *tracer) finish(r *recording) Page {
	t.mu.Lock()
	t.forget(r)
	untied := slices.Clone(t.untied)
	t.mu.Unlock()
	began := r.script.Began
	page := Page{Script: r.script.String(), PID: r.script.PID, Began: began, Took: millis(r.ended.Sub(began)), Calls: []Call{}, Omitted: r.omitted}
	page.Untied = len(slices.DeleteFunc(untied, func(at time.Time) bool { return at.Before(began) || at.After(r.ended) }))
	slices.SortStableFunc(r.calls, func(a, b *multiplex.CallRecord) int { return a.Began.Compare(b.Began) })
	first := map[string]int{}
	for i, c := range r.calls {
		call := Call{
			Hook: c.Service.Protocol, Coroutine: c.Coroutine, Start: millis(c.Began.Sub(began)), Took: millis(c.Took),
			Waited: millis(c.Waited), Ahead: millis(c.Ahead), Outcome: c.Outcome, Pin: c.Pin, Call: c.Describe(),
		}
		if t.Literals {
			call.Call = string(c.Text)
		}
		// What is answered locally costs nothing to repeat.
		if c.Outcome != multiplex.Local && c.Fingerprint != 0 {
			same := fmt.Sprint(c.Service.Name(), " ", c.Fingerprint)
			if call.Repeats = first[same]; call.Repeats == 0 {
				first[same] = i + 1
			}
		}
		page.Calls = append(page.Calls, call)
	}
	return page
}
