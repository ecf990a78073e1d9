package mysql_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var seeds = flag.Int("seeds", 30, "how many random interleavings to play on each server")

// moves are what a client may do next, by weight. A move's steps are separated by " | ", and other clients act
// between them. # is the client's number and its own row of t, so that no client waits for another; % is a random digit.
var moves = map[int][]string{
	4: {
		"SELECT LAST_INSERT_ID()", "SELECT ROW_COUNT()", "SELECT FOUND_ROWS()", "SHOW WARNINGS",
		"SELECT * FROM t WHERE id = ? <- [%]", "INSERT INTO app.log (note) VALUES ('by #')",
	},
	2: {
		"SELECT @@warning_count, @@identity", "SELECT SQL_CALC_FOUND_ROWS id FROM t ORDER BY id LIMIT 1",
		"SELECT id FROM t WHERE id > % ORDER BY id LIMIT 1, 2", "SELECT name, '%x' + 0 FROM app.t WHERE id = 3",
		"UPDATE app.t SET n = n + ? WHERE id = # <- [%]", "INSERT IGNORE INTO app.tiny VALUES ('long', %00)",
		"INSERT INTO app.log (note) VALUES (LAST_INSERT_ID()), (ROW_COUNT())", "SELECT nonsense%",
		"SELECT DATABASE(), @@sql_mode, FROM_UNIXTIME(0), COLLATION('a'), @@autocommit", "SELECT COUNT(note), MAX(note) FROM app.log",
		"START TRANSACTION | UPDATE app.t SET n = % WHERE id = # | COMMIT", "START TRANSACTION | SELECT SUM(n) FROM app.t | ROLLBACK",
		".prepare s SELECT *, LAST_INSERT_ID() FROM t WHERE id = ? | .execute s [%] | .execute s [%]",
	},
	1: {
		"USE app", "USE app_other", "USE app_missing", "SET NAMES latin1", "SET NAMES utf8mb4", "SET time_zone = '+0%:00'",
		"SET sql_mode = ''", "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'", "SET sql_mode = DEFAULT", "SET sql_mode = 'NONSENSE'",
		"SET autocommit = 0 | SELECT n FROM app.t WHERE id = # | SET autocommit = 1", "DO LAST_INSERT_ID(%)", "SELECT 1",
		"INSERT INTO app.t (id) VALUES (#)", "INSERT INTO app.audited VALUES (#0%)", "SELECT * FROM app.v_insert_id",
		"SET @v = '#%' | SELECT @v | .connect", "INSERT INTO app.counted VALUES (%) | SELECT @count | .connect", ".connect",
		"CREATE TEMPORARY TABLE app.tmp ENGINE=MEMORY SELECT '#' kind | SELECT * FROM app.tmp | DROP TEMPORARY TABLE app.tmp",
		"SHOW CREATE TABLE app.tiny", "SHOW ERRORS", "SHOW COUNT(*) WARNINGS", "SELECT app.f_double(%) | .connect", "SELECT 'x' + %",
		"CALL app.p_leftovers() | .connect", "SET time_zone = CONCAT('+0', %, ':00')", "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "SET group_concat_max_len = %", "COMMIT", "SAVEPOINT s",
		"DELETE FROM app.t WHERE id = 9", "REPLACE INTO app.plain SELECT id FROM app_other.t WHERE id < %", "DO 'x' + %",
		"SELECT id FROM app_other.t WHERE id < % UNION SELECT 9 ORDER BY 1",
		"SELECT * FROM app.tmp", "SELECT GET_LOCK('l', 0) FROM app.t WHERE id = # | SELECT IS_FREE_LOCK('l') | SELECT RELEASE_LOCK('l')",
	},
}

// interleaving returns about a hundred steps of four clients.
func interleaving(seed uint64) *differentialCase {
	r := rand.New(rand.NewPCG(seed, 0))
	var deck []string
	for weight := 1; weight <= 4; weight++ {
		for range weight {
			deck = append(deck, moves[weight]...)
		}
	}
	c := &differentialCase{}
	pending := make([][]string, 4)
	for range 100 {
		client := r.IntN(len(pending))
		// Moves nest, so that anything can happen inside a transaction or a pin.
		if len(pending[client]) == 0 || r.IntN(3) == 0 {
			move := deck[r.IntN(len(deck))]
			// A client that leaves holding the lock would race with the next one to ask for it.
			if !strings.Contains(move, ".connect") && !strings.Contains(move, ".prepare") || len(pending[client]) == 0 {
				pending[client] = append(strings.Split(move, " | "), pending[client]...)
			}
		}
		text := strings.NewReplacer("#", strconv.Itoa(client+1), "%", strconv.Itoa(r.IntN(8))).Replace(pending[client][0])
		pending[client] = pending[client][1:]
		c.steps = append(c.steps, step{Client: string(rune('a' + client)), Mark: "?", Text: text})
	}
	return c
}

// serverDefaults change what a new connection starts with, and so what the proxy must keep and put back.
var serverDefaults = []struct{ name, set, undo string }{
	{"init_connect", `init_connect = 'SET @v = 1, time_zone = ''+02:00'', NAMES latin1'`, "init_connect = ''"},
	{"modes", "sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', max_error_count = 1, sql_select_limit = 2", "sql_mode = DEFAULT, max_error_count = DEFAULT, sql_select_limit = DEFAULT"},
	{"autocommit off", "autocommit = 0", "autocommit = 1"},
	{"no tracking", "session_track_schema = 0, session_track_system_variables = ''", "session_track_schema = 1"},
}

func TestRandomInterleavingsGiveTheSameResultsThroughAPoolOfTwo(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		s := newStage(t, flavor, 2)
		s.interleave(t, 0, *seeds)
		for i, defaults := range serverDefaults {
			t.Run(defaults.name, func(t *testing.T) {
				tb := testbed.For(t)
				tb.Check(s.db.Exec("SET GLOBAL " + defaults.set))
				defer func() { tb.Check(s.db.Exec("SET GLOBAL " + defaults.undo)) }()
				s.proxy = startProxy(tb, s.db, s.poolSize)
				s.interleave(t, (i+1)*1_000_000, *seeds/10)
			})
		}
	})
}

func (s *stage) interleave(t *testing.T, firstSeed, count int) {
	for seed := firstSeed; seed < firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c, driver := interleaving(uint64(seed)), drivers[seed%len(drivers)]
			want := s.play(t, "directly", c, job{Driver: driver, Address: s.db.Addr})
			got := s.play(t, "proxied", c, job{Driver: driver, Address: s.proxy.unix, Admin: s.proxy.admin()})
			if expectSame(t, driver, want, got); t.Failed() {
				for i, step := range c.steps {
					t.Log(i+1, step.Client, step.Text)
				}
			}
		})
	}
}
