package mysql_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// awaitRunning waits until the server is running so many statements that hold the mark.
func awaitRunning(tb *testbed.T, db *testbed.MySQL, mark string, want int) {
	tb.Eventually(func() error {
		var got int
		tb.Check(db.Root.QueryRow("SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'app' AND INSTR(info, ?)", mark).Scan(&got))
		if got != want {
			return fmt.Errorf("%d statements with %q are running; want %d", got, mark, want)
		}
		return nil
	})
}

func TestACallTimeoutStopsTheCallAndKeepsTheSession(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		s := appSession(tb, proxyTo(tb, db.Addr, `call_timeout = "1s"`).unix)
		_, err := s.value("SELECT SLEEP(600) AS too_slow")
		expectCode(t, "a slow read", err, 1317)
		awaitRunning(tb, db.MySQL, "too_slow", 0)

		tb.Check(s.exec("SET @kept = 5"))
		_, err = s.value("SELECT SLEEP(?) AS too_slow", 600)
		expectCode(t, "a slow read of a pinned client", err, 1317)
		s.expect(t, "SELECT @kept", "5")

		tb.Check(s.Close())
	})
}

func TestKillReachesTheClientWithThatID(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		tb.Check(db.Exec("CREATE USER stranger"))
		proxy := proxyTo(tb, db.Addr, "")
		victim, killer := appSession(tb, proxy.unix), appSession(tb, proxy.unix)
		id, err := victim.value("SELECT CONNECTION_ID()")
		tb.Check(err)
		stranger, err := logIn(tb, proxy.unix, "stranger", "", "")
		tb.Check(err)
		expectCode(t, "another user's KILL", stranger.exec("KILL "+id), 1095)

		ended := make(chan error)
		go func() { ended <- victim.exec("SELECT 1 AS doomed FROM (SELECT 1 UNION SELECT 2) d WHERE SLEEP(600)") }()
		awaitRunning(tb, db.MySQL, "doomed", 1)
		tb.Check(killer.exec("KILL QUERY " + id))
		expectCode(t, "a killed call", <-ended, 1317)
		victim.expect(t, "SELECT GET_LOCK('victim', 0)", "1")

		killer.expect(t, "SELECT IS_USED_LOCK('victim')", id)
		if holder, err := killer.value("SELECT IS_USED_LOCK(?)", "victim"); holder != id {
			t.Errorf("the lock of client %s is held by %s, %v", id, holder, err)
		}
		if list := tool(tb, "mariadb", proxy.tcp, "SHOW PROCESSLIST"); !strings.Contains(list, id+"\tapp\t") {
			t.Errorf("client %s is not in the process list:\n%s", id, list)
		}

		tb.Check(killer.exec("KILL " + id))
		killer.expect(t, "SELECT GET_LOCK('victim', 60)", "1")
		if victim.exec("DO 1") == nil {
			t.Error("a killed client went on")
		}
	})
}

func TestACallIsDeliveredThoughItsClientLeavesAtOnce(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	tb.Check(db.Exec("CREATE TABLE app.parting (a INT)"))
	proxy := proxyTo(tb, db.Addr, "pool_size = 1\nmax_connections = 1")
	reader := appSession(tb, proxy.unix)
	for _, statement := range []string{"INSERT INTO app.parting VALUES (1)", "SELECT SLEEP(600)"} {
		conn, err := oldClient(tb, proxy.tcp, testbed.MySQLPassword)
		tb.Check(err)
		tb.Check(reader.exec("BEGIN")) // so that the call is still waiting when its client is seen to have left
		_, err = io.WriteString(conn, framed(0, query(statement)))
		tb.Check(err)
		tb.Check(conn.Close())
		reader.expect(t, "SELECT SLEEP(0.3)", "0")
		tb.Check(reader.exec("COMMIT"))
	}
	reader.expect(t, "SELECT COUNT(*) FROM parting", "1")
}

func TestStartedReadsAreClaimedOnceAndInAnyOrder(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		tb.Check(db.Exec("CREATE TABLE app.started AS SELECT 1 AS a UNION SELECT 2"))
		out := tb.PHP(`<?php
			mysqli_report(MYSQLI_REPORT_OFF);
			$connect = fn () => new mysqli('127.0.0.1', 'app', 'secret', 'app', (int) getenv('PORT'));
			[$db, $other] = [$connect(), $connect()];
			$run = function ($db, $sql, $params = null) {
				$call = $params ? $db->prepare($sql) : $db;
				$result = $params ? $call->execute($params) : $db->query($sql);
				$pending = $call->affected_rows == 1 << 53;
				$result = $params && !$pending ? $call->get_result() : $result;
				echo is_object($result) ? $result->fetch_row()[0] : ($call->errno ?: ($pending ? 'pending' : 'done')), ' ';
			};
			$run($db, '/* hookproxy start a */ SELECT SQL_CALC_FOUND_ROWS a + SLEEP(0.3) FROM started ORDER BY a LIMIT 1');
			$run($db, '/* hookproxy start b */ SELECT CAST(SUM(a) + ? AS SIGNED) FROM started', [10]);
			$run($db, '/* hookproxy start c */ SELECT (SELECT a FROM started)');
			$run($other, '/* hookproxy claim b */ SELECT 0');
			$run($db, 'UPDATE started SET a = a * 100');
			$run($db, '/* hookproxy claim b */ SELECT CAST(SUM(a) + ? AS SIGNED) FROM started', [10]);
			$run($db, '/* hookproxy claim a */ SELECT SQL_CALC_FOUND_ROWS a + SLEEP(0.3) FROM started ORDER BY a LIMIT 1');
			$run($db, 'SELECT FOUND_ROWS()');
			$run($db, '/* hookproxy claim c */ SELECT (SELECT a FROM started)');
			$run($db, 'SHOW WARNINGS');
			$run($db, '/* hookproxy claim b */ SELECT CAST(SUM(a) + ? AS SIGNED) FROM started', [10]);
			$run($db, '/* hookproxy start w */ DELETE FROM started LIMIT 1');
			$run($db, '/* hookproxy claim w */ DELETE FROM started LIMIT 1');
			$run($db, 'SELECT COUNT(*) FROM started');
			$run($db, '/* hookproxy start s */ SELECT SLEEP(600)');
			$run($db, '/* hookproxy claim s wait 1 */ SELECT SLEEP(600)');`, "PORT="+port(proxyTo(tb, db.Addr, "").tcp))
		if want := "pending pending pending 0 done 13 1 2 1242 Error 310 done 1105 1 pending pending"; strings.TrimSpace(out) != want {
			t.Errorf("got  %s\nwant %s", out, want)
		}
	})
}
