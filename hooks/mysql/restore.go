package mysql

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// conditionColumns is the width of SHOW WARNINGS.
const conditionColumns = 3

var errLeftoversLost = fmt.Errorf("%w: the client asked about its last statement, whose connection has been lost", errUpstream)

// diagnostics are the warnings and errors of a statement.
type diagnostics struct {
	warningCount, errorCount uint64 // the first includes the second
	conditions               []condition
}

type condition struct {
	level   string
	code    uint16
	message string // in the client's charset
}

func (r *receipt) addCondition(row [][]byte) {
	if len(row) == conditionColumns {
		code, _ := strconv.ParseUint(string(row[1]), 10, 16)
		r.conditions = append(r.conditions, condition{string(row[0]), uint16(code), string(row[2])})
		if string(row[0]) == "Error" {
			r.errorCount++
		}
	}
}

// rename maps an expression that was rewritten back, in the names of columns.
type rename struct{ written, sent []byte }

// asWritten undoes the renames in what the server says, which may be in UTF-16 or UTF-32.
func (k *call) asWritten(said []byte) []byte {
	for _, r := range k.renames {
		said = bytes.ReplaceAll(said, r.sent, r.written)
		for pad := make([]byte, 1, 3); len(pad) <= 3 && bytes.IndexByte(said, 0) >= 0; pad = append(pad, 0, 0) {
			said = bytes.ReplaceAll(said, bytes.Join(bytes.Split(r.sent, nil), pad), bytes.Join(bytes.Split(r.written, nil), pad))
		}
	}
	return said
}

// failureAsWritten returns the error that the call would have got if it had not been rewritten.
func (c *client) failureAsWritten(failure *wire.Error) *wire.Error {
	k, u := &c.call, c.up
	// A syntax error quotes a fixed length of text. A prepare quotes the client's own, in the diagnostics too, and runs nothing.
	if failure.Code == proto.ER_PARSE_ERROR && k.handle == nil && k.info.Kind&(sqltext.Multi|sqltext.Call) == 0 {
		d, err := u.prepare(k.text)
		if own := refusalIn(err); own != nil && own.Code == failure.Code {
			return own
		} else if err == nil {
			u.statements.unused = append(u.statements.unused, d.head.ID)
		}
	}
	return &wire.Error{Code: failure.Code, State: failure.State, Message: string(k.asWritten([]byte(failure.Message)))}
}

// restoreLeftovers lets the call see the client's own leftovers, and returns the
// SQL to send. What can be set is put on the connection, and the rest into the text.
func (c *client) restoreLeftovers(want state) ([]byte, error) {
	k, l, u := &c.call, &c.left, c.up
	k.renames, k.ownInsertID = nil, false
	if k.command != proto.COM_QUERY && k.command != proto.COM_STMT_EXECUTE {
		return nil, nil
	}
	// A statement that may set the insert id must start from the client's, or an unchanged one would be taken for it.
	k.ownInsertID = k.info.Uses&insertID != 0 || k.info.SetsInsertID || k.pins != 0 || !k.reach.pure ||
		k.info.Kind&(sqltext.Write|sqltext.DDL|sqltext.Multi) != 0
	uses := k.info.Uses
	if k.info.Kind&sqltext.Call != 0 && c.realm.dialect.MariaDB && (l.warningCount > 0 || l.unread&warnings != 0) {
		uses |= warnings // it clears them only if it uses a table, which only the server knows
	}
	if !k.ownInsertID && uses == 0 {
		return k.text, nil
	}
	if k.handle != nil && len(k.info.Refs) > 0 && (uses&sqltext.UsesConnectionID != 0 || uses&^l.live&(foundRows|rowCount) != 0) {
		c.disturb() // the rewritten text will have to be prepared
	}
	if l.unread&(uses|insertID) != 0 {
		if err := c.recall(); err != nil {
			return nil, err
		}
	}
	onConnection := l.unread&insertID != 0 || u.residue.known && u.residue.insertID == l.insertID
	setID := k.ownInsertID && !onConnection
	setWarnings := uses&warnings != 0 && l.live&warnings == 0 && (l.warningCount > 0 || !u.residue.quiet)
	// Stored code and the later statements of a text are not rewritten, so they must find the count on the connection.
	setFound := uses&foundRows != 0 && (k.pins&sqltext.PinsOpaque != 0 || k.info.Kind&sqltext.Multi != 0)
	if setID || setWarnings || setFound && l.live&foundRows == 0 {
		setWarnings = uses&warnings != 0
		if c.disturb(); l.unread&(uses|insertID) != 0 {
			if err := c.recall(); err != nil {
				return nil, err
			}
		}
	}
	if k.pins&sqltext.PinsOpaque == 0 && l.lost&uses != 0 {
		return nil, errLeftoversLost
	}
	if setID {
		u.expect(strconv.AppendUint(append(u.command(proto.COM_QUERY), "SET last_insert_id="...), l.insertID, 10), answer{})
		u.residue.known, u.residue.insertID = true, l.insertID
	}
	text := c.rewrite()
	if k.handle != nil && len(k.renames) > 0 {
		if err := c.prepareRewritten(text, want); err != nil {
			return nil, err
		}
	}
	if set := c.diagnosticsAsSet(); set != nil {
		c.disturb()
		return set, nil
	}
	if setFound && l.live&foundRows == 0 && l.foundRows <= maxFoundAgain {
		// On MySQL, raising warnings would change the count, and a CALL clears them before it starts.
		if query := findRows(l.foundRows); k.info.Kind == sqltext.Call && !c.realm.dialect.MariaDB {
			u.ask(query, answer{done: func(error) {}})
		} else {
			c.raiseAgain(query)
		}
		l.live |= foundRows
	} else if setWarnings {
		c.raiseAgain(readNothing)
	}
	return text, nil
}

// maxFoundAgain bounds the rows that the server is made to count for stored code's sake. Past it that sees none.
const maxFoundAgain = 1 << 12

// findRows is readNothing, but after it FOUND_ROWS() is n: the rows that an offset skips are counted.
func findRows(n uint64) string {
	sql := "SELECT 1 FROM (SELECT 1 FROM (SELECT 1) d"
	for i := range bits.Len64(n) {
		sql += fmt.Sprintf(" STRAIGHT_JOIN (SELECT 1 UNION ALL SELECT 1) d%d", i)
	}
	return fmt.Sprintf("%s LIMIT %d) d LIMIT %[2]d,1", sql, n)
}

// raiseAgain gives the connection as many warnings and errors as the client had. A single one is raised as it was.
// The query clears the connection's own.
func (c *client) raiseAgain(query string) {
	const aWarning = "CAST('x' AS SIGNED)"
	l, u := &c.left, c.up
	ignore := answer{done: func(error) {}}
	u.ask(query, ignore)
	switch {
	case l.warningCount == 0:
		u.residue.quiet, l.live = true, l.live|warnings
	case l.warningCount == 1 && len(l.conditions) == 1 && len(l.conditions[0].message) <= 128 && isASCII(l.conditions[0].message):
		state := "01000"
		if l.errorCount > 0 && isSQLState(l.errorState) {
			state = l.errorState
		} else if l.errorCount > 0 {
			state = "HY000"
		}
		u.ask(fmt.Sprintf("SIGNAL SQLSTATE '%s' SET MYSQL_ERRNO=%d,MESSAGE_TEXT=%s", state, l.conditions[0].code, textLiteral(l.conditions[0].message)), ignore)
		if l.errorCount > 0 && c.call.info.Kind&sqltext.Call != 0 { // the copy is exact, so the connection can say what becomes of it
			u.residue.quiet, l.live = false, l.live|warnings
		}
	case l.errorCount == 0:
		u.ask(fmt.Sprintf("DO BENCHMARK(%d,%s)", l.warningCount, aWarning), ignore)
	default:
		u.ask(fmt.Sprintf("SELECT BENCHMARK(%d,%s),(SELECT 1 UNION SELECT 2)", l.warningCount-1, aWarning), ignore)
	}
}

func isSQLState(s string) bool {
	return len(s) == 5 && !bytes.ContainsFunc([]byte(s), func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'Z') })
}

// rewrite returns the call's text with the client's own value for each FOUND_ROWS(), ROW_COUNT() and
// CONNECTION_ID() that the connection would get wrong. IF keeps the type that the function gives its column.
func (c *client) rewrite() []byte {
	k, l := &c.call, &c.left
	var text []byte
	done := 0
	for _, ref := range k.info.Refs {
		var value string
		switch {
		case ref.Use == sqltext.UsesConnectionID && !k.comparesServerIDs():
			value = fmt.Sprintf("CAST(%d AS UNSIGNED)", c.id)
		case ref.Use&l.live != 0 || ref.Start > k.endOfFirstStatement():
		case ref.Use == foundRows:
			value = strconv.FormatUint(l.foundRows, 10)
		case ref.Use == rowCount:
			value = strconv.FormatInt(l.rowCount, 10)
		}
		if value == "" {
			continue
		}
		r := rename{written: bytes.Clone(k.text[ref.Start:ref.End])}
		r.sent = fmt.Appendf(nil, "IF(1,%s,%s)", value, r.written)
		text, done = append(append(text, k.text[done:ref.Start]...), r.sent...), ref.End
		if !slices.ContainsFunc(k.renames, func(other rename) bool { return bytes.Equal(other.sent, r.sent) }) {
			k.renames = append(k.renames, r)
		}
	}
	if text == nil {
		return k.text
	}
	return append(text, k.text[done:]...)
}

// comparesServerIDs reports whether the statement meets the server's own connection ids, to which its CONNECTION_ID() must belong.
func (k *call) comparesServerIDs() bool {
	return k.info.Kind&sqltext.Kill != 0 || slices.ContainsFunc(
		[]string{"is_used_lock", "processlist", "performance_schema", "information_schema", "ps_thread_id"},
		func(word string) bool { return mentions(k.text, word) })
}

func (k *call) endOfFirstStatement() int {
	if k.info.Kind&sqltext.Multi != 0 {
		lexer := sqltext.NewLexer(k.text, k.dialect())
		for t := lexer.Next(); t.Kind != sqltext.None; t = lexer.Next() {
			if t.Kind == sqltext.Symbol && k.text[t.Start] == ';' {
				return t.Start
			}
		}
	}
	return len(k.text)
}

// relayConditions passes on the end of a SHOW WARNINGS, with the client's own rows in place of the connection's.
func (c *client) relayConditions() error {
	for {
		p, err := c.up.packet()
		if err != nil {
			return err
		}
		if !wire.EndsRows(len(p), p[0]) {
			continue
		}
		for _, shown := range c.call.selectConditions(c.left.conditions) {
			if c.call.handle == nil {
				row := wire.AppendString(wire.AppendString(c.start(), shown.level), strconv.Itoa(int(shown.code)))
				c.put(wire.AppendString(row, shown.message))
			} else {
				row := binary.LittleEndian.AppendUint32(wire.AppendString(append(c.start(), 0, 0), shown.level), uint32(shown.code))
				c.put(wire.AppendString(row, shown.message))
			}
		}
		return c.relayEnd(p)
	}
}

// selectConditions applies the ERRORS and the LIMIT of a SHOW.
func (k *call) selectConditions(all []condition) []condition {
	offset, count := 0, len(all)
	numbers, offsetLast := 0, false
	lexer := sqltext.NewLexer(k.text, k.dialect())
	for t := lexer.Next(); t.Kind != sqltext.None; t = lexer.Next() {
		switch n, _ := strconv.Atoi(transient(t.In(k.text))); {
		case t.Is(k.text, "ERRORS"):
			all = slices.DeleteFunc(slices.Clone(all), func(c condition) bool { return c.level != "Error" })
		case t.Is(k.text, "OFFSET"):
			offsetLast = true
		case t.Kind != sqltext.Integer:
		case offsetLast:
			offset = n
		case numbers == 0:
			count, numbers = n, 1
		default:
			offset, count = count, n
		}
	}
	all = all[min(offset, len(all)):]
	return all[:min(count, len(all))]
}
