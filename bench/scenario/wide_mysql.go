package scenario

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// MySQL on the same host, under loads that the pages do not make.
func init() {
	All["mysql-statements"] = mysqlStatements
	All["mysql-writes"] = mysqlWrites
	All["mysql-distinct"] = mysqlDistinct
	All["mysql-tenants"] = mysqlTenants
	All["mysql-bulk"] = mysqlBulk
}

func mysqlStatements(r *rig.Run) {
	_, u := database(r, sameHost)
	contenders := append(basics(r, u), r.ProxySQL(u))
	compare(r, "MySQL text read of one row", rig.Load{Connect: textReads(r)}, contenders...)
	compare(r, "MySQL prepared read of one row", rig.Load{Connect: preparedReads(r)}, contenders...)
}

func mysqlWrites(r *rig.Run) {
	_, u := database(r, sameHost)
	contenders := append(basics(r, u), r.ProxySQL(u))
	update := func(n int) string {
		return fmt.Sprintf("UPDATE carts SET value = '%d' WHERE id = %d", rand.Uint64(), n+1)
	}
	compare(r, "MySQL single UPDATE", rig.Load{Connect: func(c *rig.Contender, n int) func() {
		s := login(r, c.Addr)
		return func() { s.exec(update(n), 1) }
	}}, contenders...)
	compare(r, "MySQL calls in transactions of a read and a write", rig.Load{Calls: 4, Connect: func(c *rig.Contender, n int) func() {
		s := login(r, c.Addr)
		return func() {
			s.exec("BEGIN", 0)
			s.textRead()
			s.exec(update(n), 1)
			s.exec("COMMIT", 0)
		}
	}}, contenders...)
}

func mysqlDistinct(r *rig.Run) {
	_, u := database(r, sameHost)
	compare(r, "MySQL prepare and execute, of 20,000 distinct statements", rig.Load{Connect: func(c *rig.Contender, _ int) func() {
		s := login(r, c.Addr)
		return func() {
			id := randomID()
			s.read(userValue(id), fmt.Sprintf("SELECT value AS c%d FROM users WHERE id = ?", rand.IntN(20_000)), id)
		}
	}}, append(basics(r, u), r.ProxySQL(u))...)
}

func mysqlTenants(r *rig.Run) {
	const tenants = 100
	db, u := database(r, sameHost)
	for n := range tenants {
		r.Check(db.Exec(fmt.Sprintf(`CREATE DATABASE app_%[1]d; CREATE TABLE app_%[1]d.tenant ENGINE=MyISAM SELECT %[1]d AS id;
			CREATE USER user_%[1]d IDENTIFIED BY '%[2]s'; GRANT ALL ON app_%[1]d.* TO user_%[1]d`, n, testbed.MySQLPassword)))
	}
	load := func(user func(n int) string) rig.Load {
		return rig.Load{Clients: tenants, Connect: func(c *rig.Contender, n int) func() {
			s := login(r, c.Addr, as(user(n), fmt.Sprint("app_", n)))
			return func() { s.read(fmt.Sprint(n), "SELECT id FROM tenant") }
		}}
	}
	compare(r, "MySQL reads in 100 schemas, one user", load(func(int) string { return testbed.MySQLUser }), basics(r, u)...)
	compare(r, "MySQL reads in 100 schemas, a user each", load(func(n int) string { return fmt.Sprint("user_", n) }), basics(r, u)...)
}

func mysqlBulk(r *rig.Run) {
	db, u := database(r, sameHost)
	contenders := append(basics(r, u), r.ProxySQL(u))
	const rows, width = 1_000_000, 40
	transfer(r, "MySQL result of a million rows", rows*width, func(c *rig.Contender, _ int) func() {
		s := login(r, c.Addr)
		return func() { s.scan(rows, width, func(int) {}) }
	}, contenders...)

	r.Check(db.Exec("CREATE TABLE app.imports (value TEXT) ENGINE=MyISAM"))
	row := "('" + strings.Repeat("some text ", 100) + "')"
	insert := "INSERT INTO imports VALUES " + strings.Repeat(row+",", 9999) + row
	transfer(r, "MySQL INSERT of 10 MB", len(insert), func(c *rig.Contender, _ int) func() {
		s := login(r, c.Addr)
		return func() {
			s.exec(insert, 10_000)
			r.Check(db.Exec("TRUNCATE app.imports"))
		}
	}, contenders...)
}
