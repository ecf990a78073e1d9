package mysql

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

// diagnosticsAsSet turns a GET DIAGNOSTICS into a SET of the values that the client's own connection would give.
// It returns nil for any other statement, for one that the connection can answer, and for one that asks
// what the proxy has not kept.
func (c *client) diagnosticsAsSet() []byte {
	k, l := &c.call, &c.left
	const needed = warnings | rowCount
	lexer := sqltext.NewLexer(k.text, k.dialect())
	if k.info.Kind != sqltext.Diagnostics || k.handle != nil || l.live&needed == needed || l.unread&needed != 0 || !lexer.Next().Is(k.text, "GET") {
		return nil
	}
	t := lexer.Next()
	if t.Is(k.text, "CURRENT") {
		t = lexer.Next()
	}
	if !t.Is(k.text, "DIAGNOSTICS") {
		return nil
	}
	items := map[string]string{"NUMBER": fmt.Sprintf("CAST(%d AS UNSIGNED)", len(l.conditions)), "ROW_COUNT": strconv.FormatInt(l.rowCount, 10)}
	if t = lexer.Next(); t.Is(k.text, "CONDITION") {
		n, _ := strconv.Atoi(string(lexer.Next().In(k.text)))
		if n < 1 || n > len(l.conditions) {
			return nil
		}
		items, t = c.conditionItems(l.conditions[n-1]), lexer.Next()
	}
	for set := []byte("SET "); t.Kind == sqltext.UserVariable && string(lexer.Next().In(k.text)) == "="; t = lexer.Next() {
		value, kept := items[strings.ToUpper(string(lexer.Next().In(k.text)))]
		if !kept {
			break
		}
		set = fmt.Appendf(set, "%s=%s", t.In(k.text), value)
		switch string(lexer.Next().In(k.text)) {
		case "", ";":
			return set
		case ",":
			set = append(set, ',')
		default:
			return nil
		}
	}
	return nil
}

func (c *client) conditionItems(raised condition) map[string]string {
	text := func(s string) string { return "CONVERT(X'" + hex.EncodeToString([]byte(s)) + "' USING utf8mb4)" }
	state := proto.MySQLState[raised.code]
	if raised.level == "Error" && c.left.errorCount == 1 && isSQLState(c.left.errorState) {
		state = c.left.errorState
	} else if state == "" {
		state = proto.DEFAULT_MYSQL_STATE
	}
	items := map[string]string{"MYSQL_ERRNO": strconv.Itoa(int(raised.code)), "RETURNED_SQLSTATE": text(state)}
	if isASCII(raised.message) || c.state.variables.dialect.Charset == sqltext.UTF8 {
		items["MESSAGE_TEXT"] = text(raised.message)
	}
	return items
}
