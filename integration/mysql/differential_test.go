package mysql_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var drivers = []string{"pdo-emulated", "pdo-native", "mysqli"}

func TestClientsSeeWhatTheyWouldSeeDirectly(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		// Two clients of a case can be pinned while bystanders use the third connection.
		s := newStage(t, flavor, 3)
		for _, driver := range drivers {
			for _, c := range readCases(t) {
				if runsOn(c, flavor, testbed.MySQLFlavors) && runsOn(c, driver, drivers) {
					t.Run(driver+"/"+c.name, func(t *testing.T) { s.compare(t, driver, c) })
				}
			}
		}
	})
}

// stage is a server with testdata/schema.sql, a proxy, and the PHP that plays cases against either.
type stage struct {
	db       *testbed.MySQL
	proxy    proxied
	fpm      *testbed.FPM
	poolSize int
	rows     string
}

func newStage(t *testing.T, flavor testbed.MySQLFlavor, poolSize int) *stage {
	tb := testbed.For(t)
	// From its cache of threads, MariaDB would give a direct connection the found rows of an earlier one.
	s := &stage{db: tb.MySQL(flavor, "--thread-cache-size=0"), poolSize: poolSize, rows: readFile(t, "testdata/rows.sql")}
	tb.Check(s.db.Exec("SET lock_wait_timeout = 20;" + readFile(t, "testdata/schema.sql") + s.rows))
	s.proxy = startProxy(tb, s.db, poolSize)
	root := tb.Path("runner")
	tb.Check(os.CopyFS(root, os.DirFS("testdata/runner")))
	s.fpm = tb.FPM(testbed.FPMOptions{Root: root, INI: map[string]string{"memory_limit": "1G", "mysqlnd.net_read_timeout": "15"}})
	return s
}

// job is the request that testdata/runner takes.
type job struct {
	Steps    []step `json:"steps"`
	Driver   string `json:"driver"`
	Address  string `json:"address"`
	Root     string `json:"root"`
	PoolSize int    `json:"poolSize"`
	// Admin is the proxy's admin socket, and empty for a direct run.
	Admin     string `json:"admin"`
	Interfere bool   `json:"interfere"`
}

// compare plays a case directly, alone through the proxy, and among bystanders. The last run also meets whatever
// the proxy has learned to answer by itself.
func (s *stage) compare(t *testing.T, driver string, c *differentialCase) {
	admin := s.proxy.admin()
	want := s.play(t, "directly", c, job{Driver: driver, Address: s.db.Addr})
	if driver != "pdo-emulated" { // alone, it would send what mysqli does
		expectSame(t, "alone", want, s.play(t, "alone", c, job{Driver: driver, Address: s.proxy.tcp, Admin: admin}))
	}
	expectSame(t, "among bystanders", want,
		s.play(t, "among bystanders", c, job{Driver: driver, Address: s.proxy.unix, Admin: admin, Interfere: true}))
}

var (
	changesRows = regexp.MustCompile(`INSERT |REPLACE |UPDATE |DELETE |CREATE |CALL |LOAD `)
	takesIDs    = map[string]*regexp.Regexp{
		"t":   regexp.MustCompile(`(INTO|TABLE) (app\.)?t\b|p_insert`),
		"log": regexp.MustCompile(`(INTO|TABLE) (app\.)?(log|audited)\b`),
	}
)

// play returns the transcript of one run, and puts the rows back.
func (s *stage) play(t *testing.T, how string, c *differentialCase, j job) []string {
	t.Helper()
	j.Steps, j.Root, j.PoolSize = c.steps, "unix:"+s.db.Socket, s.poolSize
	body, err := json.Marshal(j)
	if err != nil {
		t.Fatal(err)
	}
	page, err := s.fpm.Do(testbed.Request{Method: http.MethodPost, URI: "/index.php", Body: string(body)})
	if c.mentions(changesRows) {
		restore := strings.TrimSuffix(s.rows, ";\n")
		for table, pattern := range takesIDs {
			if c.mentions(pattern) {
				restore += "; ALTER TABLE " + table + " AUTO_INCREMENT = 1"
			}
		}
		if err := s.db.Exec(restore); err != nil {
			t.Errorf("%s: putting the rows back: %v", how, err)
		}
	}
	var played struct{ Transcript, Surprises []string }
	if err != nil || json.Unmarshal([]byte(page.Body), &played) != nil {
		t.Fatalf("%s: %v\n%s", how, err, page.Body)
	}
	for _, surprise := range played.Surprises {
		t.Errorf("%s, against the case: %.400s", how, surprise)
	}
	return played.Transcript
}

// expectSame reports the first lines that differ, each from a little before the difference.
func expectSame(t *testing.T, how string, want, got []string) {
	t.Helper()
	want = slices.Concat(want, make([]string, max(len(got)-len(want), 0)))
	got = slices.Concat(got, make([]string, len(want)-len(got)))
	for i, reported := 0, 0; i < len(want) && reported < 2; i++ {
		if want[i] == got[i] {
			continue
		}
		from := 0
		for from < min(len(want[i]), len(got[i])) && want[i][from] == got[i][from] {
			from++
		}
		from = max(from-60, 0)
		label, _, _ := strings.Cut(want[i], " => ")
		t.Errorf("%s, line %d: %.120s\ndirect: %.240s\n proxy: %.240s", how, i+1, label, want[i][from:], got[i][from:])
		reported++
	}
}
