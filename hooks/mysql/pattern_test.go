package mysql

import (
	"bytes"
	"slices"
	"testing"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// idleClient is logged in, and knows a statement with four parameters.
func idleClient() (*client, *statement) {
	c := &client{hook: &hook{}}
	c.server, c.status = &server{}, proto.SERVER_STATUS_AUTOCOMMIT
	c.state.variables = &variables{dialect: sqltext.NewDialect("8.4.0")}
	s := newStatement([]byte("SELECT a FROM t WHERE b IN (?, ?, ?, ?)"), c.state, false)
	s.description.Store(&description{head: wire.Prepared{Params: 4}})
	c.hook.statements.put(s.key(), s, 0)
	return c, s
}

func TestAnExecuteIsPutTogetherAsItWasTakenApart(t *testing.T) {
	c, s := idleClient()
	sent := wire.Execute{Nulls: []byte{4}, Types: []byte("\x01\x00\xfd\x00\xfd\x00\xfc\x00"), Values: []byte("\x07\x02hi\x03a\x00b")}
	c.call = call{command: proto.COM_STMT_EXECUTE, text: s.text, reading: c.state, handle: &handle{statement: s}, execute: sent}
	taken := c.takeApart()
	k, ok := c.putTogether(taken.Text, 0)
	if !ok || !bytes.Equal(k.identity(), c.call.identity()) {
		t.Fatalf("%q became %+v", taken.Text, k.execute)
	}
	for value, fits := range map[string]bool{"99": true, "999": false, "1,2": false} {
		arg := taken.Args[0]
		if _, ok := c.putTogether(slices.Concat(taken.Text[:arg.Start], []byte(value), taken.Text[arg.End:]), 0); ok != fits {
			t.Errorf("%s as a TINYINT: %v", value, ok)
		}
	}
}

func TestOnlyRepeatableReadsGoEarly(t *testing.T) {
	c, _ := idleClient()
	for sql, want := range map[string]bool{
		"SELECT a FROM t WHERE b = 'x'":       true,
		"SELECT SQL_CALC_FOUND_ROWS a FROM t": true,
		"SELECT a FROM t FOR UPDATE":          false,
		"SELECT NOW()":                        false,
		"SELECT f(1)":                         false,
		"SELECT 1; DELETE FROM t":             false,
		"SELECT 1\x00; DELETE FROM t":         false,
		"DELETE FROM t":                       false,
	} {
		if _, ok := c.putTogether(append([]byte{proto.COM_QUERY}, sql...), 0); ok != want {
			t.Errorf("%s: %v", sql, ok)
		}
	}
}

func FuzzPutTogether(f *testing.F) {
	c, s := idleClient()
	f.Add(slices.Concat([]byte{proto.COM_STMT_EXECUTE}, s.text, []byte("\x000100=7\x00fd00=hi\x00fd00!\x00fc00#6100")))
	f.Fuzz(func(t *testing.T, text []byte) {
		if k, ok := c.putTogether(text, 0); ok && (!k.info.Pure || len(k.execute.Types)%2 != 0) {
			t.Errorf("%q would be sent", text)
		}
	})
}
