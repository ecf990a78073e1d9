package ops

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// upstreams are three real servers, each of which keeps a ledger of the ids written to it.
type upstreams struct {
	mysql                 *testbed.MySQL
	redis                 *testbed.Redis
	origin                *testbed.Process
	originAddr, originLog string
}

// sharedUpstreams are for the tests that do not harm them.
func sharedUpstreams(t *testing.T) *upstreams {
	return testbed.Once(t, "upstreams", func(tb *testbed.T) *upstreams { return startUpstreams(tb, testbed.MariaDB, testbed.Redis7) })
}

// startUpstreams starts servers that keep what they have acknowledged when they are killed.
func startUpstreams(tb *testbed.T, mysql testbed.MySQLFlavor, redis testbed.RedisFlavor) *upstreams {
	u := &upstreams{
		mysql:      tb.MySQL(mysql, "--innodb-flush-log-at-trx-commit=2"),
		redis:      tb.Redis(redis, "appendonly yes", "appendfsync no"),
		originAddr: tb.Addr(), originLog: tb.Path("ledger"),
	}
	tb.Check(u.mysql.Exec("CREATE TABLE app.ledger (n SERIAL, id INT NOT NULL) ENGINE=InnoDB"))
	self, err := os.Executable()
	tb.Check(err)
	u.origin, err = tb.Start(testbed.Command{Args: []string{self}, Env: []string{"ORIGIN_ADDR=" + u.originAddr, "ORIGIN_LEDGER=" + u.originLog}},
		func() error { return testbed.Accepts(u.originAddr) })
	tb.Check(err)
	return u
}

func (u *upstreams) addresses() map[string]string {
	return map[string]string{"mysql": u.mysql.Addr, "redis": u.redis.Addr, "http": u.originAddr}
}

// ledger returns how often each id was written to a hook's upstream.
func (u *upstreams) ledger(tb *testbed.T, hook string) map[int]int {
	counts := map[int]int{}
	switch hook {
	case "mysql":
		rows, err := u.mysql.Root.Query("SELECT id FROM app.ledger")
		tb.Check(err)
		for id := 0; rows.Next(); counts[id]++ {
			tb.Check(rows.Scan(&id))
		}
		tb.Check(rows.Err())
	case "redis":
		out, err := u.redis.CLI("-n", "1", "HGETALL", "ledger")
		tb.Check(err)
		for pairs := numbers(tb, out); len(pairs) > 0; pairs = pairs[2:] {
			counts[pairs[0]] = pairs[1]
		}
	case "http":
		text, err := os.ReadFile(u.originLog)
		tb.Check(err)
		for _, id := range numbers(tb, string(text)) {
			counts[id]++
		}
	}
	return counts
}

func numbers(tb *testbed.T, text string) (all []int) {
	for field := range strings.FieldsSeq(text) {
		n, err := strconv.Atoi(field)
		tb.Check(err)
		all = append(all, n)
	}
	return all
}

// site is a proxy in front of upstreams.
type site struct {
	*testbed.T
	*upstreams
	t     *testing.T
	proxy *testbed.Proxy

	// What config writes. A test changes these, and then reloads.
	top, common string
	upstream    map[string]string
	listen      map[string]string // by the names of the pages' environment variables
}

func newSite(t *testing.T, u *upstreams) *site {
	tb := testbed.For(t)
	return &site{T: tb, upstreams: u, t: t, upstream: u.addresses(), listen: map[string]string{
		"MYSQL_UNIX": "unix:" + tb.Path("mysql.sock"), "MYSQL_TCP": tb.Addr(),
		"REDIS_UNIX": "unix:" + tb.Path("redis.sock"), "REDIS_TCP": tb.Addr(),
		"ROUTE": tb.Addr(), "FORWARD": tb.Addr(),
	}}
}

func startSite(t *testing.T) *site { return newSite(t, sharedUpstreams(t)).start() }

func (s *site) start() *site {
	s.proxy = s.Proxy("%s", s.config())
	return s
}

func (s *site) config() string {
	l := s.listen
	return s.top + "\n" +
		fmt.Sprintf("[[mysql]]\nlisten = [%q, %q]\nupstream = %q\n%s\n", l["MYSQL_UNIX"], l["MYSQL_TCP"], s.upstream["mysql"], s.common) +
		fmt.Sprintf("[[redis]]\nlisten = [%q, %q]\nupstream = %q\n%s\n", l["REDIS_UNIX"], l["REDIS_TCP"], s.upstream["redis"], s.common) +
		fmt.Sprintf("[[http]]\nlisten = [%q]\nupstream = %q\n%s\n", l["ROUTE"], "http://"+s.upstream["http"], s.common) +
		fmt.Sprintf("[[http]]\nlisten = [%q]\n%s\n", l["FORWARD"], s.common)
}

func (s *site) reload() {
	s.Check(s.proxy.Configure(s.config()))
	run(s.T, s.proxy, "reload")
}

func (s *site) status() status { return runJSON[status](s.T, s.proxy, "status") }

// fpm starts a pool that serves testdata, with the prepend or without.
func (s *site) fpm(workers int, hooked bool) *testbed.FPM {
	options := testbed.FPMOptions{Workers: workers, Files: pages(s.T), Env: []string{"ORIGIN=http://" + s.originAddr}}
	for name, address := range s.listen {
		options.Env = append(options.Env, name+"="+address)
	}
	if hooked {
		options.Pool = run(s.T, s.proxy, "php-config")
	}
	return s.FPM(options)
}

func pages(tb *testbed.T) map[string]string {
	paths, err := filepath.Glob("testdata/*.php")
	tb.Check(err)
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		tb.Check(err)
		files[filepath.Base(path)] = string(text)
	}
	return files
}

// hold starts a page and leaves it in an open transaction. finish lets it go on, and returns its output.
func (s *site) hold(fpm *testbed.FPM) (id int, finish func() string) {
	gate, id := s.Path("gate"), nextID()
	result := inBackground(fpm, fmt.Sprintf("/hold.php?forward=1&id=%d&gate=%s", id, gate))
	s.Eventually(func() error { _, err := os.Stat(gate + ".reached"); return err })
	return id, func() string {
		s.Check(os.WriteFile(gate, nil, 0o644))
		return <-result
	}
}

func inBackground(fpm *testbed.FPM, uri string) <-chan string {
	result := make(chan string, 1)
	go func() { result <- get(fpm, uri) }()
	return result
}

// get returns a page's output, or why there is none.
func get(fpm *testbed.FPM, uri string) string {
	body, err := fpm.Get(uri)
	if err != nil {
		return body + "\n" + err.Error()
	}
	return body
}

func (s *site) mustServe(fpm *testbed.FPM, query string) {
	s.t.Helper()
	if out := get(fpm, fmt.Sprintf("/page.php?id=%d&%s", nextID(), query)); !strings.HasSuffix(out, "done") {
		s.t.Fatalf("%s: %s", query, out)
	}
}

// awaitCoroutine waits until the proxy lists one that is wanted.
func (s *site) awaitCoroutine(wanted func(coroutine) bool) (found coroutine) {
	s.Eventually(func() error {
		all := runJSON[[]coroutine](s.T, s.proxy, "list")
		for _, found = range all {
			if wanted(found) {
				return nil
			}
		}
		return fmt.Errorf("not among %+v", all)
	})
	return found
}
