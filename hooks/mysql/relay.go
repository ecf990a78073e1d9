package mysql

import (
	"hash/crc32"
	"math"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

const (
	// streamFrom is the size from which a row is passed on before it has arrived in full.
	streamFrom = 64 << 10
	// transactionStatus are the status bits of an open transaction. The second says that it is read-only.
	transactionStatus = proto.SERVER_STATUS_IN_TRANS | 0x2000
)

// result is what the relay has seen of a reply.
type result struct {
	failure   *wire.Error
	status    uint16
	affected  uint64
	rows      uint64 // of the last result set
	hasRows   bool   // the last result was a result set
	columns   uint32 // a checksum of the definitions of all result sets
	generated bool   // some result had an insert id
	warned    bool
	warnings  uint16 // of the last result
	changed   bool   // the server's tracking has reported a change to the session
	committed bool   // a transaction has ended
	temporary bool   // the statement made or dropped only temporary tables
}

// relay passes the reply on to the client. The upstream speaks with session
// tracking and without EOF packets, and the client is spoken to in the classic way.
func (c *client) relay() error {
	k, u := &c.call, c.up
	var err error
	switch k.command {
	case proto.COM_STMT_PREPARE:
		err = c.relayPrepared()
	case proto.COM_STMT_FETCH, proto.COM_FIELD_LIST:
		err = c.relayRows()
	case proto.COM_STATISTICS:
		_, err = u.stream(&c.link)
	default:
		for err = c.relayResult(); err == nil && k.result.status&proto.SERVER_MORE_RESULTS_EXISTS != 0; {
			err = c.relayResult()
		}
	}
	if failure := refusalIn(err); failure != nil {
		if s := u.interrupts.stopping.Load(); s != nil && !s.byClient && failure.Code == proto.ER_QUERY_INTERRUPTED {
			failure = explain(s.cause)
		}
		if len(k.renames) > 0 {
			failure = c.failureAsWritten(failure)
		}
		k.result.failure = failure
		c.put(failure.Append(c.start()))
		return nil
	}
	return err
}

// relayResult passes on one result of a reply. An ERR packet comes back as the error.
func (c *client) relayResult() error {
	u := c.up
	if _, err := u.await(wire.HeaderSize, &c.link); err != nil {
		return err
	}
	p, err := u.packet()
	if err != nil {
		return err
	}
	switch p[0] {
	case proto.OK_HEADER:
		ok, err := wire.ParseOK(p)
		if err == nil {
			c.observe(&ok, false)
			c.put(ok.Append(c.start()))
		}
		return err
	case proto.EOF_HEADER: // how COM_SET_OPTION and COM_DEBUG succeed
		return c.relayEnd(p)
	case proto.LocalInFile_HEADER:
		return c.relayFile(p)
	}
	columns, err := wire.ParseColumnCount(p)
	if err != nil {
		return err
	}
	c.put(append(c.start(), p...))
	if err = c.relayColumns(columns); err != nil {
		return err
	}
	separator, err := c.separator()
	switch {
	case err != nil:
		return err
	case separator.Status&proto.SERVER_STATUS_CURSOR_EXISTS != 0: // the rows wait to be fetched
		c.observe(&separator, true)
		c.put(separator.AppendEOF(c.start()))
		return nil
	}
	c.put(separator.AppendEOF(c.start()))
	if c.call.info.Kind == sqltext.Diagnostics && columns == conditionColumns && c.left.live&sqltext.UsesWarnings == 0 {
		return c.relayConditions()
	}
	if c.call.listsIDs() {
		return c.relayIDs(columns)
	}
	return c.relayRows()
}

func (c *client) relayColumns(columns int) error {
	k := &c.call
	for range columns {
		p, err := c.up.packet()
		if err != nil {
			return err
		}
		if k.handle != nil {
			k.result.columns = crc32.Update(k.result.columns, crc32.IEEETable, p)
		}
		if len(k.renames) > 0 {
			column, err := wire.ParseColumn(p)
			if err != nil {
				return err
			}
			column.Name, column.OriginalName = k.asWritten(column.Name), k.asWritten(column.OriginalName)
			p = column.Append(nil)
		}
		k.sample.addColumn(p)
		c.put(append(c.start(), p...))
	}
	return nil
}

// separator returns the EOF that the client expects between the columns and the
// rows. If the upstream sends none, it gets the status of the last packet, where that has arrived.
func (c *client) separator() (wire.OK, error) {
	u := c.up
	b, err := u.await(wire.HeaderSize+1, &c.link)
	if err != nil {
		return wire.OK{}, err
	}
	run := wire.Renumber(b, math.MaxInt, u.seq)
	if u.separators() > 0 || run.Ended && run.Size == 0 {
		length, _ := wire.Header(b)
		if b, err = u.need(wire.HeaderSize + length); err != nil {
			return wire.OK{}, err
		}
		run = wire.Run{Ended: true}
	}
	p, _, whole := wire.Cut(b[run.Size:])
	if !run.Ended || !whole || wire.IsError(p) {
		guess := wire.OK{Status: c.status & (sessionStatus | transactionStatus)}
		if c.call.info.Kind == sqltext.Call {
			guess.Status |= proto.SERVER_MORE_RESULTS_EXISTS
		}
		return guess, nil
	}
	end, err := wire.ParseEOF(p)
	if err == nil && run.Size == 0 && (u.separators() > 0 || end.Status&proto.SERVER_STATUS_CURSOR_EXISTS != 0) {
		_, err = u.packet()
	}
	return end, err
}

// relayRows passes on packets up to an EOF or ERR, as many in one write as have arrived.
func (c *client) relayRows() error {
	u, r := c.up, &c.call.result
	r.rows = 0
	for want := wire.HeaderSize + 1; ; {
		b, err := u.await(want, &c.link)
		if err != nil {
			return err
		}
		run := wire.Renumber(b, math.MaxInt, c.seq)
		if _, err = c.Write(b[:run.Size]); err != nil {
			return err
		}
		c.call.sample.addRows(b[:run.Size])
		u.Discard(run.Size)
		c.seq, u.seq, r.rows = c.seq+byte(run.Packets), u.seq+byte(run.Packets), r.rows+uint64(run.Packets)
		if run.Ended {
			p, err := u.packet()
			if err != nil {
				return err
			}
			return c.relayEnd(p)
		}
		if want, b = wire.HeaderSize+1, b[run.Size:]; len(b) < want {
			continue
		}
		switch length, _ := wire.Header(b); {
		case length == 0:
			return wire.ErrMalformed
		case length < streamFrom:
			want = wire.HeaderSize + length
		default:
			size, err := u.stream(&c.link)
			if err != nil {
				return err
			}
			c.call.sample.skipRow(size)
			r.rows++
		}
	}
}

// relayEnd passes on the packet that ends a result set.
func (c *client) relayEnd(p []byte) error {
	end, err := wire.ParseEOF(p)
	if err != nil {
		return err
	}
	c.observe(&end, true)
	// A stopped SLEEP or GET_LOCK returns a value, which must not pass for the real answer.
	s := c.up.interrupts.stopping.Load()
	if s != nil && !s.byClient && c.call.info.Kind == sqltext.Select && end.Status&proto.SERVER_MORE_RESULTS_EXISTS == 0 {
		return explain(s.cause)
	}
	c.put(end.AppendEOF(c.start()))
	return nil
}

// observe takes in the last packet of a result.
func (c *client) observe(ok *wire.OK, hasRows bool) {
	r := &c.call.result
	if c.repeatsWarnings() {
		ok.Warnings = c.left.announced
	} else {
		r.warned, r.warnings = r.warned || ok.Warnings > 0, ok.Warnings
	}
	r.committed = r.committed || c.status&^ok.Status&proto.SERVER_STATUS_IN_TRANS != 0
	r.status, r.affected, r.hasRows = ok.Status, ok.Affected, hasRows
	r.generated = r.generated || ok.InsertID != 0
	r.changed = r.changed || ok.Status&wire.StatusStateChanged != 0
	c.status = ok.Status &^ wire.StatusStateChanged
}

// repeatsWarnings reports whether the call is answered with the warning count of the
// connection's last statement, whoever sent that. MySQL does so for commands without SQL.
func (c *client) repeatsWarnings() bool {
	k := &c.call
	return k.text == nil && k.command != proto.COM_STMT_FETCH && k.command != proto.COM_RESET_CONNECTION && !c.realm.dialect.MariaDB
}

// relayFile passes on the server's request of LOAD DATA LOCAL, and the client's file, up to the empty packet that ends it.
func (c *client) relayFile(request []byte) error {
	k, u := &c.call, c.up
	if c.capabilities&proto.CLIENT_LOCAL_FILES == 0 || c.co == nil {
		return errUnexpectedReply
	}
	k.detach()
	c.put(append(c.start(), request...))
	if err := c.Flush(); err != nil {
		return err
	}
	for size := -1; size != 0; {
		var err error
		if size, err = c.stream(&u.link); err != nil {
			u.interrupts.left = !u.Failed()
			return err
		}
	}
	k.result.status = proto.SERVER_MORE_RESULTS_EXISTS // the statement's own result follows
	return u.Flush()
}
