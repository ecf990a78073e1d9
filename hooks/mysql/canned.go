package mysql

import (
	"bytes"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// canned is the upstream's answer to a query for one value that the proxy knows as well as it does.
type canned struct {
	definition, row []byte
	status          uint16
	diagnostics
	at instant
}

// asksOwnValue reports whether the call is a plain SELECT of FOUND_ROWS(), or of
// a variable that only the session's own SET changes. WordPress sends both on every page.
func (k *call) asksOwnValue() bool {
	info := k.info
	if !info.Sole || info.Kind != sqltext.Select || info.Pins != 0 || k.command != proto.COM_QUERY {
		return false
	}
	variable := !bytes.ContainsRune(k.text, '(') && !mentions(k.text, "global")
	return info.Uses == foundRows && len(info.Refs) == 1 || info.Repeatable && variable
}

// ownValue answers such a call in the form that the upstream has lately used for it, if the value is known.
func (c *client) ownValue() error {
	k, l := &c.call, &c.left
	key := statementKey{variables: c.state.variables, text: transient(k.text)}
	known, found := c.hook.canned.get(key)
	if !found || known.at < c.hook.oldestProof() {
		k.sample, k.unseen, k.settles = &sample{}, true, true
		return c.learnOwnValue(key)
	}
	row := known.row
	if k.info.Uses == foundRows {
		if (l.unread|l.lost)&foundRows != 0 {
			return c.forward()
		}
		row = wire.AppendString(nil, strconv.FormatUint(l.foundRows, 10))
	}
	end := wire.OK{Status: known.status, Warnings: uint16(known.warningCount)}
	c.put(append(c.start(), 1))
	c.put(append(c.start(), known.definition...))
	c.put(end.AppendEOF(c.start()))
	c.put(append(c.start(), row...))
	c.put(end.AppendEOF(c.start()))
	c.serveRead(nil, &aftermath{
		counters: counters{foundRows: 1, diagnostics: known.diagnostics},
		clears:   known.warningCount > 0 || !c.realm.dialect.MariaDB,
	})
	return nil
}

func (c *client) learnOwnValue(key statementKey) error {
	k := &c.call
	key.text = string(k.text)
	err := c.forward()
	if r := &k.result; err == nil && r.failure == nil && r.rows == 1 && c.up == nil && (c.left.unread|c.left.lost)&warnings == 0 {
		known := &canned{definition: k.sample.definition, row: k.sample.row, status: r.status, at: k.began}
		if r.warned {
			known.diagnostics = c.left.diagnostics
		}
		c.hook.canned.put(key, known, len(key.text)+len(known.definition)+len(known.row)+1<<10)
	}
	return err
}
