package redis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestClientsFollowASentinelFailover(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		tb := testbed.For(t)
		sentinel, err := tb.StartSentinel(flavor, "requirepass secret")
		tb.Check(err)
		// One sentinel is down, and one will miss the failover.
		stale := tb.Redis(flavor, "requirepass secret", fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 2", testbed.SentinelName, testbed.Port(sentinel.Primary.Addr)))
		proxy := startProxy(tb, tb.Addr(), fmt.Sprintf("sentinel = %q\nseeds = [%q, %q]\nsentinel_password_file = %q\nconnect_timeout = 0",
			testbed.SentinelName, stale.Addr, sentinel.Addr, tb.File("password", "secret\n")))
		idle, subscriber := via(t, proxy), via(t, proxy)
		idle.expect("SELECT 1; SET k 1; WAIT 1 0", "+OK +OK :1")
		subscriber.do("SUBSCRIBE c")

		tb.Check(stale.Freeze())
		tb.Check(sentinel.AwaitOutput("slave", "-a", "secret", "SENTINEL", "REPLICAS", testbed.SentinelName))
		tb.Check(sentinel.Primary.Freeze())
		newcomer := via(t, proxy)
		newcomer.send("AUTH default any")
		tb.Check(sentinel.Failover())
		newcomer.expectNext("+OK")
		subscriber.expectNext(closed)
		idle.expect("INCR k", ":2")
		via(t, proxy).expect("SELECT 1; MULTI; INCR k; EXEC", "+OK +OK +QUEUED *1 :3")
		dial(t, sentinel.Primary.Addr).expect("SELECT 1; GET k", "+OK $1 3")

		sentinel.Kill()
		stale.Kill()
		via(t, proxy).expect("SET k 1", "+OK")
	})
}

// watcher starts a sentinel that believes in a primary as of an epoch, and never fails it over.
func watcher(tb *testbed.T, primary *testbed.Redis, epoch int, lines ...string) *testbed.Redis {
	return tb.Redis(testbed.Redis7, append([]string{fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 9", testbed.Port(primary.Addr)),
		fmt.Sprint("sentinel config-epoch main ", epoch)}, lines...)...)
}

func TestAnUnlistedSentinelIsHeardAndAStaleOneUndoesNoFailover(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	old, next := tb.Redis(testbed.Redis7), tb.Redis(testbed.Redis7)
	dial(t, next.Addr).expect("SET at next", "+OK")
	unlisted := watcher(tb, next, 2)
	listed := watcher(tb, old, 1, fmt.Sprintf("sentinel known-sentinel main 127.0.0.1 %d %s", testbed.Port(unlisted.Addr), strings.Repeat("a", 40)))
	proxy := startProxy(tb, listed.Addr, `sentinel = "main"`)
	tb.Eventually(func() error { return via(t, proxy).check("GET at", "$4 next") })
	unlisted.Kill()
	tb.Check(proxy.AwaitLog("cannot ask a sentinel"))
	via(t, proxy).expect("GET at", "$4 next")
}

func TestAnUnknownPrimaryFailsClientsWithItsCause(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	server := tb.Redis(testbed.Redis7)
	sentinel := tb.Redis(testbed.Redis7, fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", testbed.Port(server.Addr)))
	via(t, startProxy(tb, sentinel.Addr, `sentinel = "typo"`)).expect("GET k",
		"-HOOKPROXY no sentinel has named the primary: "+sentinel.Addr+`: it knows no primary named "typo"`)
}
