package multiplex

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type (
	testPool  = Pool[string, *testConn]
	testLease = Lease[string, *testConn]
	fitFunc   func(*testConn) int
)

func (f fitFunc) Rate(c *testConn) int { return f(c) }

// withPool runs a test on a fake clock, so that no result depends on the machine's speed.
func withPool(t *testing.T, size, limit int, upstream *testUpstream, test func(t *testing.T, pool *testPool)) {
	synctest.Test(t, func(t *testing.T) {
		defer func(saved time.Time) { epoch = saved }(epoch)
		epoch, hostSaturated = time.Now().Add(-time.Hour), func() bool { return false }
		service := openService(t, func(h *testHook) { h.PoolSize, h.MaxConnections = size, limit })
		pool := NewPool(service, PoolOptions[string, *testConn]{Dial: upstream.dial, Serial: func(string) bool { return upstream.capacity > 1 }})
		test(t, pool)
		pool.Close()
		if open, _ := upstream.counts(); open != 0 || service.Stats.Connections.Load() != 0 {
			t.Errorf("%d connections outlive the pool", open)
		}
		service.Runtime.Close()
		synctest.Wait()
		service.Runtime.stop = make(chan struct{})
	})
}

func borrow(t *testing.T, pool *testPool, key string) *testLease {
	t.Helper()
	lease, err := pool.Borrow(nil, key, nil)
	if err != nil {
		t.Fatal(err)
	}
	return lease
}

// crowd has n borrowers each hold a connection for a while, and returns how long it took.
func crowd(t *testing.T, pool *testPool, n int, hold time.Duration) time.Duration {
	began := time.Now()
	var all sync.WaitGroup
	for range n {
		all.Go(func() {
			lease := borrow(t, pool, "a")
			time.Sleep(hold)
			lease.Release(true)
		})
	}
	all.Wait()
	return time.Since(began)
}

func TestAReplacedConnectionIsClosedBeforeItsSuccessorOpens(t *testing.T) {
	upstream := &testUpstream{}
	withPool(t, 1, 0, upstream, func(t *testing.T, pool *testPool) {
		old := borrow(t, pool, "a")
		next, err := old.Replace(func(ctx context.Context) (*testConn, error) { return upstream.dial(ctx, "a") })
		if err != nil {
			t.Fatal(err)
		}
		next.Release(true)
		again := borrow(t, pool, "a")
		defer again.Release(true)
		if _, peak := upstream.counts(); peak != 1 || again.Conn == old.Conn {
			t.Errorf("%d connections were open at once, or the old one was lent again", peak)
		}
	})
}

func TestABurstOfQuickCallsStaysWithinThePoolSize(t *testing.T) {
	upstream := &testUpstream{}
	withPool(t, 16, 0, upstream, func(t *testing.T, pool *testPool) {
		crowd(t, pool, 256, 5*time.Millisecond)
		if _, peak := upstream.counts(); peak != 16 {
			t.Fatalf("%d connections", peak)
		}
	})
}

func TestSlowCallsGrowThePoolAndItShrinksLater(t *testing.T) {
	upstream := &testUpstream{}
	withPool(t, 2, 0, upstream, func(t *testing.T, pool *testPool) {
		if took := crowd(t, pool, 100, time.Second); took > 1500*time.Millisecond {
			t.Errorf("100 calls of a second took %v", took)
		}
		time.Sleep(15 * time.Second)
		if open, _ := upstream.counts(); open != 2 {
			t.Fatalf("%d connections are left", open)
		}
	})
}

func TestOnASaturatedHostOnlyLongWaitsGrowThePool(t *testing.T) {
	upstream := &testUpstream{}
	withPool(t, 2, 0, upstream, func(t *testing.T, pool *testPool) {
		hostSaturated = func() bool { return true }
		crowd(t, pool, 8, 100*time.Millisecond)
		_, afterShort := upstream.counts()
		took := crowd(t, pool, 8, 5*time.Second)
		if afterShort != 2 || took > 6*time.Second {
			t.Fatalf("%d connections after short waits, and long calls took %v", afterShort, took)
		}
	})
}

func TestAQueueOfShortWaitsGrowsThePoolOnlyIfItStandsWhileTheHostHasRoom(t *testing.T) {
	for name, c := range map[string]struct {
		saturated   bool
		lasts       time.Duration
		limit, want int
	}{
		"standing":            {false, 3 * time.Second, 0, 12},
		"at the hard limit":   {false, 3 * time.Second, 7, 7},
		"passing":             {false, 150 * time.Millisecond, 0, 4},
		"on a saturated host": {true, 3 * time.Second, 0, 4},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := &testUpstream{}
			withPool(t, 4, c.limit, upstream, func(t *testing.T, pool *testPool) {
				hostSaturated = func() bool { return c.saturated }
				var all sync.WaitGroup
				for range 20 {
					all.Go(func() {
						for began := time.Now(); time.Since(began) < c.lasts; {
							crowd(t, pool, 1, 2*time.Millisecond)
						}
					})
				}
				all.Wait()
				time.Sleep(15 * time.Second)
				if open, peak := upstream.counts(); peak != c.want || open != 4 {
					t.Errorf("%d connections at most, want %d; %d are left", peak, c.want, open)
				}
			})
		})
	}
}

func TestBorrowersThatEachHoldTwoDoNotDeadlock(t *testing.T) {
	withPool(t, 1, 0, &testUpstream{}, func(t *testing.T, pool *testPool) {
		first, second := borrow(t, pool, "a"), borrow(t, pool, "a")
		if first.Conn == second.Conn {
			t.Error("an exclusive connection was lent twice")
		}
		first.Release(true)
		second.Release(true)
	})
}

func TestPastTheHardLimitAWaitEndsInAnError(t *testing.T) {
	withPool(t, 1, 1, &testUpstream{}, func(t *testing.T, pool *testPool) {
		defer borrow(t, pool, "a").Release(true)
		if _, err := pool.Borrow(nil, "a", nil); !errors.Is(err, ErrExhausted) {
			t.Fatal(err)
		}
	})
}

func TestACancelEndsAWait(t *testing.T) {
	withPool(t, 1, 1, &testUpstream{}, func(t *testing.T, pool *testPool) {
		defer borrow(t, pool, "a").Release(true)
		co := newClient(t, pool.service, 0)
		co.Begin([]byte("call"))
		time.AfterFunc(time.Second, func() {
			if state := co.Snapshot().State; state != WaitingForConnection {
				t.Errorf("state %q", state)
			}
			co.Cancel()
		})
		if _, err := pool.Borrow(co, "a", nil); !errors.Is(err, ErrCanceled) {
			t.Fatal(err)
		}
	})
}

func TestAnUpstreamThatIsDownFailsItsBorrowersAtOnce(t *testing.T) {
	refused := errors.New("refused")
	withPool(t, 2, 0, &testUpstream{refuse: func(int) error { return refused }}, func(t *testing.T, pool *testPool) {
		began := time.Now()
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() {
				if _, err := pool.Borrow(nil, "a", nil); !errors.Is(err, refused) || time.Since(began) > 0 {
					t.Errorf("%v after %v", err, time.Since(began))
				}
			})
		}
		all.Wait()
	})
}

func TestAFullUpstreamIsSharedRatherThanFailed(t *testing.T) {
	upstream := &testUpstream{refuse: func(open int) error {
		if open >= 3 {
			return fmt.Errorf("1040: %w", ErrUpstreamFull)
		}
		return nil
	}}
	withPool(t, 16, 0, upstream, func(t *testing.T, pool *testPool) {
		crowd(t, pool, 40, 100*time.Millisecond)
		borrow(t, pool, "another user").Release(true)
		if failed := pool.service.Stats.DialErrors.Load(); failed > 50 {
			t.Fatalf("%d refused dials", failed)
		}
	})
}

func TestConnectionsThatAreDeadRetiredOrInDoubtAreNeverLentAgain(t *testing.T) {
	for name, spoil := range map[string]func(*testPool, *testLease){
		"in doubt": func(_ *testPool, l *testLease) { l.Release(false) },
		"retired":  func(p *testPool, l *testLease) { p.Retire(func(string) bool { return true }); l.Release(true) },
		"dead":     func(_ *testPool, l *testLease) { l.Conn.dead.Store(true); l.Release(true); time.Sleep(2 * time.Second) },
		"old":      func(_ *testPool, l *testLease) { time.Sleep(31 * time.Minute); l.Release(true) },
	} {
		withPool(t, 1, 1, &testUpstream{}, func(t *testing.T, pool *testPool) {
			first := borrow(t, pool, "a")
			spoil(pool, first)
			second := borrow(t, pool, "a")
			defer second.Release(true)
			if second.Conn == first.Conn || !first.Conn.closed.Load() {
				t.Errorf("a connection that is %s was kept", name)
			}
		})
	}
}

func TestABorrowerGetsOnlyAConnectionThatFits(t *testing.T) {
	withPool(t, 1, 2, &testUpstream{}, func(t *testing.T, pool *testPool) {
		lease, err := pool.Borrow(nil, "a", fitFunc(func(c *testConn) int { return int(c.serial) - 4 }))
		if err != nil || lease.Conn.serial != 4 {
			t.Fatalf("%+v, %v", lease, err)
		}
		lease.Release(true)
		if _, err := pool.Borrow(nil, "a", fitFunc(func(*testConn) int { return -1 })); !errors.Is(err, ErrNoFit) {
			t.Fatal(err)
		}
	})
}

func TestASharedConnectionServesManyAtOnce(t *testing.T) {
	upstream := &testUpstream{capacity: 100}
	withPool(t, 16, 0, upstream, func(t *testing.T, pool *testPool) {
		took := crowd(t, pool, 150, time.Second)
		if _, peak := upstream.counts(); peak != 2 || took != time.Second {
			t.Fatalf("%d connections, %v", peak, took)
		}
	})
}

func TestAProofTakesThePlaceOfAnIdleConnection(t *testing.T) {
	upstream := &testUpstream{}
	withPool(t, 2, 2, upstream, func(t *testing.T, pool *testPool) {
		for range 5 {
			lease, err := pool.Fresh("a", func(ctx context.Context) (*testConn, error) { return upstream.dial(ctx, "a") })
			if err != nil {
				t.Fatal(err)
			}
			lease.Release(true)
		}
		if open, peak := upstream.counts(); open != 2 || peak != 2 {
			t.Fatalf("open %d, peak %d", open, peak)
		}
	})
}

func TestManyKeysShareAHardLimitAndNoneStarves(t *testing.T) {
	upstream := &testUpstream{}
	withPool(t, 2, 4, upstream, func(t *testing.T, pool *testPool) {
		var all sync.WaitGroup
		var holders sync.Map
		var calls atomic.Int64
		for client := range 24 {
			all.Go(func() {
				random := rand.New(rand.NewPCG(7, uint64(client)))
				for range 200 {
					lease := borrow(t, pool, fmt.Sprint(max(client-16, 0)))
					if _, twice := holders.LoadOrStore(lease.Conn, true); twice || lease.Conn.closed.Load() {
						t.Error("a connection was lent twice, or closed")
					}
					time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
					holders.Delete(lease.Conn)
					lease.Release(random.IntN(200) > 0)
					calls.Add(1)
				}
			})
		}
		all.Wait()
		if _, peak := upstream.counts(); peak != 4 || calls.Load() != 24*200 {
			t.Fatalf("peak %d, %d calls", peak, calls.Load())
		}
	})
}
