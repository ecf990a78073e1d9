package mysql

import (
	"testing"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

func TestDescriptionsHoldNoLiteralsInAnyDialect(t *testing.T) {
	plain := sqltext.NewDialect("8.4.0")
	for _, c := range []struct {
		command    byte
		dialect    sqltext.Dialect
		text, want string
	}{
		{proto.COM_QUERY, plain, `SET PASSWORD = 'it\'s secret' /* secret */`, "SET PASSWORD = ?"},
		{proto.COM_QUERY, plain.WithMode("NO_BACKSLASH_ESCAPES"), `DO 'a\', 'secret'`, "DO ?, ?"},
		{proto.COM_QUERY, plain.WithCharset("sjis"), "DO '\x95\\', 'secret'", "DO ?, ?"},
		{proto.COM_STMT_PREPARE, plain, "DO 42, 'cut sec", "prepare DO ?, ?"},
		{proto.COM_CHANGE_USER, plain, "secret", "change user"},
		{0xe3, plain, "secret", "command"},
	} {
		if got := (&hook{}).Describe(append([]byte{tagged(c.command, c.dialect)}, c.text...)); got != c.want {
			t.Errorf("%q is described as %q; want %q", c.text, got, c.want)
		}
	}
}
