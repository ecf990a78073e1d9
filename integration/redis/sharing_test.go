package redis_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestTheTableKnowsEveryCommandOfTheServer(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		var check func(rows []resp.Value)
		check = func(rows []resp.Value) {
			for _, row := range rows {
				field := row.Elements()
				if subcommands := field[9].Elements(); len(subcommands) > 0 {
					check(subcommands)
					continue
				}
				name, flags := string(field[0].Text()), string(field[2])
				var args [][]byte
				for word := range strings.SplitSeq(name+"|block|a|b", "|") {
					args = append(args, []byte(word))
				}
				cmd := command.Lookup(args)
				switch first := int(field[3].Int()); {
				case cmd.Kind == command.Unknown:
					t.Errorf("%s is not in the table", name)
				case cmd.Kind == command.Shared && strings.Contains(flags, "+blocking"):
					t.Errorf("%s blocks, but is shared", name)
				case cmd.Reads && strings.Contains(flags, "+write"), cmd.Pure && !strings.Contains(flags, "+readonly"):
					t.Errorf("%s is no read", name)
				case first > 0 && cmd.Kind != command.Unsubscribe && name != "pubsub|shardnumsub" && cmd.Key(args) != first:
					t.Errorf("%s has its key at %d", name, first)
				}
			}
		}
		rows := resp.Value(dial(t, testbed.For(t).Redis(flavor).Addr).do("COMMAND")).Elements()
		if check(rows); len(rows) < 200 {
			t.Errorf("the server listed %d commands", len(rows))
		}
	})
}

func TestAConnectionIsSharedAgainWhenItsReasonEnds(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "pool_size = 1", "hz 500")
		for _, steps := range []string{
			"CLIENT SETNAME n; CLIENT SETINFO LIB-NAME l; HELLO 2; INFO; ECHO e; COMMAND COUNT; AUTH x", "MULTI; INCR n; EXEC",
			"WATCH k; UNWATCH", "WATCH k; MULTI; DISCARD", "BLPOP q 0.001", "SUBSCRIBE c; PSUBSCRIBE p; UNSUBSCRIBE; PUNSUBSCRIBE p",
			"SSUBSCRIBE c; SUNSUBSCRIBE", "CLIENT TRACKING ON; CLIENT TRACKING OFF", "SET k " + big, "NOPE", "SET k 1; WAIT 0 0",
			"MONITOR; RESET", "WATCH k; SELECT 0; UNWATCH",
		} {
			for range 10 {
				c := s.dial()
				c.do(steps)
				c.expect("PING", "+PONG")
			}
			s.await("connected_clients", 1, 6)
		}
	})
}

func TestTransactionsAndWaitsDialNoNewConnections(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	before := s.admin.info("total_connections_received")
	for i := range 100 {
		s.dial().expect("MULTI; INCR n; EXEC; SET k 1; WAIT 0 0", fmt.Sprintf("+OK +QUEUED *1 :%d +OK :0", i+1))
	}
	if dialed := s.admin.info("total_connections_received") - before; dialed > 20 {
		t.Errorf("100 transactions dialed %d connections", dialed)
	}
}

func TestAThousandClientsShareAndLogInLocally(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "", "requirepass pw")
	s.admin.expect("AUTH pw", "+OK")
	clients := make([]*client, 1000)
	for i := range clients {
		clients[i] = s.dial()
		clients[i].send(fmt.Sprintf("AUTH pw; SELECT 1; SET k%d %d; GET k%[1]d", i, 1000+i))
	}
	for i, c := range clients {
		if got := c.read() + c.read() + c.read() + c.read(); got != fmt.Sprintf("+OK\r\n+OK\r\n+OK\r\n$4\r\n%d\r\n", 1000+i) {
			t.Fatalf("client %d got %q", i, got)
		}
	}
	if n := s.admin.info("connected_clients") - 1; n > 4 {
		t.Errorf("%d upstream connections", n)
	}
	if n := s.admin.info("total_commands_processed"); n > 2200 {
		t.Errorf("the server ran %d commands for 2,000 that are not set-up", n)
	}
}

func TestABlockedClientThatLeftPopsNoJob(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	for _, commands := range []string{"BLPOP q 0", "BLPOP q 0; SELECT 1; GET k", "BLPOP q 0; QUIT", "BLPOP q 0" + strings.Repeat("; PING", 1500)} {
		c := s.dial()
		c.send(commands)
		s.await("blocked_clients", 1, 1)
		s.dial().expect("PING", "+PONG")
		s.Check(c.Close())
		s.await("blocked_clients", 0, 0)
		s.dial().expect("RPUSH q job; LPOP q", ":1 $3 job")
	}
}

func TestACallIsDeliveredThoughItsClientLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	for range 50 {
		c := s.dial()
		c.send("INCR n; MULTI; INCR n; EXEC; SELECT 0; INCR n")
		c.write("*2\r\n$4\r\nINCR\r\n$1\r\n")
		s.Check(c.Close())
		s.dial().expect("ECHO mine; PING mine", "$4 mine $4 mine")
	}
	s.Eventually(func() error { return s.admin.check("GET n", "$3 150") })

	c := s.dial()
	c.send("RPUSH q job; BLPOP q 0")
	s.Check(c.Conn.(*net.UnixConn).CloseWrite())
	c.expectNext(":1")
	c.expectNext("*2 $1 q $3 job")
	c.expectNext(closed)
}

func TestALongPipelineMayBeReadAtItsEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	const calls = 30_000
	c, value := s.dial(), strings.Repeat("v", 200)
	c.write(strings.Repeat(frames("INCR n; PING "+value), calls))
	for i := range calls {
		if got := c.read() + c.read(); got != fmt.Sprintf(":%d\r\n$200\r\n%s\r\n", i+1, value) {
			t.Fatalf("call %d got %q", i, got)
		}
	}
}

func TestAPipelineOfLargeValuesMayBeReadAtItsEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	s.admin.expect("SETRANGE k 5999999 x", ":6000000")
	for _, next := range []string{"SELECT 0", "WATCH k", "SET j " + big, "WAIT 0 0"} {
		c := s.dial()
		s.Check(c.SetWriteDeadline(time.Now().Add(testbed.Patience)))
		_, err := io.WriteString(c, frames("GET k; "+next+strings.Repeat("; SET j "+big[:100_000], 30)))
		s.Check(err)
		c.expectNext("$6000000")
		c.read()
		for range 30 {
			c.expectNext("+OK")
		}
	}
}

func TestAHugeValueReadSlowlyHoldsUpNobodyAndIsNotBuffered(t *testing.T) {
	t.Parallel()
	const size = 64 << 20
	s := newSite(t, testbed.Redis7, `client_buffer = "8MiB"`)
	slow := s.dial()
	slow.write(fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\n", size, make([]byte, size)))
	slow.expectNext("+OK")
	slow.send("GET k")
	_, err := io.CopyN(io.Discard, slow, 1<<20)
	s.Check(err)
	for range 100 {
		s.dial().expect("STRLEN k", fmt.Sprint(":", size))
	}
	if held := s.admin.info("mem_clients_normal"); held < size/2 {
		t.Errorf("the server holds only %d bytes of the reply, so the proxy took the rest", held)
	}
	_, err = io.CopyN(io.Discard, slow, int64(len("$67108864\r\n\r\n")+size-1<<20))
	s.Check(err)
	slow.expect("PING", "+PONG")
}

func TestAClientThatNeverReadsIsCutOff(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, `client_buffer = "4MiB"`)
	c, bystander := s.dial(), s.dial()
	c.expect("SET k "+big, "+OK")
	c.write(strings.Repeat(frames("GET k"), 100))
	s.Check(s.proxy.AwaitLog("client_buffer"))
	bystander.expect("STRLEN k", ":300000")
	if n, _ := io.Copy(io.Discard, c); n >= int64(100*len(big)) {
		t.Errorf("the client still got %d bytes", n)
	}
}

func TestAnOutputLimitUpstreamClosesOnlyTheClientThatPassesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "", "client-output-buffer-limit normal 1mb 0 0", "user app on >pw ~* +@all -@dangerous")
	bystander := s.dial()
	bystander.expect("SETRANGE k 8000000 x; AUTH app pw", ":8000001 +OK")
	for range 20 {
		greedy := s.dial()
		greedy.expect("AUTH app pw", "+OK")
		greedy.send("GET k")
		bystander.expect("STRLEN k", ":8000001")
		greedy.expectNext(closed)
	}
}

func TestWhatAnUnknownCommandLeavesStaysWithItsClient(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "pool_size = 1", "rename-command SELECT ACME.USE")
	c := s.dial()
	c.expect("ACME.USE 1", "+OK")
	c.expect("SET k 1", "+OK")
	s.dial().expect("WATCH k; GET k; UNWATCH; GET k", "+OK $-1 +OK $-1")
	c.expect("GET k", "$1 1")
	s.Check(c.Close())
	s.dial().expect("WATCH k; GET k", "+OK $-1")
}

func TestAClientIDStaysTheClientsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	listener, cache, other := s.dial(), s.dial(), s.dial()
	listener.expect("CLIENT SETNAME ear", "+OK")
	id := strings.Trim(listener.do("CLIENT ID"), ":\r\n")
	if info := listener.do("CLIENT INFO"); !strings.Contains(info, "id="+id+" ") || !strings.Contains(info, "name=ear ") {
		t.Errorf("client %s is %q", id, info)
	}
	listener.do("SUBSCRIBE __redis__:invalidate")
	cache.expect("CLIENT TRACKING ON REDIRECT "+id+"; GET k", "+OK $-1")
	other.expect("SET k 1", "+OK")
	listener.expectNext("*3 $7 message $20 __redis__:invalidate *1 $1 k")
	other.expect("CLIENT KILL ID "+id, ":1")
	listener.expectNext(closed)
	other.expect("GET k", "$1 1")
}

func TestMonitorStreamsUntilReset(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "")
	c := s.dial()
	c.expect("MONITOR", "+OK")
	s.admin.do("SET seen 1")
	for line := ""; !strings.Contains(line, `"seen"`); {
		if line = c.read(); line == closed {
			t.Fatal("the monitor was closed")
		}
	}
	c.expect("RESET; GET seen", "+RESET $1 1")
}
