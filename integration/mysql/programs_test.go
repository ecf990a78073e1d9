package mysql_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func port(address string) string { return strconv.Itoa(testbed.Port(address)) }

// tool runs one of MariaDB's command-line programs against an address.
func tool(tb *testbed.T, program, address, input string, args ...string) string {
	out, err := tb.Run(testbed.Command{Stdin: input, Args: slices.Concat([]string{
		program, "--no-defaults", "--host=127.0.0.1", "--port=" + port(address), "--skip-ssl", "--default-character-set=utf8mb4",
		"--user=" + testbed.MySQLUser, "--password=" + testbed.MySQLPassword,
	}, args)})
	tb.Check(err)
	return out
}

func TestDoctrineSeesTheSamePlatformSchemaAndRows(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_doctrine")
		script := readFile(t, "testdata/doctrine.php")
		for _, driver := range []string{"DRIVER=pdo_mysql", "DRIVER=mysqli"} {
			direct := tb.PHP(script, driver, "PORT="+port(db.Addr))
			if !strings.HasSuffix(direct, "done\n") {
				t.Fatal(direct)
			}
			expectSameText(t, driver, direct, tb.PHP(script, driver, "PORT="+port(proxy.tcp)))
		}
	})
}

const clientSession = `CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, c CHAR(2));
INSERT IGNORE INTO t (c) VALUES ('long'), ('ü');
SELECT LAST_INSERT_ID(), ROW_COUNT();
use app
SELECT DATABASE();
use app_client
charset latin1
SELECT HEX(c), @@character_set_client FROM t;
BEGIN; DELETE FROM t; ROLLBACK;
LOAD DATA LOCAL INFILE 'rows' INTO TABLE t (c);
delimiter //
SET @v = 1; SELECT @v, COUNT(*) FROM t//
delimiter ;
connect
SELECT @v;
DROP TABLE t;
`

func TestTheCommandLineClientPrintsTheSame(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_client")
		input := strings.Replace(clientSession, "rows", tb.File("rows", "a\nb\n"), 1)
		varying := regexp.MustCompile(`\([\d.]+ sec\)|Connection id: +\d+`)
		run := func(address string, args ...string) string {
			args = append(args, "-vvv", "--show-warnings", "--column-type-info", "--local-infile", "app_client")
			return varying.ReplaceAllString(tool(tb, "mariadb", address, input, args...), "")
		}
		direct := run(db.Addr)
		if !strings.Contains(direct, "Data truncated") {
			t.Fatal(direct)
		}
		expectSameText(t, "mariadb", direct, run(proxy.tcp))
		expectSameText(t, "mariadb --compress", direct, run(proxy.tcp, "--compress"))
		if out := tool(tb, "mariadb-admin", proxy.tcp, "", "ping", "status"); !strings.Contains(out, "is alive") || !strings.Contains(out, "Uptime") {
			t.Error(out)
		}
	})
}

func TestADumpIsTheSameAndRestores(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_dump")
		tool(tb, "mariadb", db.Addr, readFile(t, "testdata/dump.sql"), "app_dump")
		dump := func(address, how string) string {
			// The dump of routines asks for packages, which MySQL does not have.
			routines := "--routines=" + strconv.FormatBool(flavor == testbed.MariaDB)
			return tool(tb, "mariadb-dump", address, "", how, routines, "--no-tablespaces", "--skip-dump-date", "app_dump")
		}
		want := dump(db.Addr, "--lock-tables")
		if !strings.Contains(want, "Grüße 🐘") || !strings.Contains(want, "TRIGGER") {
			t.Fatalf("%.3000s", want)
		}
		expectSameText(t, "with table locks", want, dump(proxy.tcp, "--lock-tables"))
		expectSameText(t, "in a transaction", want, dump(proxy.tcp, "--single-transaction"))

		restore := func(address string) string {
			tb.Check(db.Exec("DROP DATABASE app_dump; CREATE DATABASE app_dump"))
			tool(tb, "mariadb", address, want, "app_dump")
			return dump(db.Addr, "--lock-tables")
		}
		expectSameText(t, "restored", restore(db.Addr), restore(proxy.tcp))
	})
}

func TestSysbenchReadsAndWritesWithoutLosingRows(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_sysbench")
		const rows = 2000
		sysbench := func(args ...string) string {
			out, err := tb.Run(testbed.Command{Args: append([]string{
				"sysbench", "oltp_read_write", "--mysql-host=127.0.0.1", "--mysql-port=" + port(proxy.tcp), "--mysql-db=app_sysbench",
				"--mysql-user=" + testbed.MySQLUser, "--mysql-password=" + testbed.MySQLPassword, "--table-size=" + strconv.Itoa(rows),
				"--rand-type=uniform", "--threads=8", "--time=0", "--events=120",
			}, args...)})
			tb.Check(err)
			return out
		}
		sysbench("prepare")
		for _, mode := range []string{"--db-ps-mode=auto", "--db-ps-mode=disable"} {
			if out := sysbench(mode, "run"); !regexp.MustCompile(`(?s)transactions: +120 .*reconnects: +0 `).MatchString(out) {
				t.Error(out)
			}
		}
		// Each transaction deletes a row and puts it back.
		var left int
		if tb.Check(db.Root.QueryRow("SELECT COUNT(*) FROM app_sysbench.sbtest1").Scan(&left)); left != rows {
			t.Errorf("%d of %d rows are left", left, rows)
		}
	})
}
