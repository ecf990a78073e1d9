package testbed

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-sql-driver/mysql"
)

// MySQLFlavor is a server that speaks the MySQL protocol.
type MySQLFlavor string

// The flavors that the proxy is tested against.
const (
	MariaDB MySQLFlavor = "mariadb"
	MySQL84 MySQLFlavor = "mysql84"
)

// MySQLFlavors lists every flavor, for tests that run on each.
var MySQLFlavors = []MySQLFlavor{MariaDB, MySQL84}

// Every new server has this schema, and this account with all rights on it and on schemas named app_*.
const (
	MySQLSchema   = "app"
	MySQLUser     = "app"
	MySQLPassword = "secret"
)

// MySQL is a running MariaDB or MySQL server.
type MySQL struct {
	*Process
	Flavor MySQLFlavor
	// Addr is "127.0.0.1:port", and Socket the path of its unix socket.
	Addr, Socket string
	// Root is a pool of one connection as root, by the socket, with no schema chosen and with
	// multi-statements allowed. Root has no password, and cannot log in by TCP.
	Root *sql.DB
}

// mysqlRecipe says how a flavor is installed and run.
type mysqlRecipe struct {
	server  string
	install []string
	flags   []string
}

func (f MySQLFlavor) recipe() (mysqlRecipe, error) {
	flags := []string{"--innodb-buffer-pool-size=64M", "--innodb-doublewrite=0", "--innodb-use-native-aio=0",
		"--innodb-flush-log-at-trx-commit=2", "--performance-schema=0"}
	if os.Getuid() == 0 {
		flags = append(flags, "--user=root")
	}
	if f == MariaDB {
		server, err := Find("mariadbd")
		return mysqlRecipe{
			server:  server,
			install: []string{"mariadb-install-db", "--no-defaults", "--skip-test-db", "--auth-root-authentication-method=normal"},
			flags: append(flags, "--innodb-log-file-size=16M", "--innodb-log-buffer-size=4M", "--debug-no-sync",
				"--character-set-server=utf8mb4", "--collation-server=utf8mb4_general_ci"),
		}, err
	}
	server, err := findConda("mysql", "mysqld")
	return mysqlRecipe{
		server:  server,
		install: []string{server, "--no-defaults", "--initialize-insecure"},
		flags:   append(flags, "--innodb-redo-log-capacity=32M", "--loose-mysqlx=0", "--skip-log-bin", "--sync-binlog=0"),
	}, err
}

// dataTemplate returns an initialised data directory. Making one takes many seconds, so it is cached.
func (b *Bed) dataTemplate(r mysqlRecipe) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	binary, err := os.Stat(r.server)
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Append(nil, r, binary.Size(), binary.ModTime().Unix()))
	template := filepath.Join(cache, "data", fmt.Sprintf("%s-%x", binary.Name(), key[:6]))
	return template, exclusively(template, func() error {
		if _, err := os.Stat(template); err == nil {
			return nil
		}
		partial := template + ".partial"
		if err := os.RemoveAll(partial); err != nil {
			return err
		}
		args := slices.Concat(r.install, r.flags, []string{"--datadir=" + partial, "--tmpdir=" + b.Dir})
		if _, err := b.Run(Command{Args: args}); err != nil {
			return err
		}
		// Without this file, each copy of a MySQL directory makes up a server UUID of its own.
		if err := os.RemoveAll(filepath.Join(partial, "auto.cnf")); err != nil {
			return err
		}
		return os.Rename(partial, template)
	})
}

const mysqlAccounts = `SET sql_log_bin = 0;
	DROP USER IF EXISTS root@'127.0.0.1', root@'::1';
	CREATE DATABASE ` + MySQLSchema + `;
	CREATE USER ` + MySQLUser + ` IDENTIFIED BY '` + MySQLPassword + `';
	GRANT ALL ON ` + MySQLSchema + `.* TO ` + MySQLUser + `;
	GRANT ALL ON ` + "`" + MySQLSchema + "\\_%`.* TO " + MySQLUser + `;
	SET sql_log_bin = 1`

// StartMySQL starts a new server, with its port as its server id. The flags come last, and so win.
func (b *Bed) StartMySQL(flavor MySQLFlavor, flags ...string) (*MySQL, error) {
	recipe, err := flavor.recipe()
	if err != nil {
		return nil, err
	}
	template, err := b.dataTemplate(recipe)
	if err != nil {
		return nil, err
	}
	dir := b.Path(string(flavor))
	if err := os.Mkdir(dir, 0o700); err != nil { // private, since root's socket is in it
		return nil, err
	}
	if _, err := b.Run(Command{Args: []string{"cp", "-R", template, dir + "/data"}}); err != nil {
		return nil, err
	}

	m := &MySQL{Flavor: flavor, Addr: b.Addr(), Socket: dir + "/mysql.sock"}
	if m.Root, err = b.OpenMySQL("unix:"+m.Socket, "root", "", ""); err != nil {
		return nil, err
	}
	m.Root.SetMaxOpenConns(1)
	port := strconv.Itoa(Port(m.Addr))
	args := slices.Concat([]string{recipe.server, "--no-defaults"}, recipe.flags, []string{
		"--datadir=" + dir + "/data", "--tmpdir=" + dir, "--secure-file-priv=" + dir, "--pid-file=" + dir + "/pid",
		"--socket=" + m.Socket, "--bind-address=127.0.0.1", "--port=" + port, "--server-id=" + port, "--skip-name-resolve",
		"--max-connections=1000", "--max-allowed-packet=128M", "--max-connect-errors=4294967295", "--local-infile=1",
	}, flags)
	m.Process, err = b.Start(Command{Args: args}, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		return m.Root.PingContext(ctx)
	})
	if err != nil {
		return nil, err
	}
	return m, m.Exec(mysqlAccounts)
}

// Exec runs statements, separated by semicolons, as root.
func (m *MySQL) Exec(statements string) error {
	_, err := m.Root.Exec(statements)
	return err
}

// Status returns a global status counter, such as Connections, Questions or Max_used_connections.
func (m *MySQL) Status(name string) (int, error) {
	var value int
	err := m.Root.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value)
	return value, err
}

// Connections returns how many connections are logged in as user now.
func (m *MySQL) Connections(user string) (int, error) {
	var count int
	err := m.Root.QueryRow("SELECT COUNT(*) FROM information_schema.processlist WHERE user = ?", user).Scan(&count)
	return count, err
}

// MySQLConfig returns the Go driver's settings for a login.
func MySQLConfig(addr, user, password, schema string) *mysql.Config {
	config := mysql.NewConfig()
	config.Net, config.Addr = network(addr)
	config.User, config.Passwd, config.DBName = user, password, schema
	return config
}

// OpenMySQL returns a Go client of a server or a proxy, with multi-statements allowed. It is closed with the bed.
func (b *Bed) OpenMySQL(addr, user, password, schema string) (*sql.DB, error) {
	config := MySQLConfig(addr, user, password, schema)
	config.MultiStatements = true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	b.OnClose(func() error { _ = db.Close(); return nil }) // fails when the server has gone first
	return db, nil
}

func init() {
	// The driver would print a line for each connection that a stopped server breaks.
	_ = mysql.SetLogger(log.New(io.Discard, "", 0))
}
