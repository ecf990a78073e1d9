package ops

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestFaultless20ReloadsAnd5UpgradesFailNoPage(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	hooked, bare := s.fpm(5, true), s.fpm(4, false)
	_, finishHeld := s.hold(hooked) // this page outlasts every change
	l := s.newLoad().add(hooked, variants(allHooks)...).add(bare, variants(allHooks)...)
	for reloads := 1; reloads <= 20; reloads++ {
		l.awaitPages(8)
		s.common = fmt.Sprint("pool_size = ", 4+reloads) // so each table is replaced
		s.Check(s.proxy.Configure(s.config()))
		s.Check(s.proxy.Signal(syscall.SIGHUP))
		awaitCount(s.T, s.proxy, "\treloaded", reloads)
		if reloads%4 == 0 {
			l.awaitPages(8)
			s.Check(s.proxy.Signal(syscall.SIGUSR2))
			awaitCount(s.T, s.proxy, "\tupgraded", reloads/4)
		}
	}
	mustHold(t, finishHeld(), "done")
	awaitProcesses(s.T, s.proxy, 1) // persistent clients have moved over, with no deadline's help
	l.awaitPages(16)
	l.finishWithNoFailure()
}

// Predis checks a persistent connection without a word to the server, so only the prepend tells when it may be closed.
func TestPersistentClientsThatSendNoCheckMoveOverBetweenScripts(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	l := s.newLoad().add(s.fpm(2, true), "hooks=predis", "hooks=predis&pause=10")
	for i := range 3 {
		l.awaitPages(10)
		s.common = fmt.Sprint("pool_size = ", 4+i)
		s.reload()
		l.awaitPages(10)
		run(s.T, s.proxy, "upgrade")
		awaitProcesses(s.T, s.proxy, 1)
	}
	l.finishWithNoFailure()
}

func TestReloadKeepsThePoolsAndClientsOfUnchangedTables(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fpm := s.fpm(1, true)
	s.mustServe(fpm, "hooks=redis&persistent=1")
	isRedis := func(co coroutine) bool { return co.Hook == "redis" && co.Call == "" && co.State == "idle" }
	before := s.awaitCoroutine(isRedis)

	s.top, s.upstream["http"] = `log_format = "json"`, s.Addr()
	s.reload()
	s.mustServe(fpm, "hooks=redis&persistent=1")
	if after := s.awaitCoroutine(isRedis); after.ID != before.ID {
		t.Errorf("coroutine %d was replaced by %d", before.ID, after.ID)
	}
	mustHold(t, get(fpm, "/page.php?id=0&hooks=http"), "failed")
	mustHold(t, s.proxy.Log(), `"msg":"reloaded"`)
}

func TestABadReloadOrUpgradeChangesNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	l := s.newLoad().add(s.fpm(2, true), allHooks, allHooks+"&persistent=1&forward=1")
	added := "unix:" + s.Path("added.sock")
	for extra, want := range map[string]string{
		"poolsize = 1": `did you mean "pool_size"`,
		fmt.Sprintf("pool_size = 3\n[[http]]\nlisten = [%q, %q]", added, s.redis.Addr): "address already in use",
	} {
		s.Check(s.proxy.Configure(s.config() + extra))
		for _, command := range []string{"reload", "upgrade"} {
			_, err := s.proxy.Run(command)
			mustFail(t, err, "config.toml:", want)
			l.awaitPages(4)
		}
	}
	s.Check(os.WriteFile(s.proxy.ConfigFile, fmt.Appendf(nil, "state_dir = %q\n%s", s.Path("elsewhere"), s.config()), 0o644))
	s.Check(s.proxy.Signal(syscall.SIGHUP))
	s.Check(s.proxy.Signal(syscall.SIGUSR2))
	awaitCount(s.T, s.proxy, "upgrade failed", 3)
	awaitCount(s.T, s.proxy, "reload refused", 3)
	mustHold(t, s.proxy.Log(), "cannot move to another folder")
	if testbed.Accepts(added) == nil {
		t.Error("a listener of a refused config is open")
	}
	s.reload()
	if now := s.status(); now.PID != s.proxy.PID() || len(now.OldPIDs) != 0 {
		t.Errorf("status is %+v, want pid %d alone", now, s.proxy.PID())
	}
	l.finishWithNoFailure()
}

func TestUpgradeRunsTheBinaryThatIsThereNowAndTellsSystemd(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	systemd, err := net.ListenPacket("unixgram", tb.Path("notify"))
	tb.Check(err)
	tb.OnClose(systemd.Close)
	hear := func(want string) {
		t.Helper()
		message := make([]byte, 256)
		tb.Check(systemd.SetDeadline(time.Now().Add(testbed.Patience)))
		n, _, err := systemd.ReadFrom(message)
		if got := string(message[:n]); got != want {
			t.Fatalf("systemd heard %q (%v), want %q", got, err, want)
		}
	}
	installed := tb.Path("hookproxy")
	install := func(target string) {
		_ = os.Remove(installed)
		tb.Check(os.Symlink(target, installed))
	}
	listen := tb.Addr()
	p, err := tb.NewProxy(fmt.Sprintf("[[http]]\nlisten = [%q]", listen))
	tb.Check(err)
	install(binary(tb))
	p.Command.Args[0], p.Command.Env = installed, append(p.Command.Env, "NOTIFY_SOCKET="+systemd.LocalAddr().String())
	tb.Check(p.Start())
	hear("READY=1")

	for i, broken := range []string{"/bin/false", tb.Path("missing")} {
		install(broken)
		tb.Check(p.Signal(syscall.SIGUSR2))
		awaitCount(tb, p, "upgrade failed", i+1)
		tb.Check(testbed.Accepts(listen))
	}
	install(binary(tb))
	run(tb, p, "upgrade")
	tb.Check(p.Wait())
	pid := runJSON[status](tb, p, "status").PID
	hear(fmt.Sprint("MAINPID=", pid))
	if text, _ := os.ReadFile(filepath.Join(p.StateDir, "hookproxy.pid")); string(text) != fmt.Sprintln(pid) {
		t.Errorf("the pid file holds %q, want %d", text, pid)
	}
	tb.Check(p.Signal(syscall.SIGTERM))
	hear("STOPPING=1")
}

// The old process's route closes first, having no client, while its forward proxy still has one.
func TestAnOldForwardProxyStillReachesTheRoutesAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	conn, err := testbed.Dial(s.listen["FORWARD"])
	s.Check(err)
	s.OnClose(conn.Close)
	s.await("it is admitted", func() bool { return s.status().Hooks[3].Accepted == 2 })
	run(s.T, s.proxy, "upgrade")
	time.Sleep(200 * time.Millisecond)
	_, err = fmt.Fprintf(conn, "GET http://%s/?id=7 HTTP/1.0\r\n\r\n", s.listen["ROUTE"])
	s.Check(err)
	reply, _ := io.ReadAll(conn)
	mustHold(t, string(reply), "200 OK", "7,7,7")
}

func TestADroppedListenerServesRunningScriptsAndThenCloses(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"reload", "upgrade"} {
		s := startSite(t)
		_, finish := s.hold(s.fpm(1, true))
		dropped := []string{s.listen["FORWARD"], s.listen["REDIS_UNIX"]}
		s.listen["FORWARD"], s.listen["REDIS_UNIX"] = s.Addr(), "unix:"+s.Path("moved.sock")
		s.Check(s.proxy.Configure(s.config()))
		run(s.T, s.proxy, change)
		mustHold(t, finish(), "done")
		s.Eventually(func() error {
			if _, err := os.Stat(dropped[1][len("unix:"):]); err == nil || testbed.Accepts(dropped[0]) == nil {
				return fmt.Errorf("after the %s, one of %q is still there", change, dropped)
			}
			return testbed.Accepts(s.listen["REDIS_UNIX"])
		})
	}
}

func TestReloadReadsAChangedCertificateFile(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	right, wrong, listen := tb.CA(), tb.CA(), tb.Addr()
	origin := tb.Origin(testbed.OriginOptions{Handler: http.NotFoundHandler(), Cert: tb.Cert(right)})
	roots := tb.Path("roots.pem")
	tb.Check(os.Link(wrong.File, roots))
	p := tb.Proxy("[[http]]\nlisten = [%q]\nupstream = %q\nca_file = %q", listen, origin.URL, roots)
	if code, _ := fetch("http://" + listen); code != 0 {
		t.Fatalf("status %d from an upstream that is not trusted", code)
	}
	tb.Check(os.Rename(right.File, roots))
	run(tb, p, "reload")
	if code, body := fetch("http://" + listen); code != http.StatusNotFound {
		t.Errorf("status %d: %s", code, body)
	}
}

func TestStopFinishesRunningScriptsAndTransactions(t *testing.T) {
	t.Parallel()
	for _, hooked := range []bool{true, false} {
		s := newSite(t, sharedUpstreams(t))
		metrics := s.Addr()
		s.top = fmt.Sprintf("drain_timeout = \"10m\"\nmetrics_listen = %q", metrics)
		fpm := s.start().fpm(2, hooked)
		if hooked {
			s.mustServe(fpm, allHooks+"&persistent=1") // these connections must not hold up the stop
		}
		id, finish := s.hold(fpm)
		s.Check(s.proxy.Signal(syscall.SIGTERM))
		s.Eventually(func() error {
			if code, body := fetch("http://" + metrics + "/readyz"); code != http.StatusServiceUnavailable {
				return fmt.Errorf("readyz: %d %s", code, body)
			}
			return nil
		})
		time.Sleep(200 * time.Millisecond)
		mustHold(t, finish(), "done")
		s.Check(s.proxy.Wait())
		if s.ledger(s.T, "mysql")[id] != 1 {
			t.Error("the transaction was not committed")
		}
		left, _ := filepath.Glob(s.proxy.StateDir + "/*.*")
		if _, err := os.Stat(s.listen["MYSQL_UNIX"][len("unix:"):]); err == nil || len(left) > 0 {
			t.Errorf("sockets or a pid file are left: %q", left)
		}
	}
}

func TestDeadlinesEndWhatWillNotFinish(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		top       string
		signals   []syscall.Signal
		processes int
	}{
		"a stop":                 {`drain_timeout = "300ms"`, []syscall.Signal{syscall.SIGTERM}, 0},
		"a second stop":          {`drain_timeout = 0`, []syscall.Signal{syscall.SIGTERM, syscall.SIGINT}, 0},
		"an upgrade":             {`retire_timeout = "300ms"`, []syscall.Signal{syscall.SIGUSR2}, 1},
		"a stop after upgrading": {`drain_timeout = "300ms"`, []syscall.Signal{syscall.SIGUSR2, syscall.SIGTERM}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, sharedUpstreams(t))
			s.top = c.top
			id, finish := s.start().hold(s.fpm(1, true))
			for _, signal := range c.signals {
				s.Check(s.proxy.Signal(signal))
				if signal == syscall.SIGUSR2 {
					s.Check(s.proxy.AwaitLog("\tupgraded"))
				}
			}
			s.Check(s.proxy.Wait())
			awaitProcesses(s.T, s.proxy, c.processes)
			if out := finish(); strings.Contains(out, "done") || s.ledger(s.T, "mysql")[id] != 0 {
				t.Errorf("the transaction went on: %s", out)
			}
		})
	}
}
