package sqltext

import (
	"fmt"
	"strings"
	"testing"
)

func parse(text string, d Dialect) *Statement {
	s := &Statement{}
	s.Parse([]byte(text), d)
	return s
}

// harmless lists, by kind, statements that leave nothing behind on either server.
var harmless = map[Kind][]string{
	Empty: {"", " ; ", "/* a */ -- b"},
	Select: {
		"select 1;", "(SELECT 1) UNION (SELECT 2)", "TABLE t", "VALUES ROW(1)", "SELECT * FROM t FOR UPDATE",
		"SELECT 'GET_LOCK(1,1) @a', `@b` /* f() */ FROM t", "SELECT get_lock, t.into, next FROM t",
		"WITH a (x) AS (SELECT 1), b (y, z) AS (SELECT 1, 2) SELECT * FROM a, b",
		"SELECT MATCH (a) AGAINST ('x'), COUNT(*) OVER (PARTITION BY a), CAST(a AS DATETIME(6)) FROM t USE INDEX (i)",
		"SELECT REPLACE(a, 'b', 'c'), INSERT(a, 1, 1, 'x'), CONCAT (a) FROM t JOIN u USING (id) WHERE a IN (1) OR NOT (b)",
		"SELECT POINT(1, ABS(2))",
		"SELECT * FROM JSON_TABLE('[1]', '$[*]' COLUMNS (a VARCHAR(9) PATH '$')) j",
	},
	Show:        {"SHOW FULL COLUMNS FROM t", "DESCRIBE t", "EXPLAIN DELETE FROM t", "SHOW GRANTS FOR 'a'@'b'", "CHECKSUM TABLE t"},
	Diagnostics: {"SHOW WARNINGS LIMIT 1", "show errors", "SHOW COUNT(*) WARNINGS"},
	Do:          {"DO SLEEP(1)", "SIGNAL SQLSTATE '01000' SET MESSAGE_TEXT = 'a'"},
	Write: {
		"INSERT INTO t (a) VALUES (1), (NOW())", "INSERT LOW_PRIORITY IGNORE d.t(a) VALUE (1)", "REPLACE `t` (a) SELECT 1",
		"INSERT t VALUE (1) AS n (a) ON DUPLICATE KEY UPDATE a = VALUES(a)", "UPDATE t SET a = 1", "DELETE FROM t",
		"WITH a AS (SELECT 1) DELETE FROM t", "WITH a AS (SELECT 1) UPDATE t SET a = 1", "SELECT 1 INTO OUTFILE 'f'",
		"LOAD DATA LOCAL INFILE 'f' REPLACE INTO TABLE t (a, b)", "LOAD DATA INFILE 'f' INTO TABLE t CHARACTER SET utf8 (a)",
		"EXPLAIN ANALYZE SELECT 1",
	},
	DDL: {
		"CREATE TABLE t (a BIGINT(20), b TEXT, KEY k (b(9)), FOREIGN KEY (a) REFERENCES u (id))", "TRUNCATE t", "DROP TABLE t",
		"ALTER TABLE t ADD INDEX i (a)", "CREATE DEFINER=a@b VIEW v AS SELECT f(), CONNECTION_ID()", "CREATE DATABASE d",
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @a = 1", "RENAME TABLE a TO b",
	},
	Account:   {"CREATE USER a@b", "GRANT SELECT (a) ON t TO 'a'@'%'", "SET PASSWORD = 'a'", "DROP ROLE r", "SET DEFAULT ROLE r TO a@b"},
	Admin:     {"ANALYZE TABLE t", "OPTIMIZE TABLE t", "FLUSH TABLES", "CHECK TABLE t"},
	Begin:     {"BEGIN", "begin work", "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT"},
	End:       {"COMMIT", "ROLLBACK WORK AND CHAIN", "COMMIT NO RELEASE"},
	Savepoint: {"SAVEPOINT a", "ROLLBACK TO a", "RELEASE SAVEPOINT a"},
	UseSchema: {"use `a`;"},
	Set:       {"SET NAMES utf8", "/*!40101 SET sql_mode = '' */", "SET GLOBAL a = 1", "SET SESSION TRANSACTION READ ONLY"},
	Kill:      {"KILL 1", "KILL QUERY ?"},
	Session:   {"UNLOCK TABLES", "DEALLOCATE PREPARE s", "DROP PREPARE s", "HANDLER t READ i = (1)"},

	Multi | Select | Write: {"SELECT ';'; DELETE FROM t;"},
}

var pinning = map[Pin][]string{
	PinTemporaryTable: {"CREATE TEMPORARY TABLE t (a INT)", "create /*!32302 temporary */ table t LIKE u", "DO 1; CREATE TEMPORARY TABLE t (a INT)"},
	PinNamedLock:      {"SELECT GET_LOCK('a', 0)", "DO get_lock /**/ (?, 0)", "UPDATE t SET a = 1.5+GET_LOCK(b, 0)", "SELECT 1 /*!, GET_LOCK('a', 0) */"},
	PinTableLock:      {"LOCK TABLES t READ", "FLUSH TABLES WITH READ LOCK", "FLUSH TABLES t FOR EXPORT"},
	PinPrepare:        {"PREPARE s FROM 'SELECT 1'"},
	PinHandler:        {"HANDLER t OPEN"},
	PinBackupLock:     {"LOCK INSTANCE FOR BACKUP"},
	PinUserVariable: {
		"SET @a = 1", "SELECT@a:=1", "SELECT 1 INTO @`a`", "SELECT @a", "SET sql_mode = @a := ''", "SHOW TABLES WHERE @a := 1",
		"LOAD DATA INFILE 'f' INTO TABLE t (@a)", "GET DIAGNOSTICS @n = NUMBER", "CREATE TABLE t AS SELECT @a := 1",
	},
	PinSequence:        {"SELECT NEXT VALUE FOR s", "INSERT INTO t VALUES (PREVIOUS VALUE FOR s)"},
	PinSetting:         {"SET time_zone = '+01:00'; SELECT 1", "SELECT 1; USE d", "DROP DATABASE d"},
	PinNextTransaction: {"SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "SET @@transaction_read_only = 1"},
	PinRole:            {"SET ROLE r", "SET ROLE DEFAULT"},
	PinXA:              {"XA START 'a'"},
	PinProcedure:       {"CALL p", "EXECUTE s", "EXECUTE IMMEDIATE 'DO 1'"},
	PinFunction: {
		"SELECT f()", "SELECT d.concat(1)", "SELECT d . `if` (1)", "SELECT `f`()", "SELECT COUNT (1)", "SELECT status(1)",
		"SELECT HIGH_PRIORITY f(a) AS b", "INSERT INTO t (a) VALUES (f(1))", "SET sql_mode = f()", "KILL f()", "SELECT {fn f()}",
		"CREATE TABLE t (a INT) SELECT f()", "SELECT 2fa()", "SELECT é()", "SELECT _utf8'a' = f()",
	},
	PinUnknown: {
		"SELEKT 1", "BEGIN NOT ATOMIC END", "IF 1 THEN DO 1", "START SLAVE", "BACKUP STAGE START", "COMMIT RELEASE", "BINLOG 'a'",
		"SELECT 'a", "SELECT 1 /* a", "SELECT /*! 1", "SELECT 1\x00", "SET RESOURCE GROUP g", "SET cache.key_buffer_size = 1",
		"SET a", "USE a b", "{call p}", "`select` 1", "SET PASSWORD = 'a', sql_mode = ''",
	},
	PinSetting | PinUnknown: {"SET NAMES gbk; SELECT 1", "SET @@sql_mode = 'ANSI'; SELECT 1"},
}

func TestHarmlessStatementsHaveTheirKindAndDoNotPin(t *testing.T) {
	for kind, texts := range harmless {
		for _, text := range texts {
			for _, d := range []Dialect{maria, mysql84} {
				if s := parse(text, d); s.Kind != kind || s.Pins != 0 {
					t.Errorf("%q on %d: kind %b, want %b; pins %q", text, d.Version, s.Kind, kind, s.Pins)
				}
			}
		}
	}
}

func TestWhatLeavesStatePinsWithItsReason(t *testing.T) {
	for pins, texts := range pinning {
		for _, text := range texts {
			for _, d := range []Dialect{maria, mysql84} {
				if s := parse(text, d); s.Pins != pins || s.Pure || s.Pins.String() == "" {
					t.Errorf("%q on %d: pins %b (%s), want %b", text, d.Version, s.Pins, s.Pins, pins)
				}
			}
		}
	}
}

func TestTheSameTextPinsOnlyWhereTheServerWouldRunIt(t *testing.T) {
	for _, c := range []struct {
		text         string
		pins, shares Dialect
	}{
		{`SELECT '\', @a -- '`, maria.WithMode("NO_BACKSLASH_ESCAPES"), maria},
		{`SELECT 1 "\", @a -- "`, maria.WithMode("ANSI_QUOTES"), maria},
		{"SELECT '\xbf\\', @a -- '", maria.WithCharset("gbk"), maria.WithCharset("latin1")},
		{"SELECT * FROM\xa0v", maria.WithCharset("latin1"), maria},
		{"SELECT 1 /*M!, @a */", maria, mysql84},
		{"SELECT 1 /*!80000, @a */", mysql84, maria},
		{"SELECT UUID_TO_BIN(a)", maria, mysql84},
		{"SELECT UUID_TO_BIN(a)", NewDialect("5.7.44"), mysql84},
		{"SELECT POINT(1)", maria, mysql84},
		{"SELECT NVL(a, b)", mysql84, maria},
		{"SELECT 1", maria.WithMode("ORACLE"), maria},
		{"SET STATEMENT max_statement_time = 1, a = SUBSTRING('a' FROM 1 FOR 1) FOR SELECT 1", mysql84, maria},
	} {
		if pins, shares := parse(c.text, c.pins), parse(c.text, c.shares); pins.Pins == 0 || shares.Pins != 0 {
			t.Errorf("%q: pins %q under %+v and %q under %+v", c.text, pins.Pins, c.pins, shares.Pins, c.shares)
		}
	}
}

// describe spells out all that a Statement says beyond its kind and pins.
func describe(text string, s *Statement) string {
	in := func(t Token) string { return text[t.Start:t.End] }
	var parts []string
	for _, h := range s.Holds {
		sign := map[bool]string{false: "+", true: "-"}[h.Release]
		parts = append(parts, fmt.Sprintf("%s%s %s", sign, h.Pin, strings.TrimSpace(in(h.Schema)+" "+in(h.Name))+map[bool]string{true: "*"}[h.All]))
	}
	for _, a := range s.Assignments {
		scope := []string{"session", "global", "next", "user"}[a.Scope]
		parts = append(parts, fmt.Sprintf("%s %s%s%s", scope, in(a.Name), map[bool]string{false: "~", true: "="}[a.Constant], in(a.Value)))
	}
	for _, r := range s.Refs {
		parts = append(parts, fmt.Sprintf("<%s>", text[r.Start:r.End]))
	}
	for i, name := range []string{"id", "found", "count", "warnings", "connection", "history"} {
		if s.Uses&(1<<i) != 0 {
			parts = append(parts, name)
		}
	}
	for _, flag := range []struct {
		set  bool
		name string
	}{
		{s.Target.Kind != None, "target " + in(s.Target)}, {s.KillsQuery, "query"}, {s.CalcFoundRows, "calc"}, {s.SkipsRows, "skips"},
		{s.ReadsSchema, "schema"}, {s.SetsGlobal, "global"}, {s.SetsInsertID, "sets id"}, {s.Sole, "sole"},
		{s.Pure && !s.Repeatable, "pure"}, {s.Repeatable, "repeatable"},
	} {
		if flag.set {
			parts = append(parts, flag.name)
		}
	}
	return strings.Join(parts, ", ")
}

const everyUse = "id, found, count, warnings, connection, history"

var details = map[string]string{
	"SELECT a FROM t WHERE b = LOWER('c') LIMIT 5":                    "repeatable",
	"SELECT SQL_CALC_FOUND_ROWS a FROM t":                             "calc, skips, repeatable",
	"SELECT a FROM t LIMIT 5, 5":                                      "skips, repeatable",
	"SELECT a FROM t LIMIT 5 OFFSET 5":                                "skips, repeatable",
	"SELECT @@SESSION.sql_mode":                                       "sole, repeatable",
	"SELECT DATABASE(), UNIX_TIMESTAMP(a) FROM t":                     "schema, repeatable",
	"SELECT 1, UNIX_TIMESTAMP()":                                      "pure",
	"SELECT SLEEP(0.1)":                                               "sole, pure",
	"SELECT a FROM t ORDER BY RAND()":                                 "pure",
	"SELECT a FROM t WHERE b < CURRENT_DATE":                          "pure",
	"SELECT 1, @@read_only":                                           "pure",
	"SELECT * FROM `information_schema`.tables":                       "pure",
	"SELECT a FROM t FOR UPDATE":                                      "",
	"SELECT a FROM t LOCK IN SHARE MODE":                              "",
	"SELECT 1, UUID_SHORT()":                                          "",
	"SELECT 1; SELECT 2":                                              "",
	"SET STATEMENT sql_mode = '' FOR SELECT 1":                        "",
	"SET STATEMENT a = 1 FOR SELECT FOUND_ROWS()":                     "<FOUND_ROWS()>, found",
	"select found_rows( ) AS n;":                                      "<found_rows( )>, found, sole",
	"SELECT ROW_COUNT() + CONNECTION_ID()":                            "<ROW_COUNT()>, <CONNECTION_ID()>, count, connection",
	"SELECT LAST_INSERT_ID() FROM t":                                  "<LAST_INSERT_ID()>, id",
	"DO @@local . `IDENTITY`, @@error_count":                          "<@@local . `IDENTITY`>, <@@error_count>, id, warnings",
	"UPDATE t SET a = LAST_INSERT_ID(a + 1)":                          "sets id",
	"SELECT * FROM information_schema.PROCESSLIST":                    "connection",
	"SHOW SESSION VARIABLES":                                          "id, warnings, connection",
	"SHOW VARIABLES LIKE 'last%'":                                     "id, history",
	"SHOW VARIABLES LIKE 'max_allowed_packet'":                        "",
	"SHOW STATUS LIKE 'Ssl%'":                                         "history",
	"SHOW GLOBAL STATUS":                                              "",
	"SHOW WARNINGS":                                                   "warnings",
	"CALL p()":                                                        everyUse,
	"SELECT 1, `last_insert_id`()":                                    "<`last_insert_id`()>, " + everyUse,
	"USE `a b`;":                                                      "target `a b`",
	"KILL HARD CONNECTION 12":                                         "target 12",
	"KILL QUERY 12":                                                   "target 12, query",
	"KILL QUERY ID 12":                                                "query",
	"KILL 12 + 1":                                                     "",
	"KILL CONNECTION_ID()":                                            "<CONNECTION_ID()>, connection",
	"CREATE TEMPORARY TABLE IF NOT EXISTS d.`t` LIKE u":               "+temporary table d `t`",
	"DROP TEMPORARY TABLE IF EXISTS a, d.b":                           "-temporary table a, -temporary table d b",
	"SELECT GET_LOCK('a', -1) AS got":                                 "+named lock 'a', sole",
	"SELECT GET_LOCK('a' 'b', 0), RELEASE_LOCK(c)":                    "+named lock ",
	"DO RELEASE_LOCK(?)":                                              "-named lock ?, sole",
	"SELECT IF(0, RELEASE_ALL_LOCKS(), 0)":                            "-named lock *",
	"DROP SEQUENCE IF EXISTS t":                                       "",
	"UNLOCK TABLES":                                                   "-table lock *",
	"LOCK TABLES t READ; UNLOCK TABLES":                               "+table lock ",
	"HANDLER d.t OPEN AS h":                                           "+handler h",
	"HANDLER h CLOSE":                                                 "-handler h",
	"DEALLOCATE PREPARE s":                                            "-sql prepare s",
	"SET NAMES 'utf8mb4' COLLATE 'utf8mb4_bin', a := -1":              "session NAMES='utf8mb4' COLLATE 'utf8mb4_bin', session a=-1",
	"SET CHARACTER SET utf8":                                          "session CHARACTER=utf8",
	"SET NAMES DEFAULT":                                               "session NAMES~DEFAULT",
	"SET a = ON, b = ?, c = 1+1, d = CURRENT_USER":                    "session a=ON, session b~?, session c~1+1, session d~CURRENT_USER",
	"SET a = CONCAT(@@a, ','), @b = 1":                                "session a~CONCAT(@@a, ','), user @b=1",
	"SET GLOBAL a = 1, b = 2, @@c = 3, LOCAL d = 4":                   "global a=1, global b=2, session c=3, session d=4, global",
	"SET @@global.a = 1, b = 2":                                       "global a=1, session b=2, global",
	"SET @@tx_isolation = 'a', tx_isolation = 'b'":                    "next tx_isolation='a', session tx_isolation='b'",
	"SET SESSION TRANSACTION READ ONLY, ISOLATION LEVEL SERIALIZABLE": "session TRANSACTION=READ ONLY, ISOLATION LEVEL SERIALIZABLE",
}

func TestAStatementSaysWhatItUsesTakesAndSets(t *testing.T) {
	var reused Statement
	for text, want := range details {
		reused.Parse([]byte(text), maria)
		if got := describe(text, &reused); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestABodyPinsOnlyIfItCanLeaveState(t *testing.T) {
	for text, want := range map[string]Pin{
		"SET NEW.a = UPPER(NEW.a), new.b = NOW()":                                            0,
		"BEGIN INSERT INTO log (a) VALUES (OLD.a); UPDATE n SET c = c + 1; END":              0,
		"BEGIN DECLARE a, b DECIMAL(9,2); DECLARE c TEXT CHARACTER SET utf8; SET b = 1; END": 0,
		"IF (NEW.a < 0) THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no'; END IF":        0,
		"select `d`.`t`.`a` AS `a`,count(0) AS `n` from (`d`.`t` join `d`.`u` on((1 = 1)))":  0,
		"SET @n = @n + 1": PinUserVariable,
		"BEGIN UPDATE t SET a = 1; SET time_zone = '+01:00'; END":              PinSetting,
		"BEGIN DECLARE time_zone INT; SET @@time_zone = '+01:00'; END":         PinSetting,
		"IF REPLACE(NEW.a, 'a', '') THEN SET NEW.a = 1, sql_mode = ''; END IF": PinSetting,
		"BEGIN DECLARE a INT DEFAULT GET_LOCK('a', 0); END":                    PinNamedLock,
		"CREATE TEMPORARY TABLE t (a INT)":                                     PinTemporaryTable,
		"CALL p":                                                               PinProcedure,
		"select `d`.`f`() AS `a`":                                              PinFunction,
		"SET NEW.a = NEXTVAL(s)":                                               PinSequence,
	} {
		var s Statement
		if s.ParseBody([]byte(text), maria); s.Pins != want {
			t.Errorf("%q: pins %b (%s), want %b", text, s.Pins, s.Pins, want)
		}
	}
	for text, want := range map[string]string{
		"select a from t": "repeatable", "select now()": "pure", "INSERT INTO log VALUES (LAST_INSERT_ID())": "id",
	} {
		var s Statement
		if s.ParseBody([]byte(text), maria); describe(text, &s) != want {
			t.Errorf("%q: got %q, want %q", text, describe(text, &s), want)
		}
	}
}
