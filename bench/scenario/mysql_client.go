package scenario

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// session is one MySQL connection, which is never replaced behind the scenario's back.
type session struct {
	run  *rig.Run
	db   *sql.DB
	conn *sql.Conn
}

// loginOption changes a login from the default account and schema, without TLS.
type loginOption func(*mysql.Config)

func as(user, schema string) loginOption {
	return func(config *mysql.Config) { config.User, config.DBName = user, schema }
}

func overTLS(ca *testbed.CA) loginOption {
	return func(config *mysql.Config) { config.TLS = &tls.Config{RootCAs: ca.Pool, ServerName: "localhost"} }
}

// visit opens a session that the caller closes.
func visit(r *rig.Run, addr string, options ...loginOption) *session {
	config := testbed.MySQLConfig(addr, testbed.MySQLUser, testbed.MySQLPassword, testbed.MySQLSchema)
	for _, option := range options {
		option(config)
	}
	connector, err := mysql.NewConnector(config)
	r.Check(err)
	s := &session{run: r, db: sql.OpenDB(connector)}
	s.conn, err = s.db.Conn(context.Background())
	r.Check(err)
	return s
}

// login opens a session that lasts for the scenario.
func login(r *rig.Run, addr string, options ...loginOption) *session {
	s := visit(r, addr, options...)
	r.OnClose(func() error {
		go s.close() // it would wait for a call that hangs
		return nil
	})
	return s
}

func (s *session) close() {
	_ = s.conn.Close()
	_ = s.db.Close()
}

// exec runs a statement that must change that many rows.
func (s *session) exec(statement string, rows int64) {
	result, err := s.conn.ExecContext(context.Background(), statement)
	s.run.Check(err)
	if got, err := result.RowsAffected(); got != rows {
		s.run.Fatalf("%.80s changed %d rows, want %d (error: %v)", statement, got, rows, err)
	}
}

// read runs a query whose one value must be want. With arguments, it is prepared, executed and closed.
func (s *session) read(want, query string, args ...any) {
	s.check(s.conn.QueryRowContext(context.Background(), query, args...), want)
}

func (s *session) check(row *sql.Row, want string) {
	var got string
	if err := row.Scan(&got); got != want {
		s.run.Fatalf("read %.200q, want %.200q (error: %v)", got, want, err)
	}
}

// scan reads and checks a result of count rows, each a serial number and width bytes, and calls each after every row.
func (s *session) scan(count, width int, each func(row int)) {
	want := strings.Repeat("x", width)
	rows, err := s.conn.QueryContext(context.Background(),
		fmt.Sprintf("SELECT seq, REPEAT('x', %d) FROM seq_1_to_%d", width, count))
	s.run.Check(err)
	var seen, serial int
	var value sql.RawBytes
	for rows.Next() {
		if seen++; rows.Scan(&serial, &value) != nil || serial != seen || string(value) != want {
			s.run.Fatalf("row %d is %d, %.40q", seen, serial, value)
		}
		each(seen)
	}
	if err := rows.Err(); err != nil || seen != count {
		s.run.Fatalf("read %d rows, want %d (error: %v)", seen, count, err)
	}
}

func userValue(id int) string { return fmt.Sprint("users-", id) }

// textRead is a point read in the text protocol.
func (s *session) textRead() {
	id := randomID()
	s.read(userValue(id), fmt.Sprint("SELECT value FROM users WHERE id = ", id))
}

// preparedRead prepares a point read once, and returns its execution.
func (s *session) preparedRead() func() {
	statement, err := s.conn.PrepareContext(context.Background(), "SELECT value FROM users WHERE id = ?")
	s.run.Check(err)
	return func() {
		id := randomID()
		s.check(statement.QueryRow(id), userValue(id))
	}
}

func textReads(r *rig.Run) func(*rig.Contender, int) func() {
	return func(c *rig.Contender, _ int) func() { return login(r, c.Addr).textRead }
}

func preparedReads(r *rig.Run) func(*rig.Contender, int) func() {
	return func(c *rig.Contender, _ int) func() { return login(r, c.Addr).preparedRead() }
}
