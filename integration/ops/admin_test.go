package ops

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// unsafeText matches the pages' secret, their forged line, and anything that controls a terminal.
var unsafeText = regexp.MustCompile(`hunter2|(?m:^forged)|[\x00-\x08\x0b-\x1f\x7f-\x{9f}]`)

func mustBeSafe(t *testing.T, text string) {
	t.Helper()
	if found := unsafeText.FindString(text); found != "" {
		t.Errorf("%q in:\n%q", found, text)
	}
}

func TestStatusListTopAndMetricsShowWhatIsGoingOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedUpstreams(t))
	metrics := s.Addr()
	s.top = fmt.Sprintf("metrics_listen = %q", metrics)
	fpm := s.start().fpm(1, true)
	for range 3 {
		s.mustServe(fpm, allHooks)
	}
	_, finish := s.hold(fpm)

	held := s.awaitCoroutine(func(co coroutine) bool { return co.State == "pinned" })
	if held.Hook != "mysql" || held.Pin != "transaction" || held.Script != "GET localhost/hold.php" {
		t.Errorf("listed as %+v", held)
	}
	mustHold(t, run(s.T, s.proxy, "list"), "/hold.php", "pinned", "transaction")
	now := s.status()
	if db := now.Hooks[0]; db.Clients != 1 || db.Connections < 1 || db.Calls < 9 || db.Saved < 1 || db.Pins["transaction"].Now != 1 || now.Scripts != 1 {
		t.Errorf("status is %+v", now)
	}
	mustHold(t, run(s.T, s.proxy, "status"), "SAVED", "redis", "transaction")
	mustHold(t, run(s.T, s.proxy, "top", "--count=1", "--interval=100ms"), "CALLS/S", "transaction")
	_, text := fetch("http://" + metrics + "/metrics")
	mustHold(t, text, "go_goroutines", fmt.Sprintf(`hookproxy_pinned{hook="mysql",listen=%q,reason="transaction"} 1`, s.listen["MYSQL_UNIX"]))
	mustHold(t, finish(), "done")

	s.upstream["redis"] = s.Addr()
	s.reload()
	if calls := s.status().Hooks[1].Calls; calls < now.Hooks[1].Calls {
		t.Errorf("a reload took the count of calls from %d to %d", now.Hooks[1].Calls, calls)
	}
	for path, want := range map[string]int{"healthz": 200, "readyz": 200, "upstreams": 503, "list": 404, "debug/pprof/": 404} {
		if code, body := fetch("http://" + metrics + "/" + path); code != want {
			t.Errorf("/%s: %d, want %d: %s", path, code, want, body)
		}
	}
	if info, err := os.Stat(s.proxy.StateDir + "/admin.sock"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the admin socket: %v, %v", info, err)
	}
}

// waitingCall starts a call that does not end by itself. upstreamHasIt reports whether the upstream is working on it.
func (s *site) waitingCall(fpm *testbed.FPM, hook string) (result <-chan string, upstreamHasIt func() bool) {
	mark := fmt.Sprint("mark", nextID())
	var requests atomic.Int64
	origin := s.Origin(testbed.OriginOptions{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		<-r.Context().Done()
		requests.Add(-1)
	})})
	return inBackground(fpm, fmt.Sprintf("/call.php?hook=%s&mark=%s&url=%s", hook, mark, origin.URL)), func() bool {
		var queries int
		s.Check(s.mysql.Root.QueryRow("SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'app' AND info LIKE ?", "%"+mark+"%").Scan(&queries))
		clients, err := s.redis.CLI("CLIENT", "LIST")
		s.Check(err)
		return queries > 0 || requests.Load() > 0 || strings.Contains(clients, "flags=b db=9")
	}
}

func (s *site) await(what string, condition func() bool) {
	s.Eventually(func() error {
		if !condition() {
			return errors.New("still waiting until " + what)
		}
		return nil
	})
}

func TestCancelAndCallTimeoutStopACallUpstreamToo(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fpm := s.fpm(1, true)
	for _, hook := range []string{"mysql", "redis", "http"} {
		result, upstreamHasIt := s.waitingCall(fpm, hook)
		s.await(hook+" has the call", upstreamHasIt)
		co := s.awaitCoroutine(func(co coroutine) bool { return co.Hook == hook && co.State == "waiting for the upstream" })
		top := run(s.T, s.proxy, "top", "--count=1", "--interval=100ms")
		mustHold(t, top, "/call.php", co.Call)
		mustBeSafe(t, top+co.Call)
		run(s.T, s.proxy, "cancel", fmt.Sprint(co.ID))
		mustHold(t, <-result, "failed")
		s.await(hook+" has dropped the call", func() bool { return !upstreamHasIt() })
	}
	_, err := s.proxy.Run("cancel", "999999")
	mustFail(t, err, "no coroutine 999999")

	id, finish := s.hold(fpm)
	run(s.T, s.proxy, "cancel", fmt.Sprint(s.awaitCoroutine(func(co coroutine) bool { return co.Pin == "transaction" }).ID))
	if out := finish(); strings.Contains(out, "done") || s.ledger(s.T, "mysql")[id] != 0 {
		t.Errorf("a canceled transaction went on: %s", out)
	}

	s.top, s.common = `slow_call = "100ms"`, `call_timeout = "700ms"`
	s.reload()
	for _, hook := range []string{"mysql", "redis", "http"} {
		result, upstreamHasIt := s.waitingCall(fpm, hook)
		mustHold(t, <-result, "failed")
		s.await(hook+" has dropped the call", func() bool { return !upstreamHasIt() })
	}
	s.await("a slow call is logged", func() bool {
		return regexp.MustCompile(`slow call.*"coroutine": \d+, "script": "GET localhost/call.php"`).MatchString(s.proxy.Log())
	})
	mustBeSafe(t, s.proxy.Log())
}

func TestOverloadGetsEachProtocolsErrorAndPasses(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedUpstreams(t))
	s.common = "max_clients = 4"
	bare := s.start().fpm(1, false)
	hooked := s.fpm(1, true)
	for _, c := range []struct {
		fpm         *testbed.FPM
		query, want string
	}{
		{bare, "hooks=mysql", "Too many connections"}, {bare, "hooks=redis", "failed"}, {bare, "hooks=http", "503"},
		{hooked, "hooks=http&forward=1", "complete SOCKS5 connection"},
	} {
		s.awaitQuiet() // a client that is still leaving would cost one of the crowd its place
		leave := s.crowd(4)
		s.await("all are full", func() bool {
			return !slices.ContainsFunc(s.status().Hooks, func(h hookStatus) bool { return h.Clients < 4 })
		})
		mustHold(t, get(c.fpm, "/page.php?id=0&"+c.query), "failed", c.want)
		conn, err := testbed.Dial(s.listen["REDIS_TCP"])
		s.Check(err)
		refusal, _ := io.ReadAll(conn)
		mustHold(t, string(refusal), "-ERR max number of clients reached")
		s.Check(conn.Close())
		leave()
		s.awaitQuiet()
		s.mustServe(c.fpm, c.query)
	}
}

func TestAFloodOfErrorsIsLimitedAndNamesTheUpstream(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	listen, down := tb.Addr(), tb.Addr()
	p := tb.Proxy("[[http]]\nlisten = [%q]\nupstream = %q", listen, "http://"+down)
	const calls = 300
	for range calls {
		fetch("http://" + listen)
	}
	if lines := strings.Count(p.Log(), down); lines == 0 || lines > calls/3 {
		t.Errorf("%d lines name the upstream, for %d failed calls", lines, calls)
	}
}
