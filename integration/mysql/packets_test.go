package mysql_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func command(code byte, body string) string { return string([]byte{code}) + body }
func query(sql string) string               { return command(mysql.COM_QUERY, sql) }

// pipelines are sent in one write, as PHP never would, and their replies are compared byte for byte.
var pipelines = map[string][]string{
	"calls behind a failed USE or SET run in the old state": {
		query("USE app_missing"), query("SELECT DATABASE()"), command(mysql.COM_INIT_DB, "app_missing"), query("SELECT * FROM t"),
		query("SET time_zone = 'Nowhere'"), query("SELECT @@time_zone"),
	},
	"calls behind a USE or SET run in the new state": {
		command(mysql.COM_INIT_DB, "app"), query("SET NAMES latin1"), query("SELECT DATABASE(), 'ü'"),
		query("use app_packets"), query("SET time_zone = '+01:00', autocommit = 0"), query("SELECT FROM_UNIXTIME(0)"),
	},
	"status flags follow transactions, modes and indexes": {
		query("SELECT * FROM t"), command(mysql.COM_PING, ""), query("START TRANSACTION READ ONLY"), command(mysql.COM_PING, ""),
		query("SELECT * FROM t WHERE id = 1"), query("COMMIT"), query("SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'"),
		command(mysql.COM_PING, ""), query("SET NAMES utf8mb4"), query("UPDATE t SET n = n"), query("SET @v = 1"),
	},
	"a reset drops what it drops directly": {
		query("SET NAMES latin1, time_zone = '+01:00', @v = 1"), query("USE app"), query("DO LAST_INSERT_ID(7)"),
		command(mysql.COM_RESET_CONNECTION, ""), query("SELECT @v, @@time_zone, @@character_set_client, DATABASE(), LAST_INSERT_ID()"),
		query("SET time_zone = '+02:00'"), command(mysql.COM_RESET_CONNECTION, ""), query("SELECT @@time_zone, @@collation_connection"),
	},
	"the multi-statement option can be switched": {
		query("SELECT 1; SELECT 2"), command(mysql.COM_SET_OPTION, "\x00\x00"), query("SELECT 1; DO 2; SELECT 3"),
		command(mysql.COM_SET_OPTION, "\x01\x00"), query("SELECT 1; SELECT 2"), command(mysql.COM_SET_OPTION, "\x07\x00"),
	},
	"fields can be listed": {command(mysql.COM_FIELD_LIST, "t\x00"), command(mysql.COM_FIELD_LIST, "missing\x00")},
	"unknown commands and statements are refused": {
		command(mysql.COM_SLEEP, ""), command(mysql.COM_TIME, ""), command(0x7f, "x"), query(""), command(mysql.COM_STMT_PREPARE, ""),
		command(mysql.COM_STMT_EXECUTE, "\x63\x63\x63\x00\x00\x01\x00\x00\x00"), command(mysql.COM_STMT_RESET, "\x63\x63\x63\x00"),
		command(mysql.COM_STMT_FETCH, "\x63\x63\x63\x00\x01\x00\x00\x00"), command(mysql.COM_STMT_CLOSE, "\x63\x63\x63\x00"),
		command(mysql.COM_STMT_SEND_LONG_DATA, "\x63\x63\x63\x00\x00\x00data"), query("SELECT 1"),
	},
}

func TestPipelinedCommandsGetTheServersOwnBytes(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_packets")
		tb.Check(db.Exec("CREATE TABLE app_packets.t (id INT PRIMARY KEY, n INT DEFAULT 7); INSERT INTO app_packets.t VALUES (1, 1), (2, NULL)"))
		for name, commands := range pipelines {
			t.Run(name, func(t *testing.T) {
				want := pipeline(t, db.Addr, commands)
				expectSame(t, "first", want, pipeline(t, proxy.tcp, commands))
				expectSame(t, "again", want, pipeline(t, proxy.tcp, commands))
			})
		}
	})
}

// pipeline returns the packets that answer the commands.
func pipeline(t *testing.T, address string, commands []string) (packets []string) {
	t.Helper()
	conn, err := client.Connect(address, testbed.MySQLUser, testbed.MySQLPassword, "app_packets", func(c *client.Conn) error {
		// The proxy offers neither.
		c.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
		c.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
		if err := c.SetCapability(mysql.CLIENT_MULTI_RESULTS); err != nil {
			return err
		}
		return c.SetCollation("utf8mb4_general_ci")
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	var out strings.Builder
	for _, c := range slices.Concat(commands, []string{command(mysql.COM_QUIT, "")}) {
		out.Write([]byte{byte(len(c)), byte(len(c) >> 8), 0, 0})
		out.WriteString(c)
	}
	_ = conn.SetDeadline(time.Now().Add(testbed.Patience))
	if _, err := io.WriteString(conn.Conn.Conn, out.String()); err != nil {
		t.Fatal(err)
	}
	in, err := io.ReadAll(conn.Conn.Conn)
	if err != nil || len(in) == 0 {
		t.Fatalf("%d bytes: %v", len(in), err)
	}
	for len(in) > 0 {
		end := 4 + int(mysql.FixedLengthInt(in[:3]))
		packets, in = append(packets, fmt.Sprintf("%q", in[3:end])), in[end:]
	}
	return packets
}
