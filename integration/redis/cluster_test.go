package redis_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// The keys b, c and a are at nodes 0, 1 and 2.
var clusterCases = map[string]string{
	"routing":     "SET a 1; SET b 2; SET c 3; GET a; GET b; ECHO e; GET c; INCR a; GET a; PING | SELECT 0 | GET | NOPE a | OBJECT ENCODING a | EVAL return(redis.call('get',KEYS[1])) 1 c",
	"split":       "SET a 1; SET b 2; SET {a}x 3 | MGET a none b {a}x a | EXISTS a a b none | HELLO 3 | MGET c a | TOUCH a b | DEL a b a c | UNLINK {a}x c | MGET | DEL a",
	"every node":  "SET a 1; SET b 2; SET c 3 | DBSIZE | KEYS c | KEYS | FLUSHDB | DBSIZE | RANDOMKEY | SET a 1 | RANDOMKEY | SCRIPT LOAD return(1) | EVALSHA 930269f31393d0be681588b6ab08dccee7d6bb67 1 a | SCRIPT EXISTS 930269f31393d0be681588b6ab08dccee7d6bb67 x | SCAN x",
	"transaction": "MULTI | PING | SET a 1 | b:GET a | INCR {a}n | EXEC | MULTI; SET b 1; GET b; EXEC; GET b | MULTI | SET a 2 | NOPE | EXEC | MULTI | SET c 1 | DISCARD | MULTI | EXEC | EXEC | MGET a c",
	"watch":       "WATCH a | GET b | b:SET a 1 | MULTI | SET a 2 | EXEC | WATCH a | GET a | MULTI | INCR a | EXEC | WATCH c | UNWATCH | MULTI; INCR a; EXEC",
	"blocking":    "0<BLPOP a 0; GET b | b:SET b 1; RPUSH a job | 2< | BLPOP c 0.01 | XADD c 1-1 f v | XREAD BLOCK 0 STREAMS c 0",
	"pubsub":      "SUBSCRIBE a | GET c | b:PUBLISH a m | 1< | PING | UNSUBSCRIBE | SSUBSCRIBE a | b:SPUBLISH a m | 1< | SUNSUBSCRIBE | HELLO 3 | SUBSCRIBE c | SET a 1 | GET a | b:PUBLISH c m | 1< | RESET | GET a",
	"large":       "SET a " + big + "; STRLEN a; GET a; SET c " + big + " | MGET a c",
	"wait":        "SET a 1; SET c 1 | WAIT 0 0 | DBSIZE",
}

func TestAPlainClientWorksAgainstACluster(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		tb := testbed.For(t)
		cluster, err := tb.StartCluster(flavor)
		tb.Check(err)
		single := tb.Redis(flavor)
		proxy := startProxy(tb, tb.Addr(), fmt.Sprintf("seeds = [%q]", cluster.Nodes[1].Addr))
		for name, steps := range clusterCases {
			t.Run(name, func(t *testing.T) {
				run := func(addr string) string {
					transcript := strings.Join(play(t, addr, "FLUSHALL | "+steps, func() {}), "\n")
					return strings.ReplaceAll(transcript, "$7\r\ncluster", "$10\r\nstandalone")
				}
				if diff := cmp.Diff(run(single.Addr), run(proxy.Listen["redis"][0])); diff != "" {
					t.Errorf("-one server +cluster:\n%.3000s", diff)
				}
			})
		}
		t.Run("what cannot keep its meaning is refused", func(t *testing.T) {
			c := via(t, proxy)
			c.expect("FLUSHALL; MSET a 1 b 2", "+OK -CROSSSLOT")
			c.expect("MULTI; SET a 1; SET b 1; EXEC", "+OK +QUEUED +QUEUED -CROSSSLOT")
			c.expect("WATCH a; MULTI; SET b 1; EXEC", "+OK +OK +QUEUED -CROSSSLOT")
			c.expect("DBSIZE; SELECT 1", ":0 -ERR")
			c.expect("CLIENT TRACKING ON", "-HOOKPROXY")
			c.expect("PSUBSCRIBE __keyevent@0__:*", "-HOOKPROXY")
		})
		t.Run("SCAN finds every key", func(t *testing.T) { scanAll(t, via(t, proxy)) })
		t.Run("a half-moved slot is followed", func(t *testing.T) {
			c := via(t, proxy)
			c.expect("FLUSHALL; MSET {a}old 1 {a}moved 2; RPUSH {a}q job", "+OK +OK :1")
			finish, err := cluster.BeginMove(command.Slot([]byte("a")), cluster.Nodes[2], cluster.Nodes[1], "{a}moved", "{a}q")
			tb.Check(err)
			c.expect("GET {a}moved; GET {a}old; INCR {a}new; GET b; INCR {a}new; BLPOP {a}q 0", "$1 2 $1 1 :1 $-1 :2 *2 $4 {a}q $3 job")
			c.expect("MGET {a}old {a}moved {a}none; MULTI; INCR {a}moved; EXEC", "*3 $1 1 $1 2 $-1 +OK +QUEUED *1 :3")
			c.send("MSET {a}old 5 {a}moved 6; GET {a}old")
			tb.Check(finish())
			c.expectNext("+OK")
			c.expectNext("$1 5")
			c.expect("WATCH {a}old; MULTI; INCR {a}old; EXEC", "+OK +OK +QUEUED *1 :6")
		})
		t.Run("no call fails in a resharding", func(t *testing.T) {
			var wg sync.WaitGroup
			var stop atomic.Bool
			for id := range 3 {
				wg.Go(func() { countThroughResharding(t, via(t, proxy), id, &stop) })
			}
			err := cluster.Reshard(cluster.Nodes[0], cluster.Nodes[2], 100)
			stop.Store(true)
			wg.Wait()
			tb.Check(err)
		})
	})
}

func TestAReplicaTakesADeadPrimarysPlaceInACluster(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	cluster, err := tb.StartCluster(testbed.Redis7)
	tb.Check(err)
	primary := cluster.Nodes[1]
	replica, err := cluster.AddReplica(primary)
	tb.Check(err)
	c := via(t, startProxy(tb, primary.Addr, ""))
	c.expect("SET c kept; WAIT 1 0", "+OK :1")
	primary.Kill()
	dial(t, replica.Addr).expect("CLUSTER FAILOVER TAKEOVER", "+OK")
	home := dial(t, cluster.Nodes[0].Addr)
	tb.Eventually(func() error { return home.check("GET c", "-MOVED 7365 "+replica.Addr) })
	tb.Check(replica.AwaitOutput("kept", "GET", "c"))
	c.expect("GET c", "$4 kept")
}

func TestAClusterMayWantTLSAndPasswords(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	ca := tb.CA()
	cert := tb.Cert(ca)
	cluster, err := tb.StartCluster(testbed.Valkey, append([]string{"tls-cert-file " + cert.File, "tls-key-file " + cert.KeyFile, "tls-auth-clients no"}, narrowUsers[1:]...)...)
	tb.Check(err)
	var addr string
	for _, node := range cluster.Nodes {
		addr = tb.Addr()
		dial(t, node.Addr).expect(fmt.Sprint("CONFIG SET requirepass pw tls-port ", testbed.Port(addr)), "+OK")
	}
	// The nodes need a moment to tell each other their new ports.
	trust := fmt.Sprintf("ca_file = %q", ca.File)
	for _, node := range cluster.Nodes {
		admin := dial(t, node.Addr)
		tb.Eventually(func() error {
			if nodes := admin.do("AUTH pw; CLUSTER SHARDS"); strings.Count(nodes, "tls-port") != len(cluster.Nodes) {
				return fmt.Errorf("not all ports are known: %q", nodes)
			}
			return nil
		})
	}
	proxy := startProxy(tb, addr, trust)
	for _, login := range []string{"AUTH data pw", "AUTH app pw", "AUTH pw"} {
		via(t, proxy).expect("GET app:{a}; "+login+"; SET app:{a} 1; SET app:{b} 2; SET app:{c} 3; MGET app:{a} app:{b} app:{c}; DEL app:{a} app:{b} app:{c}",
			"-NOAUTH Authentication required. +OK +OK +OK +OK *3 $1 1 $1 2 $1 3 :3")
	}
	via(t, proxy).expect("AUTH app pw; MULTI; INCR a; EXEC; WAIT 0 0; DBSIZE; RESET; GET a", "+OK +OK +QUEUED *1 :1 :0 :1 +RESET -NOAUTH")
}

func scanAll(t *testing.T, c *client) {
	for i := range 100 {
		c.do(fmt.Sprintf("SET scan%d 1", i))
	}
	seen := map[string]bool{}
	for cursor := ""; cursor != "0"; {
		page := resp.Value(c.do("SCAN 0" + cursor + " MATCH scan*")).Elements()
		cursor = string(page[0].Text())
		for _, key := range page[1].Elements() {
			seen[string(key)] = true
		}
	}
	if len(seen) != 100 {
		t.Errorf("found %d keys of 100", len(seen))
	}
}

// countThroughResharding counts up keys of the first 100 slots, each of which must see every call once and in order.
func countThroughResharding(t *testing.T, c *client, id int, stop *atomic.Bool) {
	var keys []string
	for i := 0; len(keys) < 20; i++ {
		if key := fmt.Sprintf("n%d-%d", id, i); command.Slot([]byte(key)) < 100 {
			keys = append(keys, key)
		}
	}
	for n := 0; !stop.Load() && !t.Failed(); n += 3 {
		for _, key := range keys {
			c.expect(fmt.Sprintf("INCR %s; INCR %[1]s; EXISTS %[1]s {%[1]s}none; MULTI; INCR %[1]s; EXEC", key),
				fmt.Sprintf(":%d :%d :1 +OK +QUEUED *1 :%d ", n+1, n+2, n+3))
		}
	}
}
