package mysql

import (
	"math"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

const (
	insertID  = sqltext.UsesInsertID
	foundRows = sqltext.UsesFoundRows
	rowCount  = sqltext.UsesRowCount
	warnings  = sqltext.UsesWarnings

	showWarnings = "SHOW WARNINGS"
	readCounters = "SELECT CAST(LAST_INSERT_ID() AS BINARY),CAST(FOUND_ROWS() AS BINARY),CAST(@@warning_count AS BINARY) LIMIT 1"
	// readNothing finds no rows and clears the warnings, which MariaDB does only for a statement with a table.
	readNothing = "SELECT 1 FROM (SELECT 1) d LIMIT 0"
)

// leftovers are what a client's statements leave behind for it to ask about.
// Each is in the fields here, or only on the client's last connection, or lost with that.
type leftovers struct {
	counters
	rowCount   int64
	announced  uint16 // warnings that the last reply counted, which may be more than the server keeps
	errorState string // the SQLSTATE of the last error

	live    sqltext.Use // which the last connection has too, so that it can answer for itself
	unread  sqltext.Use // which only that connection has
	lost    sqltext.Use
	receipt *receipt
	waiting bool // the receipt is with a connection
}

// counters are the leftovers that no reply tells reliably.
type counters struct {
	insertID, foundRows uint64
	diagnostics
}

// residue is what the proxy knows of the leftovers on a connection, whoever left them.
type residue struct {
	known    bool // insertID is right
	insertID uint64
	quiet    bool // there are no warnings
}

func (l *leftovers) copy(from *counters, what sqltext.Use) {
	if what&insertID != 0 {
		l.insertID = from.insertID
	}
	if what&foundRows != 0 {
		l.foundRows = from.foundRows
	}
	if what&warnings != 0 {
		l.diagnostics = from.diagnostics
		l.announced = uint16(min(l.warningCount, math.MaxUint16))
	}
}

// know records that the fields now hold these leftovers.
func (l *leftovers) know(what sqltext.Use) {
	l.unread, l.lost, l.live = l.unread&^what, l.lost&^what, l.live&^what
}

func (l *leftovers) clearWarnings() {
	l.diagnostics, l.announced = diagnostics{}, 0
	l.know(warnings)
}

// afterLocal follows a successful call that was answered here.
func (l *leftovers) afterLocal(clearsWarnings bool) {
	l.rowCount = 0
	l.know(rowCount)
	if clearsWarnings {
		l.clearWarnings()
	}
}

func (l *leftovers) afterLocalError(e *wire.Error) {
	l.rowCount = -1
	l.diagnostics = diagnostics{warningCount: 1, errorCount: 1, conditions: []condition{{"Error", e.Code, e.Message}}}
	l.errorState, l.announced = e.State, 1
	l.know(rowCount | warnings)
}

// noteLeftovers works out what the call has left. What its reply does not tell stays unread on the connection.
func (c *client) noteLeftovers() {
	k, l, r, u := &c.call, &c.left, &c.call.result, c.up
	failed := r.failure != nil
	known, unread := c.noteFoundRows()

	switch {
	case !failed && (k.command == proto.COM_STMT_PREPARE || k.command == proto.COM_STATISTICS):
	case failed || r.hasRows:
		l.rowCount, known = -1, known|rowCount
	default:
		l.rowCount, known = int64(r.affected), known|rowCount
	}

	plain := k.pins == 0 && k.reach.pure && k.info.Kind&sqltext.Multi == 0 && !k.info.SetsInsertID
	if k.ownInsertID && (!plain || r.generated || k.info.Kind&sqltext.Write != 0 && (failed || r.hasRows)) {
		unread |= insertID
	}

	switch kept := k.info.Kind == sqltext.Diagnostics; {
	case failed || r.warned && !kept:
		unread |= warnings
		l.announced, u.residue.quiet = r.warnings, false
	case kept:
	case c.clearsWarnings() && (!c.realm.dialect.MariaDB || u.residue.quiet):
		l.diagnostics, l.announced, known, u.residue.quiet = diagnostics{}, 0, known|warnings, true
	case l.live&warnings != 0 && !u.residue.quiet && (l.unread&warnings != 0 || l.warningCount > 0):
		unread |= warnings // the connection knows whether they are still there
	case c.clearsWarnings():
		// That is a guess, which the query cache alone can make wrong. The connection may still have another client's.
		l.clearWarnings()
	}

	if l.waiting {
		// An older receipt must be in before there can be a new one.
		if l.unread &^= known | unread; unread != 0 || l.unread == 0 {
			_ = c.recall() // nothing is queued
		}
	}
	l.know(known | unread)
	l.live, l.unread = l.live|known|unread, l.unread|unread
	if unread&insertID != 0 {
		u.residue.known = false
	}
	if failed {
		l.errorState, l.announced = r.failure.State, 1
	}
}

// clearsWarnings reports whether a statement without warnings of its own clears the earlier ones.
// On MariaDB that takes a table, which the text does not always tell.
func (c *client) clearsWarnings() bool {
	k := &c.call
	if !c.realm.dialect.MariaDB {
		return k.text != nil
	}
	if k.info.Kind == sqltext.Show && !k.reach.tables {
		return !slices.ContainsFunc(tablelessShows, func(word string) bool { return mentions(k.text, word) })
	}
	return k.reach.tables || k.info.Kind&(sqltext.Write|sqltext.Show) != 0
}

// tablelessShows tell the common forms of SHOW and EXPLAIN that MariaDB answers without a table.
var tablelessShows = []string{"grants", "privileges", "processlist", "create database", "create user", "select"}

// noteFoundRows says whether FOUND_ROWS() is now the number of rows sent, or something that only the connection knows.
func (c *client) noteFoundRows() (known, unread sqltext.Use) {
	k, l, r := &c.call, &c.left, &c.call.result
	const never = sqltext.Empty | sqltext.Diagnostics | sqltext.Begin | sqltext.End | sqltext.Savepoint | sqltext.UseSchema
	live := l.live&foundRows != 0
	switch kind := k.info.Kind; {
	case kind == sqltext.Diagnostics && r.hasRows && mentions(k.text, "count"): // a SELECT in disguise
		l.foundRows = 1
		return foundRows, 0
	case kind == sqltext.Show && k.showsWithoutSelect():
	case kind&^never == 0 || k.command == proto.COM_STMT_PREPARE:
	case r.failure != nil:
		if live {
			return 0, foundRows
		}
	case kind == sqltext.Select && r.hasRows && !k.info.SkipsRows && k.execute.Cursor == 0:
		l.foundRows = r.rows
		return foundRows, 0
	case kind == sqltext.Show && !live: // a guess, so the connection's count may still be another client's
		l.foundRows = r.rows
		l.know(foundRows)
	case kind&(sqltext.Select|sqltext.Show|sqltext.Call) != 0, k.countsRows(!c.realm.dialect.MariaDB):
		return 0, foundRows
	}
	return 0, 0
}

// showsWithoutSelect reports whether the call is a SHOW that unlike most is no SELECT inside.
func (k *call) showsWithoutSelect() bool {
	lexer := sqltext.NewLexer(k.text, k.dialect())
	lexer.Next()
	second := lexer.Next()
	if second.Is(k.text, "FULL") {
		second = lexer.Next()
	}
	return slices.ContainsFunc([]string{"CREATE", "GRANTS", "PRIVILEGES", "PROCESSLIST", "PROFILES"},
		func(word string) bool { return second.Is(k.text, word) })
}

// countsRows reports whether a statement that is no query sets FOUND_ROWS().
func (k *call) countsRows(mysql bool) bool {
	if mysql && k.info.Kind&sqltext.Do != 0 {
		return true
	}
	if k.info.Kind == sqltext.Write && mysql {
		lexer := sqltext.NewLexer(k.text, k.dialect())
		if lexer.Next().Is(k.text, "UPDATE") {
			return true
		}
	}
	if mysql && k.info.Kind == sqltext.DDL || k.info.Kind&(sqltext.Write|sqltext.Do|sqltext.Set|sqltext.DDL) == 0 || !mentions(k.text, "select") {
		return false
	}
	lexer := sqltext.NewLexer(k.text, k.dialect())
	for t := lexer.Next(); t.Kind != sqltext.None; t = lexer.Next() {
		if t.Kind == sqltext.Word && t.Is(k.text, "SELECT") {
			return true
		}
	}
	return false
}
