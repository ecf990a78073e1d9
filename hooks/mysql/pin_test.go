package mysql

import (
	"strings"
	"testing"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

func TestAPinHasItsReasonAndEndsWithItsCause(t *testing.T) {
	// Before a statement, * says that the server's tracking reports a change, ! that it fails, and > that a transaction is open after it.
	for script, want := range map[string]string{
		"INSERT INTO t VALUES (1)":          "",
		">BEGIN":                            pinTransaction,
		">BEGIN | COMMIT":                   "",
		"*SELECT a FROM t":                  pinTracked,
		"SELECT @a := 1 | DO 1":             "user variable",
		"!CALL p()":                         "procedure",
		"LOCK TABLES t READ":                "table lock",
		"!LOCK TABLES t READ":               "",
		"LOCK TABLES t READ | COMMIT":       "table lock",
		"LOCK TABLE t READ | UNLOCK TABLES": "",
		"SELECT GET_LOCK('a', 0) | SELECT RELEASE_ALL_LOCKS()":                                "",
		"SELECT GET_LOCK('a', 0) | SELECT RELEASE_ALL_LOCKS() FROM t":                         "named lock",
		"*CREATE TEMPORARY TABLE a (x INT) | *DROP TABLE a":                                   "",
		"*CREATE TEMPORARY TABLE a (x INT) | DROP TABLE other.a":                              "temporary table",
		"*CREATE TEMPORARY TABLE a (x INT) | ALTER TABLE a RENAME b | DROP TABLE IF EXISTS a": "temporary table",
		"SET TRANSACTION READ ONLY | DO 1":                                                    "next transaction",
		"SET TRANSACTION READ ONLY | >BEGIN | COMMIT":                                         "",
	} {
		c, _ := idleClient()
		c.up = &upstream{}
		c.up.realm.Store(&realm{findings: &findings{}})
		for step := range strings.SplitSeq(script, " | ") {
			k := &c.call
			*k = call{command: proto.COM_QUERY, text: []byte(strings.TrimLeft(step, "*!>")), info: &sqltext.Statement{}, reading: c.state}
			k.info.Parse(k.text, k.dialect())
			k.pins = k.info.Pins
			if step[0] == '!' {
				k.result.failure = &wire.Error{Code: proto.ER_UNKNOWN_ERROR}
			} else {
				flags := map[byte]uint16{'*': wire.StatusStateChanged, '>': proto.SERVER_STATUS_IN_TRANS}
				c.observe(&wire.OK{Status: proto.SERVER_STATUS_AUTOCOMMIT | flags[step[0]]}, false)
			}
			c.notePins()
		}
		if got := c.pinReason(); got != want {
			t.Errorf("%s: pinned for %q; want %q", script, got, want)
		}
	}
}
