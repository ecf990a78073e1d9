package mysql

import (
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

// The first portable variables, by index. Those before waitTimeout decide what a statement's text means.
const (
	clientCharset = iota
	connectionCollation
	sqlMode
	waitTimeout
	resultsCharset
	autocommit
	writeTimeout
)

// The session variables that the proxy carries from one connection to the next. A SET of any other pins.
// None may need a right to be set, or change another.
const (
	portableEverywhere = `character_set_client collation_connection sql_mode wait_timeout
		character_set_results autocommit net_write_timeout time_zone lc_time_names lc_messages default_week_format div_precision_increment
		group_concat_max_len foreign_key_checks unique_checks sql_safe_updates sql_big_selects sql_notes sql_warnings
		sql_quote_show_create default_storage_engine lock_wait_timeout innodb_lock_wait_timeout
		interactive_timeout net_read_timeout sort_buffer_size join_buffer_size max_sort_length
		tmp_table_size max_heap_table_size`
	oldTransactionNames = " tx_isolation tx_read_only"
	newTransactionNames = " transaction_isolation transaction_read_only"
)

var (
	portableMariaDB10 = strings.Fields(portableEverywhere + oldTransactionNames + " max_statement_time")
	portableMariaDB11 = strings.Fields(portableEverywhere + newTransactionNames + " max_statement_time")
	portableMySQL5    = strings.Fields(portableEverywhere + oldTransactionNames + " max_execution_time")
	portableMySQL8    = strings.Fields(portableEverywhere + newTransactionNames + " max_execution_time")
	// portableForms are the other words that a SET may have, which change only portable variables.
	portableForms = []string{"NAMES", "CHARSET", "CHARACTER", "CHAR", "character_set_connection", "TRANSACTION"}
)

func portable(d sqltext.Dialect) []string {
	switch {
	case d.MariaDB && d.Version >= 110101:
		return portableMariaDB11
	case d.MariaDB:
		return portableMariaDB10
	case d.Version >= 80000:
		return portableMySQL8
	}
	return portableMySQL5
}

const (
	// unknownSchema is no schema's name. It stands for that of a connection on which a USE has failed.
	unknownSchema = "\x00"
	// unknownValue is no variable's value.
	unknownValue = "\x00"
	// setNames starts a value of character_set_results that is a whole assignment.
	setNames = "NAMES "
	// sessionStatus are the status bits that follow from the variables. The last is MariaDB's, for ANSI_QUOTES.
	sessionStatus = proto.SERVER_STATUS_AUTOCOMMIT | proto.SERVER_STATUS_NO_BACKSLASH_ESCAPED | 0x8000
)

// state is the part of a session that the proxy can put on any connection.
type state struct {
	variables       *variables
	schema          string // in UTF-8; empty for none
	multiStatements bool
}

// variables is a set of values for the portable variables. It never changes.
type variables struct {
	values       []string // as SQL literals
	status       uint16
	dialect      sqltext.Dialect
	waitTimeout  time.Duration
	writeTimeout time.Duration
	// manualCommit is autocommit = 0. Where that is the default, MySQL's status bit says otherwise.
	manualCommit bool
	scope        uint64 // equal for sessions of one identity with these values, whatever their realm
}

// readVariables returns a query for the schema and the portable variables, which no setting can distort.
// Its last column is only there for its collation.
func readVariables(d sqltext.Dialect) string {
	return "SELECT CAST(DATABASE() AS BINARY),CAST(@@SESSION." +
		strings.Join(portable(d), " AS BINARY),CAST(@@SESSION.") + " AS BINARY),@@SESSION.time_zone LIMIT 1"
}

// copyValues turns the row of readVariables into literals that mean the same under any charset and sql_mode.
func (u *upstream) copyValues(row [][]byte) []string {
	row = row[1:max(len(row)-1, 1)]
	values := make([]string, len(row))
	for i, value := range row {
		switch text := string(value); {
		case value == nil:
			values[i] = "NULL"
		case i == resultsCharset && u.collation != 0:
			values[i] = u.resultsLiteral(text, string(row[clientCharset]), string(row[connectionCollation]))
		case text == "": // an empty sql_mode, where '' could be read as NULL
			values[i] = "0"
		case strings.Trim(text, "0123456789.") == "":
			values[i] = text
		default:
			values[i] = "'" + unquoted.Replace(text) + "'" // no valid value has either
		}
	}
	return values
}

// resultsLiteral spells character_set_results. It holds a collation, which its value hides but every text column of
// a result shows. MySQL takes the collation's number. On MariaDB only SET NAMES can choose one that is not the default.
func (u *upstream) resultsLiteral(results, client, collation string) string {
	const latin1, utf8mb3, utf8mb4 = 8, 33, 45 // the default collations that are worth knowing
	switch id := u.collation; {
	case !strings.Contains(u.greeting.Version, "MariaDB"):
		return strconv.Itoa(int(id))
	case id == latin1, id == utf8mb3, id == utf8mb4, results != client, !strings.HasPrefix(collation, results+"_"):
		return "'" + results + "'"
	}
	return setNames + "'" + results + "' COLLATE '" + collation + "'"
}

// intern returns the realm's set of variables with these values.
func (r *realm) intern(values []string, status uint16) *variables {
	key := strings.Join(values, ";")
	v, found := r.sets.get(key)
	if found {
		return v
	}
	v = &variables{values: values, status: status & sessionStatus, dialect: r.dialect}
	v.scope = pattern.Hash(r.account.user, strconv.Itoa(int(r.account.capabilities)), key)
	if len(values) > writeTimeout {
		v.manualCommit = values[autocommit] == "0" || values[autocommit] == "'OFF'"
		v.dialect = r.dialect.WithMode(strings.Trim(values[sqlMode], "'")).WithCharset(strings.Trim(values[clientCharset], "'"))
		v.waitTimeout, _ = time.ParseDuration(values[waitTimeout] + "s")
		v.writeTimeout, _ = time.ParseDuration(values[writeTimeout] + "s")
	}
	r.sets.put(key, v, 8<<10)
	return v
}

// readingAs returns v with the charset and sql_mode of other.
func (v *variables) readingAs(other *variables) *variables {
	if v == other || slices.Equal(v.values[:waitTimeout], other.values[:waitTimeout]) {
		return v
	}
	mixed := *v
	mixed.values = slices.Concat(other.values[:waitTimeout], v.values[waitTimeout:])
	return &mixed
}

// unknown returns a set that differs from any other in its first n values.
func (v *variables) unknown(n int) *variables {
	vague := *v
	vague.values = slices.Concat(slices.Repeat([]string{unknownValue}, n), v.values[n:])
	return &vague
}

// begin records that the session has just logged in.
func (u *upstream) begin(initial *variables) {
	u.state.variables, u.state.schema = initial, ""
	u.residue, u.idleFrom = residue{known: true, quiet: true}, now()
}

// suits reports whether the connection can run a call that wants the state, as it is.
func (u *upstream) suits(want state) bool {
	return u.state.variables == want.variables && u.state.multiStatements == want.multiStatements &&
		(u.state.schema == want.schema || want.schema == unknownSchema)
}

// assume queues what puts the connection into the state. With unknownSchema, it
// keeps the schema that it has.
func (u *upstream) assume(want state) {
	queued := len(u.expected)
	if want.schema != u.state.schema && want.schema != unknownSchema {
		if !isASCII(want.schema) {
			u.ask("SET SESSION character_set_client=utf8mb4", answer{})
			u.state.variables = u.state.variables.unknown(clientCharset + 1)
		}
		u.expect(append(u.command(proto.COM_INIT_DB), want.schema...), answer{})
		u.state.schema = want.schema
	}
	if have := u.state.variables.values; !slices.Equal(have, want.variables.values) {
		sql := append(u.command(proto.COM_QUERY), "SET "...)
		results := want.variables.values[resultsCharset]
		names := results != have[resultsCharset] && strings.HasPrefix(results, setNames)
		if names {
			sql = append(append(sql, results...), ',')
		}
		for i, name := range portable(want.variables.dialect) {
			value := want.variables.values[i]
			if names && i <= connectionCollation || value != have[i] && !strings.HasPrefix(value, setNames) {
				sql = append(append(append(append(sql, name...), '='), value...), ',')
			}
		}
		u.expect(sql[:len(sql)-1], answer{})
	}
	if want.multiStatements != u.state.multiStatements {
		option := uint16(proto.MYSQL_OPTION_MULTI_STATEMENTS_OFF)
		if want.multiStatements {
			option = proto.MYSQL_OPTION_MULTI_STATEMENTS_ON
		}
		u.expect(binary.LittleEndian.AppendUint16(u.command(proto.COM_SET_OPTION), option), answer{})
	}
	u.state.variables, u.state.multiStatements = want.variables, want.multiStatements
	u.unsure = u.unsure || len(u.expected) > queued
}

// distrust makes the next assume set everything.
func (u *upstream) distrust() {
	u.state.schema, u.state.variables = unknownSchema, u.state.variables.unknown(len(u.state.variables.values))
	u.residue = residue{}
}

// errRoleKept is for a role that stored code or a prepared text has set. Both servers keep it through a new login.
var errRoleKept = errors.New("the session has kept a role through its reset")

// reset makes the session as good as new. With prove, that counts as a proof of the account.
func (u *upstream) reset(prove bool) error {
	ctx, cancel := u.hook.service.DialContext()
	defer cancel()
	began, r := now(), u.realm.Load()
	err := u.within(ctx, func() error {
		u.collectOwed()
		if err := u.drain(); err != nil {
			return err
		}
		if err := u.changeUser(); err != nil || prove {
			return err
		}
		var values []string
		var role string
		u.askRole(&role)
		u.ask(trackSession, answer{})
		u.ask(readVariables(r.dialect), answer{row: func(row [][]byte) { values = u.copyValues(row) }})
		u.ask(readNothing, answer{})
		err := u.drain()
		if err == nil && role != r.role {
			err = errRoleKept
		}
		if err == nil {
			u.begin(r.intern(values, u.status))
		}
		return err
	})
	if err == nil && prove {
		var found *findings
		if found, err = u.inspect(ctx); err == nil {
			u.account.adopt(u, found, began)
		}
	}
	u.broken = u.broken || err != nil
	return err
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= 0x80 })
}

var unquoted = strings.NewReplacer(`'`, "", `\`, "")
