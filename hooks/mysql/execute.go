package mysql

import (
	"fmt"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
)

// serverFunctions are what the server's errors call the commands that have an answer.
var serverFunctions = map[byte]string{
	proto.COM_STMT_EXECUTE: "mysqld_stmt_execute",
	proto.COM_STMT_FETCH:   "mysqld_stmt_fetch",
	proto.COM_STMT_RESET:   "mysqld_stmt_reset",
}

// statementCommand answers a command that names a prepared statement.
func (c *client) statementCommand() error {
	k := &c.call
	id, args, err := wire.ParseStatementID(k.args)
	h := c.handles[id]
	if h == nil || err != nil {
		function, answered := serverFunctions[k.command]
		if !answered {
			return nil
		}
		if d := c.realm.dialect; !d.MariaDB && d.Version >= 80000 {
			function = "mysql_stmt_precheck"
		}
		return &wire.Error{
			Code: proto.ER_UNKNOWN_STMT_HANDLER, State: "HY000",
			Message: fmt.Sprintf("Unknown prepared statement handler (%d) given to %s", id, function),
		}
	}
	k.handle, k.statement, k.args, k.reading, k.info = h, h.statement, args, h.reading, &plainCommand
	switch k.command {
	case proto.COM_STMT_CLOSE:
		delete(c.handles, id)
		return c.closeStatement()
	case proto.COM_STMT_SEND_LONG_DATA:
		return c.sendLongData()
	case proto.COM_STMT_EXECUTE:
		c.co.Begin(h.call)
		c.outcome = multiplex.Local
		return c.executeStatement()
	}
	c.begin([]byte{k.command})
	switch {
	case h.cursor || h.longData:
		return c.forward()
	case k.command == proto.COM_STMT_FETCH:
		return &wire.Error{Code: proto.ER_STMT_HAS_NO_OPEN_CURSOR, State: "HY000", Message: fmt.Sprintf("The statement (%d) has no open cursor.", id)}
	}
	c.answerOK()
	return nil
}

func (c *client) executeStatement() error {
	k, h := &c.call, c.call.handle
	var err error
	if k.execute, err = wire.ParseExecute(k.args, h.params); err != nil {
		return errMalformed
	}
	if k.execute.Types != nil {
		h.types = append(h.types[:0], k.execute.Types...)
	}
	if k.execute.Types = h.types; h.params > 0 && h.types == nil {
		return &wire.Error{Code: proto.ER_WRONG_ARGUMENTS, State: "HY000", Message: "Incorrect arguments to mysqld_stmt_execute"}
	}
	k.text, k.info, k.directive = h.text, &h.info, h.directive
	if k.execute.Cursor != 0 {
		h.makePrivate()
	}
	return c.run()
}

// makePrivate gives the handle a statement of its own, before it leaves a cursor or long data in it.
func (h *handle) makePrivate() {
	if !h.private {
		h.statement = newStatement(h.text, h.reading, true)
	}
}

// writeStatementCommand buffers the call under the connection's id for the statement.
func (c *client) writeStatementCommand() {
	k, u := &c.call, c.up
	entry := u.statements.entries[k.statement]
	u.seq = 0
	b, rest := wire.AppendStatementCommand(u.start(), k.command, entry.id), k.args
	if k.command == proto.COM_STMT_EXECUTE {
		// The types are always sent, since the statement's last user may have been another.
		b, rest = k.execute.AppendHead(b), k.execute.Values
		entry.types, entry.by = append(entry.types[:0], k.execute.Types...), k.handle
	}
	u.putWith(b, rest)
}

// afterStatementCommand follows the handle's cursor, and holds the reply's columns against the statement's description.
func (c *client) afterStatementCommand() {
	k, h, r := &c.call, c.call.handle, &c.call.result
	open := r.failure == nil && r.status&proto.SERVER_STATUS_CURSOR_EXISTS != 0 && r.status&proto.SERVER_STATUS_LAST_ROW_SEND == 0
	c.setBusy(h, open, h.longData && k.command == proto.COM_STMT_FETCH)
	if k.statement != h.statement {
		c.up.statements.drop(k.statement)
	}
	if k.command != proto.COM_STMT_EXECUTE || k.statement.private {
		return
	}
	switch {
	case r.failure != nil:
		h.confirmed.set(0)
	case r.columns == h.description.Load().columns:
		h.confirm(k.began)
	case h.executed.Swap(r.columns) != r.columns: // for some statements they always differ, and prove nothing
		h.confirmed.set(0)
	}
}

func (c *client) setBusy(h *handle, cursor, longData bool) {
	if h.cursor || h.longData {
		c.pins.busyHandles--
	}
	if h.cursor, h.longData = cursor, longData; cursor || longData {
		c.pins.busyHandles++
	}
}

// closeStatement has no answer. A shared statement stays prepared for others.
func (c *client) closeStatement() error {
	h, u := c.call.handle, c.up
	if u == nil || !h.private {
		return nil
	}
	c.setBusy(h, false, false)
	u.statements.drop(h.statement)
	u.statements.closeUnused(u)
	if err := u.Flush(); err != nil {
		u.lose()
		return upstreamFailure(err)
	}
	return c.finish()
}

// sendLongData passes on a piece of a parameter. It has no answer, so a failure can only end the client.
func (c *client) sendLongData() error {
	k, h := &c.call, c.call.handle
	h.makePrivate()
	k.held = c.up != nil
	for tries := c.hook.table.ConnectionLimit(); ; tries-- {
		if !k.held {
			if err := c.borrow(); err != nil {
				return upstreamFailure(err)
			}
		}
		_, err := c.fitConnection()
		if err == nil {
			err = c.up.drain()
		}
		if err == nil {
			break
		}
		if k.held || !c.up.broken || tries == 0 {
			return upstreamFailure(err)
		}
		c.release()
	}
	c.write(nil)
	if err := c.up.Flush(); err != nil {
		c.up.lose()
		return upstreamFailure(err)
	}
	c.setBusy(h, h.cursor, true)
	c.letGo()
	return nil
}
