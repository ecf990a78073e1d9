package mysql_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

const connectPHP = `<?php
$connect = fn () => new PDO('mysql:host=127.0.0.1;port=' . getenv('PORT'), 'app', 'secret', [PDO::ATTR_EMULATE_PREPARES => false]);
`

func TestClientsThatReadWriteAndWaitShareAFewConnections(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_sharing")
		tb.Check(db.Exec("CREATE TABLE app_sharing.t (id INT AUTO_INCREMENT PRIMARY KEY, client INT)"))
		// All are connected, and have a statement prepared and an insert id to ask for, before any goes on.
		out := tb.PHP(connectPHP+`
			for ($i = 0; $i < 200; $i++) {
				$db = $clients[$i] = $connect();
				$db->exec('use app_sharing');
				$db->prepare("set names 'utf8mb4'")->execute();
				$reads[$i] = $db->prepare('SELECT client FROM t WHERE id = LAST_INSERT_ID()');
				$db->prepare('INSERT INTO t (client) VALUES (?)')->execute([$i]);
			}
			echo count(array_filter($reads, fn ($read, $i) => $read->execute() && $read->fetchAll()[0][0] === $i, ARRAY_FILTER_USE_BOTH));`,
			"PORT="+port(proxy.tcp))
		if status := proxy.status(tb); out != "200" || status.Dials > 8 {
			t.Errorf("%s of 200 clients read their own row, on %d connections", out, status.Dials)
		}
	})
}

func TestARepeatedPageSendsOnlyItsQueries(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, _, proxy := sharedServer(t, flavor)
		const pages = 100
		out := tb.PHP(connectPHP+fmt.Sprintf(`
			for ($i = 0; $i < %d; $i++) {
				$db = $connect();
				$db->exec('use app');
				$db->prepare("set names 'utf8mb4' collate 'utf8mb4_unicode_ci'")->execute();
				$db->prepare("set session sql_mode='STRICT_ALL_TABLES'")->execute();
				$read = $db->prepare('SELECT ? + 1');
				$read->execute([$i]);
				$read->fetchColumn() == $i + 1 || print "wrong sum\n";
				$read = $db = null;
			}`, pages), "PORT="+port(proxy.tcp))
		// A page has a login, a USE, three prepares and two SETs to save. Some are proved again as time passes.
		if status := proxy.status(tb); out != "" || status.Saved < 5*pages || status.Dials > 8 {
			t.Errorf("%d round trips saved and %d connections made for %d pages\n%s", status.Saved, status.Dials, pages, out)
		}
	})
}

func TestScriptsThatEachHoldTwoConnectionsDoNotDeadlockThePool(t *testing.T) {
	t.Parallel()
	tb, _, proxy := sharedServer(t, testbed.MariaDB)
	out := tb.PHP(connectPHP+`
		for ($i = 0; $i < 10; $i++) { ($first[] = $connect())->beginTransaction(); }
		for ($i = 0; $i < 10; $i++) { ($second[] = $connect())->beginTransaction(); }
		echo array_sum(array_map(fn ($db) => $db->query('SELECT 1')->fetchColumn(), [...$first, ...$second]));`, "PORT="+port(proxy.tcp))
	if out != "20" {
		t.Error(out)
	}
}

func TestConcurrentClientsGetOnlyTheirOwnAnswers(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_crowd")
		tb.Check(db.Exec("CREATE TABLE app_crowd.t (id INT AUTO_INCREMENT PRIMARY KEY, client INT)"))
		pool, err := tb.OpenMySQL(proxy.unix, testbed.MySQLUser, testbed.MySQLPassword, "app_crowd")
		tb.Check(err)
		group, ctx := errgroup.WithContext(t.Context())
		for client := 1; client <= 12; client++ {
			conn, err := pool.Conn(context.Background())
			tb.Check(err)
			group.Go(func() error {
				defer func() { _ = conn.Close() }()
				zone := fmt.Sprintf("+%02d:00", client)
				if _, err := conn.ExecContext(ctx, "SET time_zone = '"+zone+"'"); err != nil {
					return err
				}
				for range 40 {
					result, err := conn.ExecContext(ctx, "INSERT INTO t (client) VALUES (?)"+strings.Repeat(", (0)", client-1), client)
					if err != nil {
						return err
					}
					id, _ := result.LastInsertId() // this driver's never fails
					var got string
					err = conn.QueryRowContext(ctx, "SELECT CONCAT_WS(' ', LAST_INSERT_ID(), ROW_COUNT(), @@time_zone)").Scan(&got)
					if want := fmt.Sprint(id, client, " ", zone); err != nil || got != want {
						return fmt.Errorf("got %q, want %q: %v", got, want, err)
					}
				}
				return nil
			})
		}
		tb.Check(group.Wait())
	})
}

func TestASlowReaderOfAHugeResultCostsLittleMemory(t *testing.T) {
	t.Parallel()
	tb, _, proxy := sharedServer(t, testbed.MariaDB)
	before, err := proxy.Usage()
	tb.Check(err)
	out := tb.PHP(`<?php
		$db = new mysqli('127.0.0.1', 'app', 'secret', 'app', (int) getenv('PORT'));
		$rows = $db->query("SELECT REPEAT('x', 1 << 20) FROM seq_1_to_256", MYSQLI_USE_RESULT);
		sleep(1);
		for ($bytes = 0; $row = $rows->fetch_row(); $bytes += strlen($row[0]));
		echo $bytes >> 20;`, "PORT="+port(proxy.tcp))
	after, err := proxy.Usage()
	tb.Check(err)
	if grown := (int64(after.PeakResident) - int64(before.Resident)) >> 20; out != "256" || grown > 64 {
		t.Errorf("read %s of 256 MiB, and the proxy grew by %d MiB", out, grown)
	}
}

func TestAnAnswerFromTheQueryCacheShowsNoWarningsOfOthers(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	db := tb.MySQL(testbed.MariaDB, "--query-cache-type=1", "--query-cache-size=1M")
	tb.Check(db.Exec("CREATE TABLE app.t AS SELECT 7 AS n"))
	proxy := proxyTo(tb, db.Addr, "pool_size = 1\nmax_connections = 1")
	reader, other := appSession(tb, proxy.unix), appSession(tb, proxy.unix)
	for range 3 {
		other.expect(t, "SELECT 'private' + 0", "0")
		reader.expect(t, "SELECT n FROM t", "7")
		reader.expect(t, "SELECT @@warning_count", "0")
	}
	if hits, err := db.Status("Qcache_hits"); hits == 0 {
		t.Errorf("the cache was not used: %v", err)
	}
}
