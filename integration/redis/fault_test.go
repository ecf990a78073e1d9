package redis_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// listen serves each connection with serve, until the test ends.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { serve(conn); _ = conn.Close() }()
		}
	}()
	return listener.Addr().String()
}

// balance relays each connection to the server that pick names.
func balance(t *testing.T, pick func() string) string {
	return listen(t, func(conn net.Conn) {
		if server, err := testbed.Dial(pick()); err == nil {
			go func() { _, _ = io.Copy(server, conn); _ = server.Close() }()
			_, _ = io.Copy(conn, server)
		}
	})
}

func TestALostLinkNeverRepeatsACallOrCrossesReplies(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	var wg sync.WaitGroup
	var stop atomic.Bool
	var losses atomic.Int64
	for id := range 8 {
		wg.Go(func() {
			c := s.dial()
			for n := 0; !stop.Load(); n++ {
				tag := fmt.Sprintf("%d-%d", id, n)
				c.send("HINCRBY calls " + tag + " 1; PING " + tag)
				count, echo := c.read(), c.read()
				if count != ":1\r\n" && count != closed && count[0] != '-' || echo != closed && echo[0] != '-' && !strings.HasSuffix(echo, "\n"+tag+"\r\n") {
					t.Errorf("call %s got %q and %q", tag, count, echo)
				}
				if echo[0] != '$' {
					losses.Add(1)
					c = s.dial()
				}
			}
		})
	}
	s.Eventually(func() error {
		if s.admin.do("CLIENT KILL TYPE normal"); losses.Load() < 30 {
			return fmt.Errorf("only %d calls were cut", losses.Load())
		}
		return nil
	})
	stop.Store(true)
	wg.Wait()
	if counts := s.admin.do("HVALS calls"); strings.Contains(counts, "\n2\r") || !strings.Contains(counts, "\n1\r") {
		t.Errorf("a call ran twice, or none ran: %.100q", counts)
	}
}

func TestIdleClientsOutliveTheirLinkButNotTheirServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	c, watcher := s.dial(), s.dial()
	c.expect("SELECT 1; SET k 1", "+OK +OK")
	watcher.expect("WATCH k", "+OK")
	s.admin.do("CLIENT KILL TYPE normal")
	watcher.expectNext(closed)
	s.await("connected_clients", 2, 2)
	c.expect("GET k", "$1 1")

	s.server.Kill()
	c.expectNext(closed)
	s.dial().expect("GET k; PING", "-HOOKPROXY dial tcp "+s.server.Addr)
	s.Check(s.proxy.AwaitLog(s.server.Addr))
	s.Check(s.server.Start())
	s.dial().expect("GET k", "$-1")
}

func TestAPersistentClientIsDismissedAtItsCheckAfterAnUnseenRestart(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, `idle_timeout = "100ms"`)
	checks, plain := s.dial(), s.dial()
	checks.expect("PING", "+PONG")
	plain.expect("PING", "+PONG")
	s.await("connected_clients", 1, 1)
	s.Check(s.server.Restart())
	checks.expect("ECHO phpredis:1; PING", "$0  "+closed)
	plain.expect("PING", "-HOOKPROXY the server that this client was using is gone")
	s.dial().expect("ECHO phpredis:2; PING", "$10 phpredis:2 +PONG")
}

func TestAClientStaysWithItsServerBehindABalancer(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	servers := []*testbed.Redis{tb.Redis(testbed.Redis7, narrowUsers...), tb.Redis(testbed.Redis7, narrowUsers...)}
	var dials atomic.Int64
	proxy := startProxy(tb, balance(t, func() string { return servers[dials.Add(1)%2].Addr }), "")
	for i := range 24 {
		steps := fmt.Sprintf("SELECT %d; SET k%d 1; WATCH x; GET k%[2]d; MOVE k%[2]d 5; UNWATCH; SELECT 5; GET k%[2]d", i%3, i)
		c := via(t, proxy)
		c.expect([]string{"AUTH root pw", "AUTH app pw"}[i/12], "+OK")
		c.expect(steps, "+OK +OK +OK $1 1 :1 +OK +OK $1 1")
		c.expect(fmt.Sprintf("WATCH x; GET k%d", i), "+OK $1 1")
	}
}

func TestNewClientsWorkOnceTheAddressLeadsElsewhere(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	var current atomic.Pointer[testbed.Redis]
	current.Store(tb.Redis(testbed.Redis7))
	proxy := startProxy(tb, balance(t, func() string { return current.Load().Addr }), "")
	c := via(t, proxy)
	c.expect("SET k old", "+OK")
	current.Store(tb.Redis(testbed.Redis7))
	c.expect("MULTI", "-HOOKPROXY the server that this client was using is gone")
	via(t, proxy).expect("GET k; MULTI; EXEC", "$-1 +OK *0")
}

func TestWritesLeaveADemotedPrimary(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	old, next := tb.Redis(testbed.Redis7), tb.Redis(testbed.Redis7)
	var primary atomic.Pointer[testbed.Redis]
	primary.Store(old)
	proxy := startProxy(tb, balance(t, func() string { return primary.Load().Addr }), "")
	c := via(t, proxy)
	c.expect("SET k 1", "+OK")
	primary.Store(next)
	dial(t, old.Addr).expect(fmt.Sprint("REPLICAOF 127.0.0.1 ", testbed.Port(next.Addr)), "+OK")
	c.expect("SET k 2", "-READONLY")
	c.expectNext(closed)
	via(t, proxy).expect("SET k 2", "+OK")
}

func TestGarbageFromTheUpstreamEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	upstream := listen(t, func(conn net.Conn) {
		for reader := redcon.NewReader(conn); ; {
			cmd, err := reader.ReadCommand()
			if err != nil {
				return
			}
			if string(cmd.Args[0]) != "GET" {
				_, _ = io.WriteString(conn, "+OK\r\n")
				continue
			}
			_, _ = conn.Write(cmd.Args[1])
			return
		}
	})
	proxy := startProxy(testbed.For(t), upstream, "single_server = true")
	for _, garbage := range []string{"what", "$99999999999999999999\r\n", "$-7\r\n", "$5\r\nab", "*999999999999\r\n", ">1\r\n+push\r\n"} {
		c := via(t, proxy)
		c.write(fmt.Sprintf("*2\r\n$3\r\nGET\r\n$%d\r\n%s\r\n", len(garbage), garbage))
		c.expectNext(closed)
		if err := testbed.Await(func() error { return via(t, proxy).check("PING", "+OK") }); err != nil {
			t.Error(err)
		}
	}
}

func TestCancelAndTimeoutStopACallUpstreamToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	c := s.dial()
	c.send("BLPOP queue:mail:5f3a9c0d 0")
	s.await("blocked_clients", 1, 1)
	list, err := s.proxy.Run("list", "--json")
	s.Check(err)
	var coroutines []struct {
		ID   uint64
		Call string
	}
	s.Check(json.Unmarshal([]byte(list), &coroutines))
	for _, co := range coroutines {
		if co.Call == "BLPOP queue:mail:?" {
			_, err = s.proxy.Run("cancel", fmt.Sprint(co.ID))
			s.Check(err)
		}
	}
	if !strings.Contains(list, "BLPOP queue:mail:?") {
		t.Fatalf("the call is not listed: %s", list)
	}
	c.expectNext("-HOOKPROXY the call was canceled")
	s.await("blocked_clients", 0, 0)

	timed := via(t, startProxy(s.T, s.server.Addr, `call_timeout = "1s"`))
	timed.expect("BLPOP q 0; SET k 1", "-HOOKPROXY the call took longer than call_timeout "+closed)
	s.await("blocked_clients", 0, 0)
}

func TestOverloadGetsAnErrorAndPasses(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "max_connections = 2\nwait_timeout = \"200ms\"\nmax_clients = 3")
	var subscribers [2]*client
	for i := range subscribers {
		s.Eventually(func() error { subscribers[i] = s.dial(); return subscribers[i].check("SUBSCRIBE c", "*3") })
	}
	s.Eventually(func() error { return s.dial().check("GET k", "-HOOKPROXY no upstream connection came free") })
	subscribers[0].do("UNSUBSCRIBE")
	s.Eventually(func() error { return s.dial().check("GET k", "$-1") })
	s.dial().expectNext("-ERR max number of clients reached")
}

func TestAFullServerSaysSoItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	s.admin.expect("CONFIG SET maxclients 1", "+OK")
	s.dial().expect("GET k; PING", "-ERR max number of clients reached "+closed)
}

func TestAScriptCanBeKilledThroughTheProxy(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "", "busy-reply-threshold 10")
	c := s.dial()
	c.write("EVAL \"while true do end\" 0\r\n")
	s.Eventually(func() error { return s.admin.check("PING", "-BUSY") })
	s.dial().expect("SCRIPT KILL", "+OK")
	c.expectNext("-ERR Script killed")
}

func TestCheckSaysWhatTheUpstreamIs(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	if out, err := s.proxy.Run("check"); err != nil || !strings.Contains(out, "7.0.") {
		t.Errorf("check printed %q, error %v", out, err)
	}
	s.server.Kill()
	if _, err := s.proxy.Run("check"); err == nil || !strings.Contains(err.Error(), s.server.Addr) {
		t.Errorf("with the server down, check gave %v", err)
	}
}
