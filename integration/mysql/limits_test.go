package mysql_test

import (
	"fmt"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// limitScripts run against a server with low limits, and must print the same directly and through the proxy.
var limitScripts = map[string]struct{ php, want string }{
	"clients that close their statements never exhaust the server's limit": {`
		for ($i = 0; $i < 300; $i++) {
			$clients[$i % 6] ??= $connect();
			$i < 3 && $clients[$i]->begin_transaction();
			$sum = ($sum ?? 0) + $clients[$i % 6]->execute_query("SELECT $i + ?", [1])->fetch_column();
		}
		echo $sum;`, "45150"},
	"one client can use most of the limit after others have filled the caches": {`
		($other = $connect())->begin_transaction();
		for ($i = 0; $i < 100; $i++) { $other->execute_query("SELECT $i - ?", [1]); }
		$db = $connect();
		for ($i = 0; $i < 30; $i++) { $kept[] = $db->prepare("SELECT $i * ?"); }
		echo array_sum(array_map(fn ($s) => $s->execute([2]) ? $s->get_result()->fetch_column() : 0, $kept));`, "870"},
	"a client that leaks statements is refused": {`
		$db = $connect();
		try { for ($i = 0; $i < 100; $i++) { $kept[] = $db->prepare("SELECT $i"); } } catch (mysqli_sql_exception $e) { echo $e->getCode(); }`, "1461"},
	"a statement past max_allowed_packet ends its client and no other": {`
		$other = $connect();
		foreach ([-20, 20, 5000] as $over) {
			try {
				echo @$connect()->query('SELECT 1 /*' . str_repeat('x', (1 << 16) + $over - 14) . '*/')->fetch_column(), ' ';
			} catch (mysqli_sql_exception $e) {
				// Whether the error or the close is seen first is a race, directly too.
				echo in_array($e->getCode(), [1153, 2006]) ? 'refused ' : $e->getCode();
			}
		}
		echo $other->query('SELECT 2')->fetch_column();`, "1 refused refused 2"},
}

func TestTheServersLimitsActAsTheyDoDirectly(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb := testbed.For(t)
		db := tb.MySQL(flavor, "--max-prepared-stmt-count=40", "--max-allowed-packet=65536")
		proxy := startProxy(tb, db, 2)
		const connect = `<?php $connect = fn () => new mysqli('127.0.0.1', 'app', 'secret', 'app', (int) getenv('PORT'));`
		// Directly first, since the proxy's connections keep statements prepared.
		for _, address := range []string{db.Addr, proxy.tcp} {
			for name, script := range limitScripts {
				if got := tb.PHP(connect+script.php, "PORT="+port(address)); got != script.want {
					t.Errorf("%s (proxied: %v): got %q, want %q", name, address == proxy.tcp, got, script.want)
				}
			}
		}
	})
}

func TestAnIdleConnectionThatTheServerClosesFailsNoCall(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_idle")
		tb.Check(db.Exec("CREATE TABLE app_idle.t (n INT)"))
		pool, err := tb.OpenMySQL(proxy.tcp, testbed.MySQLUser, testbed.MySQLPassword, "app_idle")
		tb.Check(err)
		conn, err := pool.Conn(t.Context()) // which database/sql does not replace by itself
		tb.Check(err)
		defer func() { _ = conn.Close() }()
		const rounds = 5
		for n := range rounds {
			_, err := conn.ExecContext(t.Context(), "INSERT INTO t VALUES (?)", n)
			tb.Check(err)
			tb.Eventually(func() error {
				if busy := proxy.status(tb).Borrowed; busy > 0 {
					return fmt.Errorf("%d connections are in use", busy)
				}
				return killOne(db, "db = 'app_idle'")
			})
		}
		var rows int
		if tb.Check(conn.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM t").Scan(&rows)); rows != rounds {
			t.Errorf("%d writes made %d rows", rounds, rows)
		}
	})
}

func TestLeftoversOutliveTheConnectionThatThePoolCloses(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, _ := sharedServer(t, flavor, "app_outlive")
		tb.Check(db.Exec("CREATE TABLE app_outlive.t (id INT AUTO_INCREMENT PRIMARY KEY, n TINYINT) AUTO_INCREMENT = 70"))
		proxy := proxied{tcp: tb.Addr()}
		proxy.Proxy = tb.Proxy("[[mysql]]\nlisten = [%q]\nupstream = %q\nidle_timeout = \"100ms\"", proxy.tcp, db.Addr)
		pool, err := tb.OpenMySQL(proxy.tcp, testbed.MySQLUser, testbed.MySQLPassword, "app_outlive")
		tb.Check(err)
		conn, err := pool.Conn(t.Context())
		tb.Check(err)
		defer func() { _ = conn.Close() }()
		_, err = conn.ExecContext(t.Context(), "INSERT IGNORE INTO t (n) VALUES (1000), (1000), (1)")
		tb.Check(err)
		tb.Eventually(func() error {
			if open := proxy.status(tb).Connections; open > 0 {
				return fmt.Errorf("%d connections are open", open)
			}
			return nil
		})
		var got string
		tb.Check(conn.QueryRowContext(t.Context(), "SELECT CONCAT_WS(' ', LAST_INSERT_ID(), ROW_COUNT(), @@warning_count)").Scan(&got))
		if got != "70 3 2" {
			t.Errorf("got %q, want the insert id, rows and warnings: 70 3 2", got)
		}
	})
}

func TestASessionThatTheServerHasEndedGivesBackTheOnlyConnection(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		for name, hold := range map[string]string{
			"idle in a transaction": `$db->query('SET wait_timeout = 1'); $db->begin_transaction();`,
			"not reading its rows": `$db->query('SET net_write_timeout = 1');
				$rows = $db->query("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 64)
					SELECT REPEAT('x', 1 << 20) FROM n", MYSQLI_USE_RESULT);`,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				tb, db := accountServer(t, flavor)
				proxy := proxyTo(tb, db.Addr, "pool_size = 1\nmax_connections = 1")
				out := tb.PHP(`<?php
					$connect = fn () => new mysqli('127.0.0.1', 'app', 'secret', 'app', (int) getenv('PORT'));
					[$db, $other] = [$connect(), $connect()];`+hold+`
					echo $other->query("SELECT 'served'")->fetch_column();
					mysqli_report(MYSQLI_REPORT_OFF);
					while (isset($rows) && @$rows->fetch_row());
					echo @$db->query('DO 1') ? ', and the first goes on' : '';`, "PORT="+port(proxy.tcp))
				if out != "served" {
					t.Error(out)
				}
			})
		}
	})
}
