package php_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var sqlClients = []string{"emulated", "native", "unbuffered", "mysqli"}

const useHelper = `use function Hookproxy\{go, await}; require getenv('HELPER'); require __DIR__ . '/database.php';`

// database is a server behind a proxy that has no [[http]] table, and a pool hooked by that proxy.
type database struct {
	*testbed.MySQL
	proxy       *testbed.Proxy
	proxySocket string
	site        site
}

func helperOptions(proxy *testbed.Proxy) testbed.FPMOptions {
	return testbed.FPMOptions{Workers: 4, Env: []string{"HELPER=" + filepath.Join(proxy.StateDir, "php/helper/hookproxy.php")}}
}

func theServer(t *testing.T) *testbed.MySQL {
	return testbed.Once(t, "server", func(tb *testbed.T) *testbed.MySQL { return tb.MySQL(testbed.MariaDB) })
}

func theDatabase(t *testing.T) *database {
	server := theServer(t)
	return testbed.Once(t, "database", func(tb *testbed.T) *database {
		d := &database{MySQL: server, proxySocket: tb.Path("mysql.sock")}
		d.proxy = tb.Proxy("[[mysql]]\nlisten = [%q]\nupstream = %q", "unix:"+d.proxySocket, d.Addr)
		d.site = newSite(tb, d.proxy, helperOptions(d.proxy), "--mysql-socket")
		return d
	})
}

func TestLocalhostReachesTheProxyWithTheMySQLFlag(t *testing.T) {
	t.Parallel()
	d := theDatabase(t)
	const code = `echo (new mysqli('localhost', 'app', 'secret'))->query('SELECT @@port')->fetch_column(), ' ',
		(new PDO('mysql:host=localhost', 'app', 'secret'))->query('SELECT @@port')->fetchColumn();`
	want := fmt.Sprintf("%d %[1]d", testbed.Port(d.Addr))
	d.site.expect(t, want, code)
	expectExec(t, d.proxy, want, "--mysql-socket", "php", "-r", code)

	if _, err := theWorld(t).proxy.Run("php-config", "--mysql-socket"); err == nil || !strings.Contains(err.Error(), "needs a [[mysql]] table") {
		t.Errorf("with no [[mysql]] table: got %v", err)
	}
}

func TestSQLHelperGivesTheSameResultsWithAndWithoutTheProxy(t *testing.T) {
	t.Parallel()
	d := theDatabase(t)
	const want = `2
started
[]
error 1054
["it's"]
["3"]
1
1
["2"]
["0"]
{"a":["x"],"b":["y"]}
still silent: false`
	for _, client := range sqlClients {
		for name, socket := range map[string]string{"direct": d.Socket, "proxied": d.proxySocket} {
			got, err := d.site.Get(fmt.Sprintf("/helper_sql.php?client=%s&socket=%s&table=%[1]s_%[3]s", client, socket, name))
			if err != nil || got != want {
				t.Errorf("%s, %s: %v\n%s", client, name, err, got)
			}
		}
	}
}

// The table is locked, so a read that ran in order would never let go() return.
func TestStartedReadsRunWhileTheScriptGoesOn(t *testing.T) {
	t.Parallel()
	d := theDatabase(t)
	testbed.For(t).Check(d.Exec("CREATE TABLE app.gate (n INT); INSERT INTO app.gate VALUES (7)"))
	for _, client := range sqlClients {
		d.site.expect(t, `running timeout ["free"] [["7"],["7"]] done`, useHelper+`
			[$db, $keeper] = [connect(%q, %q), connect('mysqli', %q)];
			$db->query('SET lock_wait_timeout = 10');
			$keeper->query('LOCK TABLES gate WRITE');
			$calls = [go($db, 'SELECT n FROM gate'), go($db, 'SELECT n FROM gate WHERE n = ?', [7])];
			echo $calls[1]->done() ? 'done' : 'running';
			try { await($calls, 0.02); } catch (Hookproxy\TimeoutException) { echo ' timeout '; }
			echo json_encode(rows(await(go($db, "SELECT 'free'")))), ' ';
			$keeper->close();
			echo json_encode(array_map('rows', await($calls))), $calls[1]->done() ? ' done' : ' running';`,
			client, d.proxySocket, d.Socket)
	}
}

func TestFibersExampleRunsItsQueriesAtOnce(t *testing.T) {
	t.Parallel()
	d, tb := theDatabase(t), testbed.For(t)
	example, err := filepath.Abs("../../examples/fibers.php")
	tb.Check(err)
	away, socket := tb.Away(d.Addr, 0), tb.Path("mysql.sock")
	tb.Proxy("[[mysql]]\nlisten = [%q]\nupstream = %q", "unix:"+socket, away.Addr)
	for _, socket := range []string{d.Socket, socket} {
		out, err := tb.Run(testbed.Command{Args: []string{"php", example, "mysql:unix_socket=" + socket}, Env: []string{"DB_USER=app", "DB_PASSWORD=secret"}})
		tb.Check(err)
		for _, answer := range []string{"ORDERS", "STOCK", "PRICES"} {
			if strings.Count(out, answer) != 1 {
				t.Errorf("%s is not once in:\n%s", answer, out)
			}
		}
	}
	if peak := away.Connections().Peak; peak < 3 {
		t.Errorf("one PDO kept %d upstream connections busy, want 3", peak)
	}
}

func TestCurlHelperGivesTheSameResultsWithAndWithoutTheProxy(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	var writes atomic.Int64
	mux := http.NewServeMux()
	mux.Handle("/", origin())
	mux.HandleFunc("/write", func(w http.ResponseWriter, r *http.Request) {
		writes.Add(1)
		body, _ := io.ReadAll(r.Body)
		http.Redirect(w, r, "/said?what="+r.Header.Get("X-Own")+string(body), http.StatusSeeOther)
	})
	mux.HandleFunc("/said", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.FormValue("what")) })
	o := tb.Origin(testbed.OriginOptions{Handler: mux})
	for _, proxy := range []*testbed.Proxy{nil, w.proxy} {
		writes.Store(0)
		newSite(tb, proxy, helperOptions(w.proxy)).expect(t, "started 418 text/plain; charset=utf-8|failed|failed|mypost|mypost|myfile", useHelper+`
			$start = function ($path, $options = []) {
				curl_setopt_array($curl = curl_init(%q . $path), $options + [CURLOPT_FOLLOWLOCATION => true, CURLOPT_TIMEOUT => 30]);
				return go($curl, ['X-Own: my']);
			};
			fwrite($file = tmpfile(), 'file');
			rewind($file);
			$post = $start('/write', [CURLOPT_POSTFIELDS => 'post']);
			$put = $start('/write', [CURLOPT_UPLOAD => true, CURLOPT_INFILE => $file, CURLOPT_INFILESIZE => 4]);
			[$teapot, $drop, $cut] = [$start('/teapot'), $start('/drop'), $start('/cut')];
			echo 'started ', await($teapot)->status, ' ', await($teapot)->headers['content-type'][0];
			foreach ([$drop, $cut, $post, $post, $put] as $call) {
				try { $body = await($call)->body; } catch (Hookproxy\CurlException) { $body = 'failed'; }
				echo "|$body";
			}`, o.URL)
		if writes.Load() != 2 {
			t.Errorf("two writes ran %d times", writes.Load())
		}
	}
}

// No call is answered until the last has arrived.
func TestStartedRequestsRunWhileTheScriptGoesOn(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	o := tb.Origin(testbed.OriginOptions{Cert: tb.Cert(w.ca), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/last" {
			open()
		}
		<-gate
		_, _ = io.WriteString(w, r.URL.Path)
	})})
	newSite(tb, w.proxy, helperOptions(w.proxy)).expect(t, "running timeout /first/second/last", useHelper+`
		$start = function ($path) {
			curl_setopt($curl = curl_init(%q . $path), CURLOPT_TIMEOUT, 30);
			return go($curl, []);
		};
		$calls = [$start('/first'), $start('/second')];
		echo $calls[0]->done() ? 'done' : 'running';
		try { await($calls, 0.02); } catch (Hookproxy\TimeoutException) { echo ' timeout '; }
		echo implode(array_column(await([...$calls, $start('/last')]), 'body'));`, intercepted(o))
}
