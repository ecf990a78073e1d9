package scenario

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// Redis clients do not notice each other, a failover or a resharding.
func init() {
	All["redis-connections"] = redisConnections
	All["redis-bystanders"] = redisBystanders
	All["redis-failover"] = redisFailover
	All["redis-resharding"] = redisResharding
}

var failedPages = report.Unit{Name: "failed pages"}

func redisConnections(r *rig.Run) {
	server, u := redisServer(r)
	path := r.Away(server.Addr, 0)
	u.Addr = path.Addr
	// The turn outlasts a login's proof, so that the connection which renews it is counted.
	proxy, load := r.Hookproxy(u), rig.Load{Clients: 1000, Connect: redisGets(r, 1), Turn: 6 * time.Second}
	r.Turn(proxy, load, r.Connect(proxy, load))
	r.Figure("1,000 Redis clients: most open at once", rig.Connections).
		Add(rig.Hookproxy, float64(path.Connections().Peak)).Of(rig.Hookproxy).AtMost(4)
}

func redisBystanders(r *rig.Run) {
	const size, blocked = 64 << 20, 100
	server, u := redisServer(r)
	_, err := server.CLI("SETRANGE", "huge", fmt.Sprint(size-1), "x")
	r.Check(err)
	calm := r.Hookproxy(u)
	crowded := calm.Named("hookproxy, crowded")
	load := rig.Load{Clients: 16, Connect: redisGets(r, 1), Turn: 500 * time.Millisecond}
	actions := r.Connect(calm, load)
	awaitBlocked := func(want int) {
		r.Eventually(func() error {
			if n, err := server.Info("blocked_clients"); err != nil || n != want {
				return fmt.Errorf("%d clients are blocked, want %d (error: %w)", n, want, err)
			}
			return nil
		})
	}
	samples := r.Turns([]*rig.Contender{calm, crowded}, func(c *rig.Contender) rig.Sample {
		if c == calm {
			awaitBlocked(0)
			return r.Turn(c, load, actions)
		}
		for range blocked {
			waiter := dial(r, c.Addr)
			defer func() { _ = waiter.Close() }()
			waiter.exchange(command("BLPOP", "empty", "0"), nil)
		}
		awaitBlocked(blocked)
		slow := dial(r, c.Addr)
		defer func() { _ = slow.Close() }()
		var sample rig.Sample
		var over atomic.Bool
		r.Together(2, func(i int) {
			if i == 0 {
				defer over.Store(true)
				sample = r.Turn(c, load, actions)
				return
			}
			// The value is asked for within the turn, so that whatever stall it causes is measured.
			time.Sleep(load.Turn / 10)
			slow.exchange(command("GET", "huge"), fmt.Appendf(nil, "$%d\r\n", size))
			for ; !over.Load(); time.Sleep(10 * time.Millisecond) {
				_, err := io.CopyN(io.Discard, slow, 64<<10)
				r.Check(err)
			}
		})
		return sample
	})
	samples.Figure("Redis GET of 16 other clients", rig.P99).Ratio(crowded.Name, calm.Name).AtMost(2)
}

// countFailures requests the counter page from several workers while disturb runs, and counts those that fail and
// began after the time that disturb has stored. It ends the scenario if none began after it.
func countFailures(r *rig.Run, c *rig.Contender, disturb func(from *atomic.Int64)) float64 {
	const workers = 8
	options := pool(r, "UPSTREAM="+c.Addr)
	options.Workers = workers
	fpm := r.FPM(options)
	var from, counted, failed atomic.Int64
	var over atomic.Bool
	r.Together(workers+1, func(worker int) {
		if worker == workers {
			defer over.Store(true)
			disturb(&from)
			return
		}
		for n := 0; !over.Load(); n++ {
			began := time.Now().UnixNano()
			page, err := fpm.Get(fmt.Sprintf("/visit.php?id=%d-%d&persistent=%d", worker, n, worker%2))
			if start := from.Load(); start != 0 && began >= start {
				counted.Add(1)
				if err != nil || page != "ok" {
					failed.Add(1)
				}
			}
		}
	})
	if counted.Load() == 0 {
		r.Fatalf("no page ran in the time that counts")
	}
	return float64(failed.Load())
}

func redisFailover(r *rig.Run) {
	sentinel, err := r.StartSentinel(testbed.Redis7)
	r.Check(err)
	proxy := r.Hookproxy(rig.Upstream{Hook: "redis", Addr: sentinel.Addr}, fmt.Sprintf("sentinel = %q", testbed.SentinelName))
	failed := countFailures(r, proxy, func(from *atomic.Int64) {
		time.Sleep(time.Second)
		r.Check(sentinel.Failover())
		from.Store(time.Now().Add(2 * time.Second).UnixNano())
		sentinel.Replica.Kill()
		time.Sleep(4 * time.Second)
	})
	r.Figure("Redis pages, from 2 s after Sentinel names a new primary", failedPages).Add(rig.Hookproxy, failed).Of(rig.Hookproxy).AtMost(0)
}

func redisResharding(r *rig.Run) {
	cluster, err := r.StartCluster(testbed.Redis7)
	r.Check(err)
	failed := countFailures(r, r.Hookproxy(rig.Upstream{Hook: "redis", Addr: cluster.Nodes[0].Addr}), func(from *atomic.Int64) {
		from.Store(time.Now().UnixNano())
		time.Sleep(time.Second)
		r.Check(cluster.Reshard(cluster.Nodes[0], cluster.Nodes[1], 2000))
	})
	r.Figure("Redis pages, while 2,000 slots of a cluster move", failedPages).Add(rig.Hookproxy, failed).Of(rig.Hookproxy).AtMost(0)
}
