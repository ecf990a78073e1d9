package ops

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// trace returns what the command prints for a request for uri, after one for a page that must not match.
func (s *site) trace(fpm *testbed.FPM, uri string, args ...string) string {
	command := s.proxy.Command
	command.Args = append([]string{command.Args[0], "trace", "--config", s.proxy.ConfigFile}, args...)
	tracer, err := s.Start(command, nil)
	s.Check(err)
	s.Check(tracer.AwaitLog("waiting for a page"))
	s.mustServe(fpm, "hooks=redis")
	get(fpm, uri)
	s.Check(tracer.Wait())
	_, out, _ := strings.Cut(tracer.Log(), "\n")
	return out
}

func TestTraceShowsOnePagesCallsOnAllHooks(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedUpstreams(t))
	s.top = `slow_call = "1ns"`
	fpm := s.start().fpm(1, true)
	const uri = "/traced.php?password=hunter2"
	get(fpm, uri)

	text := s.trace(fpm, uri, "/traced")
	t.Log("\n" + text)
	mustHold(t, text, "GET localhost/traced.php took", "local", "repeats #", "█", "/quotes")

	type call struct {
		Hook, Outcome, Call string
		Repeats             int
	}
	var page struct{ Calls []call }
	asJSON := s.trace(fpm, uri, "/traced", "--json")
	s.Check(json.Unmarshal([]byte(asJSON), &page))
	var hooks []string
	var repeats []int
	first := slices.IndexFunc(page.Calls, func(c call) bool { return strings.Contains(c.Call, "COUNT") })
	for _, c := range page.Calls {
		hooks = append(hooks, c.Hook)
		if strings.Contains(c.Call, "COUNT") {
			repeats = append(repeats, c.Repeats)
		}
	}
	if !slices.Equal(slices.Compact(hooks), []string{"mysql", "redis", "http"}) || !slices.Equal(repeats, []int{0, 0, first + 1}) {
		t.Errorf("traced as %+v", page)
	}
	mustBeSafe(t, text+asJSON+s.proxy.Log())
	mustHold(t, s.trace(fpm, uri, "/traced", "--literals"), "'hunter2'")

	_, err := s.proxy.Run("trace", "--timeout=100ms")
	mustFail(t, err, "no matching page", "php-config")
}

func TestTraceShowsWhatOverlapped(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedUpstreams(t))
	s.Check(s.mysql.Exec(`USE app; CREATE OR REPLACE TABLE products (id INT PRIMARY KEY, name TEXT); INSERT INTO products VALUES (7, 'Lamp');
		CREATE OR REPLACE TABLE reviews (product INT, stars INT); CREATE OR REPLACE TABLE stock (product INT, units INT)`))
	s.proxy = s.Proxy(`[[mysql]]
		listen = [%q]
		upstream = %q
		overlap = true
		overlap_window = "1m"
		[[redis]]
		listen = [%q]
		upstream = %q
		[[http]]
		listen = [%q]`,
		s.listen["MYSQL_UNIX"], s.Away(s.mysql.Addr, 2*time.Millisecond).Addr,
		s.listen["REDIS_UNIX"], s.Away(s.redis.Addr, 2*time.Millisecond).Addr, s.listen["FORWARD"])
	api := s.Away(s.originAddr, 5*time.Millisecond).Addr
	fpm, uri := s.fpm(1, true), "/product.php?id=7&api="+api
	for range 10 {
		get(fpm, uri)
	}
	// Overlap pauses while two processes serve, and must come back.
	run(s.T, s.proxy, "upgrade")
	awaitProcesses(s.T, s.proxy, 1)
	s.await("reads go early", func() bool { get(fpm, uri); return s.status().Hooks[0].Claimed > 10 })
	text := s.trace(fpm, uri, "/product")
	t.Log("\n" + text)
	if !regexp.MustCompile(`░.*mysql +overlapped +SELECT`).MatchString(text) {
		t.Error("no call is marked as overlapped")
	}
}
