package testbed_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestDatabasesKeepTheirDataAcrossACrash(t *testing.T) {
	t.Parallel()
	for _, flavor := range testbed.MySQLFlavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			tb := testbed.For(t)
			db := tb.MySQL(flavor)
			tb.Check(db.Exec("CREATE TABLE app.t (n INT); INSERT INTO app.t VALUES (7)"))
			db.Kill()
			tb.Check(db.Start())
			got := tb.PHP(fmt.Sprintf(`<?php echo (new PDO('mysql:host=127.0.0.1;port=%d;dbname=app', 'app', 'secret'))
				->query('SELECT n FROM t')->fetchColumn();`, testbed.Port(db.Addr)))
			if got != "7" {
				t.Errorf("read %q, want 7", got)
			}
		})
	}
}

func TestRedisServersTakeConfigLines(t *testing.T) {
	t.Parallel()
	for _, flavor := range testbed.RedisFlavors {
		t.Run(string(flavor), func(t *testing.T) {
			tb := testbed.For(t)
			primary := tb.Redis(flavor, "maxclients 123")
			if got, err := primary.Info("maxclients"); got != 123 {
				t.Errorf("maxclients = %d, %v", got, err)
			}
			sentinel := tb.Redis(flavor, fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", testbed.Port(primary.Addr)))
			if got, err := sentinel.Info("sentinel_masters"); got != 1 {
				t.Errorf("sentinel_masters = %d, %v", got, err)
			}
		})
	}
}

func TestAPageReachesAnHTTPSOriginThroughNginx(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	ca := tb.CA()
	origin := tb.Origin(testbed.OriginOptions{Cert: tb.Cert(ca), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "hello ")
	})})
	front := tb.Addr()
	tb.Nginx(front, fmt.Sprintf("server { listen %s; location / { proxy_pass %s; } }", front, origin.URL))
	fpm := tb.FPM(testbed.FPMOptions{
		INI: map[string]string{"openssl.cafile": ca.File},
		Env: []string{"FRONT=http://" + front, "ORIGIN=" + origin.URL},
		Files: map[string]string{"a.php": `<?php http_response_code(201);
			echo file_get_contents(getenv('FRONT')), file_get_contents(getenv('ORIGIN')), $_GET['q'], file_get_contents('php://input');`},
	})
	tb.Check(fpm.Restart())
	body := strings.Repeat("x", 200_000)
	page, err := fpm.Do(testbed.Request{Method: "PUT", URI: "/a.php?q=1", Body: body})
	tb.Check(err)
	if page.Status != 201 || page.Body != "hello hello 1"+body {
		t.Errorf("got %d %.200q", page.Status, page.Body)
	}
	if got := origin.Connections().Total; got != 2 {
		t.Errorf("the origin counted %d connections, want 2", got)
	}
}

func TestAKilledParentLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	if os.Getenv("TESTBED_VICTIM") != "" {
		fmt.Println(tb.Dir, tb.Redis(testbed.Redis7).Addr)
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	victim := exec.Command(os.Args[0], "-test.run="+t.Name())
	victim.Env = append(os.Environ(), "TESTBED_VICTIM=1")
	_, err := victim.StdinPipe()
	tb.Check(err)
	out, err := victim.StdoutPipe()
	tb.Check(err)
	tb.Check(victim.Start())
	var dir, addr string
	_, err = fmt.Fscan(bufio.NewReader(out), &dir, &addr)
	tb.Check(err)
	tb.Check(testbed.Accepts(addr))
	tb.Check(victim.Process.Kill())
	_ = victim.Wait()
	tb.Eventually(func() error {
		if _, err := os.Stat(dir); err == nil || testbed.Accepts(addr) == nil {
			return fmt.Errorf("%s or the server at %s is still there", dir, addr)
		}
		return nil
	})
}

func TestAwayDelaysTheConnectAndTheReply(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	const roundTrip = 30 * time.Millisecond
	away := tb.Away(tb.Redis(testbed.Redis7).Addr, roundTrip)
	start := time.Now()
	conn, err := testbed.Dial(away.Addr)
	tb.Check(err)
	_, err = io.WriteString(conn, "PING\r\nQUIT\r\n")
	tb.Check(err)
	reply, err := io.ReadAll(conn)
	tb.Check(err)
	if took := time.Since(start); string(reply) != "+PONG\r\n+OK\r\n" || took < 2*roundTrip {
		t.Errorf("got %q after %v", reply, took)
	}
	tb.Check(conn.Close())
	tb.Eventually(func() error {
		if got := away.Connections(); got != (testbed.Count{Total: 1, Peak: 1}) {
			return fmt.Errorf("counted %+v", got)
		}
		return nil
	})
}

func TestAFaultInTheProxysLogFailsItsBed(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	for line, fails := range map[string]bool{"WARNING: DATA RACE": true, "panic: runtime error": true, "ready": false} {
		bed, err := testbed.New()
		tb.Check(err)
		proxy, err := bed.NewProxy("")
		tb.Check(err)
		tb.Check(os.WriteFile(proxy.LogFile, []byte("earlier\n"+line+"\n"), 0o644))
		if err := bed.Close(); (err != nil) != fails {
			t.Errorf("after %q, Close returned %v", line, err)
		}
	}
}
