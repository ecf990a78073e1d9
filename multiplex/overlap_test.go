package multiplex

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

// site plays a hook whose upstream answers each read with its text and the count of writes so far.
type site struct {
	t       *testing.T
	service *Service
	overlap *Overlap
	version int
	failing string // a read that the upstream fails
	sent    []string
}

func newSite(t *testing.T, order Order) *site {
	service := openService(t, func(h *testHook) { h.OverlapWindow = time.Minute })
	return &site{t: t, service: service, overlap: NewOverlap(service, order)}
}

func (s *site) answer(text string) string { return fmt.Sprint(text, "@", s.version) }

func (s *site) sendEarly(turn *Turn) {
	for _, early := range turn.Next() {
		s.sent = append(s.sent, string(early.Text))
		early.Append([]byte(s.answer(string(early.Text))))
		early.Finish(string(early.Text) != s.failing)
	}
}

// read reports whether the answer came early, and fails if it is out of date.
func (s *site) read(co *Coroutine, text string) bool {
	co.Begin([]byte(text))
	defer co.End(Relayed)
	call := pattern.Call{Text: []byte(text)}
	call.AddWords(0, len(text))
	turn := s.overlap.Read(co, &call)
	reply, _, _ := turn.Claim()
	if reply != nil && string(reply) != s.answer(text) {
		s.t.Errorf("%s was answered with %s, not %s", text, reply, s.answer(text))
	}
	s.sendEarly(turn)
	turn.Done(text != s.failing)
	return reply != nil
}

func (s *site) write(co *Coroutine) {
	co.Begin(nil)
	co.Relay(Writes)
	s.version++
	co.End(Relayed)
}

// run plays a page, and returns its calls with a * after each that was answered early.
func (s *site) run(method, calls string) string {
	script := s.service.Runtime.Scripts.Start(1, method, "/page")
	defer script.End()
	co := newClient(s.t, s.service, 1)
	var played []string
	for call := range strings.FieldsSeq(calls) {
		switch call {
		case "write":
			s.write(newClient(s.t, s.service, 1))
		case "tcp-write":
			s.write(newClient(s.t, s.service, 0))
		case "tcp-read":
			s.read(newClient(s.t, s.service, 0), "b")
		case "upgrade":
			defer s.service.Runtime.PauseOverlap()()
			s.version++ // a write through the other process
		case "sleep":
			script.page.replied -= instant(2 * time.Minute)
		case "stranger":
			defer s.service.Runtime.Scripts.Start(2, "GET", "/page").End()
			if s.read(newClient(s.t, s.service, 2), "b") {
				call += "*"
			}
		default:
			if s.read(co, call) {
				call += "*"
			}
		}
		played = append(played, call)
	}
	return strings.Join(played, " ")
}

func TestWhichEarlyAnswersAreServed(t *testing.T) {
	for name, c := range map[string]struct {
		order           Order
		method, learned string
		want            string
	}{
		"the rest of a known page":         {InOrder, "GET", "a b c", "a b* c*"},
		"none in a POST":                   {InOrder, "POST", "a b c", "a b c"},
		"none after a write":               {InOrder, "GET", "a b c", "a write b c"},
		"none across a known write":        {InOrder, "GET", "a write b c", "a write b c*"},
		"none after an untied write":       {InOrder, "GET", "a b", "a tcp-write b"},
		"all after an untied read":         {InOrder, "GET", "a b c", "a tcp-read b* c*"},
		"none after an unpredicted call":   {Parallel, "GET", "a b c", "a x:y b c"},
		"none beside another process":      {InOrder, "GET", "a b c", "a upgrade b c"},
		"none after the window":            {InOrder, "GET", "a b", "a sleep b"},
		"none to another script":           {InOrder, "GET", "a b", "a stranger b*"},
		"never a repeat":                   {InOrder, "GET", "a b a c", "a b* a c*"},
		"in order, only the first":         {InOrder, "GET", "a b c", "a c b"},
		"in parallel, any":                 {Parallel, "GET", "a b c", "a c* b*"},
		"only on an exact match":           {InOrder, "GET", "a b", "a B"},
		"none across a pause that's known": {InOrder, "GET", "a sleep b c", "a sleep b c*"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.order)
			s.run(c.method, c.learned)
			s.run(c.method, c.learned)
			if got := s.run(c.method, strings.ReplaceAll(c.want, "*", "")); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			stats := s.service.Stats
			sent, claimed, wasted := stats.SentEarly.Load(), stats.Claimed.Load(), stats.Wasted.Load()
			if held := s.service.Runtime.overlap.heldBytes.Load(); held != 0 || sent != int64(len(s.sent)) || sent != claimed+wasted {
				t.Errorf("%d bytes held; sent %d, claimed %d, wasted %d", held, sent, claimed, wasted)
			}
		})
	}
}

func TestAnEarlyErrorIsNeverServedAndSoonNotAskedFor(t *testing.T) {
	s := newSite(t, InOrder)
	s.run("GET", "a b")
	s.run("GET", "a b")
	s.failing = "b"
	if got := s.run("GET", "a b") + ", " + s.run("GET", "a b"); got != "a b, a b" || len(s.sent) != 1 {
		t.Fatalf("got %q, with %q sent early", got, s.sent)
	}
}

func TestAReplyPastTheLimitIsDropped(t *testing.T) {
	early := &Early{service: openService(t, nil), stats: &uncounted, done: make(chan struct{})}
	fits, overflows := early.Append(make([]byte, MaxAnswer)), early.Append([]byte{0})
	early.Finish(true)
	if _, served := early.take(now(), time.Hour); !fits || overflows || served {
		t.Fatalf("fits %v, overflows %v, served %v", fits, overflows, served)
	}
}
