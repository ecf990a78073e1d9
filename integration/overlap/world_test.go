package overlap

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
	"github.com/hookproxy/hookproxy/internal/admin"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// step is one line of a program for testdata/play.php.
type step struct {
	Op   string `json:"op"`
	Key  string `json:"key"`  // a number, "id" or "last"
	When string `json:"when"` // "", "odd" or "rare"
}

// world is a set of servers that hold one copy of the data for each side.
type world struct {
	*testbed.T
	t      *testing.T
	db     *testbed.MySQL
	redis  *testbed.Redis
	origin *testbed.Origin

	mu       sync.Mutex
	requests map[string][]string // what the origin was asked, by side
}

func newWorld(t *testing.T, flavor testbed.MySQLFlavor) *world {
	tb := testbed.For(t)
	w := &world{T: tb, t: t, db: tb.MySQL(flavor), requests: map[string][]string{}}
	w.redis = tb.Redis(testbed.Redis7, "user alice on >pw-alice ~* +@all", "user bob on >pw-bob ~on:* ~off:* +@all")
	tb.Check(w.db.Exec("CREATE USER alice IDENTIFIED BY 'pw-alice'; CREATE USER bob IDENTIFIED BY 'pw-bob'"))
	routes := http.NewServeMux()
	routes.HandleFunc("/read/item/{id}", func(out http.ResponseWriter, r *http.Request) {
		var value int
		_ = w.db.Root.QueryRow("SELECT value FROM app_"+r.FormValue("side")+".items WHERE id = ?", r.PathValue("id")).Scan(&value)
		_, _ = fmt.Fprint(out, value, " for ", r.Header.Get("Authorization"))
	})
	routes.HandleFunc("/read/echo/", func(out http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(out, r.URL) })
	routes.HandleFunc("/bump/{id}", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = w.db.Root.Exec("UPDATE app_"+r.FormValue("side")+".items SET value = (value + 3) % 8 + 10 WHERE id = ?", r.PathValue("id"))
	})
	w.origin = tb.Origin(testbed.OriginOptions{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		side := r.FormValue("side")
		w.requests[side] = append(w.requests[side], r.URL.Path+" "+r.Header.Get("Authorization"))
		w.mu.Unlock()
		routes.ServeHTTP(out, r)
	})})
	return w
}

// asked returns the origin's requests from one side since the last call.
func (w *world) asked(side string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer delete(w.requests, side)
	return w.requests[side]
}

// side is a proxy with overlap "on" or "off", its FPM pool and its copy of the data.
type side struct {
	*world
	name             string
	route, routeUnix string
	proxy            *testbed.Proxy
	fpm              *testbed.FPM
}

func (w *world) newSide(name string, hooked bool) *side {
	var rows, keys []string
	for id := 10; id < 18; id++ {
		rows = append(rows, fmt.Sprintf("(%d, %d, '2020-01-01 12:00')", id, 10+id*3%8))
		keys = append(keys, fmt.Sprint(name, ":item:", id), fmt.Sprint(10+id*5%8), fmt.Sprint("alice:", id), "mine")
	}
	w.Check(w.db.Exec(strings.ReplaceAll(`CREATE DATABASE $; CREATE TABLE $.items (id INT PRIMARY KEY, value INT, stamp TIMESTAMP NULL);
		INSERT INTO $.items VALUES `+strings.Join(rows, ",")+`; CREATE TABLE $.alices SELECT * FROM $.items;
		GRANT ALL ON $.* TO alice; GRANT ALL ON $.items TO bob`, "$", "app_"+name)))
	_, err := w.redis.CLI(append([]string{"-n", "1", "MSET"}, keys...)...)
	w.Check(err)

	prefixes, route, routeUnix := "[]", w.Addr(), w.Path("h.sock")
	if name == "on" {
		prefixes = fmt.Sprintf("[%q, %q]", w.origin.URL+"/read/", "http://"+route+"/read/")
	}
	// The wide window keeps a slow machine from hiding the early answers.
	s := &side{world: w, name: name, route: route, routeUnix: routeUnix, proxy: w.Proxy(`
		[[mysql]]
		listen = ["unix:%[1]s", %[2]q]
		upstream = %[3]q
		overlap = %[4]t
		overlap_window = "20s"
		[[redis]]
		listen = ["unix:%[5]s"]
		upstream = %[6]q
		overlap = %[4]t
		overlap_window = "20s"
		[[http]]
		listen = [%[7]q]
		overlap = %[8]s
		overlap_window = "20s"
		hook_streams = true
		[[http]]
		listen = [%[9]q, "unix:%[11]s"]
		upstream = %[10]q
		overlap = %[8]s
		overlap_window = "20s"`,
		w.Path("m.sock"), w.Addr(), w.db.Addr, name == "on", w.Path("r.sock"), w.redis.Addr, w.Addr(), prefixes, route, w.origin.URL, routeUnix)}
	options := testbed.FPMOptions{Files: map[string]string{}, Workers: 2}
	for _, script := range []string{"play.php", "pages.php"} {
		page, err := os.ReadFile("testdata/" + script)
		w.Check(err)
		options.Files[script] = string(page)
	}
	if hooked {
		options.Pool, err = s.proxy.Run("php-config")
		w.Check(err)
	}
	s.fpm = w.FPM(options)
	return s
}

func (s *side) install(name string, program []step) {
	text, err := json.Marshal(program)
	s.Check(err)
	s.Check(os.WriteFile(filepath.Join(s.fpm.Root, name+".json"), text, 0o644))
}

func (s *side) play(method, uri, user string) string { return s.run("play.php", method, uri, user) }

func (s *side) run(script, method, uri, user string) string {
	tcp := func(addr string) string { return fmt.Sprint("host=127.0.0.1;port=", testbed.Port(addr)) }
	page, err := s.fpm.Do(testbed.Request{Method: method, URI: uri, Script: script, Header: http.Header{"X-User": {user}}, Params: map[string]string{
		"SIDE":         s.name,
		"MYSQL":        "unix_socket=" + strings.TrimPrefix(s.proxy.Listen["mysql"][0], "unix:"),
		"MYSQL_TCP":    tcp(s.proxy.Listen["mysql"][1]),
		"MYSQL_DIRECT": tcp(s.db.Addr),
		"REDIS":        strings.TrimPrefix(s.proxy.Listen["redis"][0], "unix:"),
		"ROUTE":        s.route,
		"ROUTE_UNIX":   s.routeUnix,
		"ORIGIN":       s.origin.URL,
	}})
	s.Check(err)
	if page.Status != http.StatusOK || strings.Contains(page.Body, script) {
		s.t.Fatalf("%s: %d %s", uri, page.Status, page.Body)
	}
	return page.Body
}

type earlyCalls struct{ Sent, Claimed, Wasted int64 }

func (s *side) earlyCalls() map[string]earlyCalls {
	text, err := s.proxy.Run("status", "--json")
	s.Check(err)
	var status admin.Status
	s.Check(json.Unmarshal([]byte(text), &status))
	counts := map[string]earlyCalls{}
	for _, hook := range status.Hooks {
		sum := counts[hook.Hook]
		counts[hook.Hook] = earlyCalls{sum.Sent + hook.SentEarly, sum.Claimed + hook.Claimed, sum.Wasted + hook.Wasted}
	}
	return counts
}
