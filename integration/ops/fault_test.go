package ops

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// recovery is how soon pages must work after an upstream's return.
const recovery = 2 * time.Second

func TestFaultsOfUpstreamsLoseNothingAndPassAtOnce(t *testing.T) {
	t.Parallel()
	testUpstreamFaults(t, testbed.MariaDB, testbed.Redis7, 500*time.Millisecond)
}

func testUpstreamFaults(t *testing.T, mysql testbed.MySQLFlavor, redis testbed.RedisFlavor, length time.Duration) {
	u := startUpstreams(testbed.For(t), mysql, redis)
	for hook, server := range map[string]*testbed.Process{"mysql": u.mysql.Process, "redis": u.redis.Process, "http": u.origin} {
		t.Run(hook, func(t *testing.T) {
			s := newSite(t, u).start()
			l := s.newLoad().add(s.fpm(4, true), variants("hooks="+hook)...)
			l.awaitPages(20)
			outage := func(fault string, begin func()) {
				begin()
				down := time.Now()
				l.awaitPages(8) // they fail promptly, and do not wait for the upstream
				time.Sleep(length)
				if !slices.ContainsFunc(l.since(down), visit.failed) {
					t.Errorf("%s: no page noticed", fault)
				}
				s.Check(server.Start())
				l.awaitRecovery(fault, recovery)
			}
			outage("restarted", func() { _ = server.Stop() }) // the origin dies of the signal
			outage("killed", server.Kill)

			s.Check(server.Freeze())
			time.Sleep(length)
			s.Check(server.Thaw())
			l.awaitRecovery("frozen", recovery)

			network := startRelay(s.T, s.upstream[hook])
			s.upstream[hook] = network.addr
			s.reload()
			trouble := func(fault string, set func(int64), value int64) {
				network.harmed.Store(0)
				set(value)
				time.Sleep(length)
				s.Eventually(func() error {
					if n := network.harmed.Load(); n < 20 {
						return fmt.Errorf("%s: only %d replies were", fault, n)
					}
					return nil
				})
				set(0)
				l.awaitRecovery(fault, recovery)
			}
			trouble("reset mid-reply", network.resetEvery.Store, 13)
			slowed := time.Now()
			trouble("slowed", network.delay.Store, int64(60*time.Millisecond))
			for _, v := range l.finish() {
				if v.began.After(slowed) {
					t.Errorf("a slow upstream failed a page: %+v", v)
				} else if v.ended.Sub(v.began) > length+45*time.Second {
					t.Errorf("a page waited for PHP's own timeout of a minute: %+v", v)
				}
			}
		})
	}
}

func TestFaultOfAKilledProxyPassesWithItsRestart(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fpm := s.fpm(4, true)
	l := s.newLoad().add(fpm, variants(allHooks)...)
	for range 3 {
		l.awaitPages(12)
		s.proxy.Kill()
		s.mustServe(fpm, "hooks=http&forward=1") // hooked calls go direct meanwhile
		s.Check(s.proxy.Start())
		l.awaitRecovery("killed proxy", recovery)
	}
	if len(l.finish()) == 0 {
		t.Error("no page noticed")
	}
}

func TestFaultOfKilledWorkersLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fpm := s.fpm(5, true)
	l := s.newLoad().add(fpm, variants(allHooks)...)
	killWorkers := func() {
		pids, err := fpm.PIDs()
		s.Check(err)
		for _, pid := range pids {
			if pid != fpm.PID() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
	var unfinished []int
	for range 3 {
		id, _ := s.hold(fpm)
		unfinished = append(unfinished, id)
		l.awaitPages(8)
		killWorkers()
		l.awaitRecovery("killed workers", testbed.Patience)
	}
	l.finish()
	killWorkers()
	s.awaitQuiet()
	ledger := s.ledger(s.T, "mysql")
	for _, id := range unfinished {
		if ledger[id] != 0 {
			t.Errorf("the open transaction of a killed worker was committed: id %d", id)
		}
	}
}

// awaitQuiet waits until the proxy has no script, client or pin.
func (s *site) awaitQuiet() {
	s.Eventually(func() error {
		now := s.status()
		left := now.Scripts
		for _, hook := range now.Hooks {
			left += hook.Clients
			for _, pin := range hook.Pins {
				left += pin.Now
			}
		}
		if left != 0 {
			return fmt.Errorf("something is left: %+v", now)
		}
		return nil
	})
}

// crowd connects n silent clients to each listener.
func (s *site) crowd(n int) (leave func()) {
	var conns []net.Conn
	addresses := []string{"unix:" + s.proxy.StateDir + "/script.sock"}
	for _, address := range s.listen {
		addresses = append(addresses, address)
	}
	for _, address := range addresses {
		for range n {
			conn, err := testbed.Dial(address)
			s.Check(err)
			conns = append(conns, conn)
		}
	}
	leave = func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
	s.t.Cleanup(leave)
	return leave
}

func (s *site) limitDescriptors(n uint64) {
	var limit unix.Rlimit
	s.Check(unix.Prlimit(s.proxy.PID(), unix.RLIMIT_NOFILE, nil, &limit))
	limit.Cur = n
	s.Check(unix.Prlimit(s.proxy.PID(), unix.RLIMIT_NOFILE, &limit, nil))
}

func TestFaultsOfSilentClientsAndExhaustedDescriptorsPassByThemselves(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fpm := s.fpm(4, true)

	l := s.newLoad().add(fpm, variants(allHooks)...)
	leave := s.crowd(50)
	l.awaitPages(30)
	l.finishWithNoFailure()

	// The limit falls below what is open, so even accepting fails.
	l = s.newLoad().add(fpm, variants(allHooks)...)
	s.limitDescriptors(200)
	leaveToo := s.crowd(30)
	s.Check(s.proxy.AwaitLog("too many open files"))
	leave()
	leaveToo()
	l.awaitRecovery("descriptors freed", recovery)

	// This crowd stays. Those who come before the last one's descriptors are free are turned away, so more keep coming.
	for began := time.Now(); !strings.Contains(s.proxy.Log(), "clients that never spoke"); time.Sleep(time.Second) {
		if time.Since(began) > testbed.Patience {
			t.Fatal("the silent clients never had to make way")
		}
		s.crowd(32)
	}
	l.awaitRecovery("a silent crowd", testbed.Patience)
	l.finish()
}
