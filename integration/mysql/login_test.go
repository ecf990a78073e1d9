package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// secureServer offers TLS and every login plugin. Its tests each make their own accounts.
type secureServer struct {
	*testbed.MySQL
	ca *testbed.CA
}

func accountServer(t *testing.T, flavor testbed.MySQLFlavor) (*testbed.T, secureServer) {
	return testbed.For(t), testbed.Once(t, "accounts "+flavor, func(tb *testbed.T) secureServer {
		ca := tb.CA()
		cert := tb.Cert(ca, "127.0.0.1")
		return secureServer{ca: ca, MySQL: tb.MySQL(flavor, "--loose-mysql-native-password=ON",
			"--ssl-ca="+ca.File, "--ssl-cert="+cert.File, "--ssl-key="+cert.KeyFile)}
	})
}

// proxyTo starts a proxy with further settings.
func proxyTo(tb *testbed.T, upstream, settings string, args ...any) proxied {
	p := proxied{tcp: tb.Addr(), unix: "unix:" + tb.Path("mysql.sock")}
	p.Proxy = tb.Proxy("[[mysql]]\nlisten = [%q, %q]\nupstream = %q\n%s", p.tcp, p.unix, upstream, fmt.Sprintf(settings, args...))
	return p
}

// session is one connection, which is never opened again behind a test's back.
type session struct{ *sql.Conn }

func logIn(tb *testbed.T, address, user, password, schema string) (session, error) {
	db, err := tb.OpenMySQL(address, user, password, schema)
	tb.Check(err)
	db.SetMaxIdleConns(0)
	conn, err := db.Conn(context.Background())
	return session{conn}, err
}

func appSession(tb *testbed.T, address string) session {
	s, err := logIn(tb, address, testbed.MySQLUser, testbed.MySQLPassword, testbed.MySQLSchema)
	tb.Check(err)
	return s
}

func (s session) exec(statement string) error {
	_, err := s.ExecContext(context.Background(), statement)
	return err
}

func (s session) value(query string, args ...any) (value string, err error) {
	err = s.QueryRowContext(context.Background(), query, args...).Scan(&value)
	return value, err
}

func (s session) expect(t *testing.T, query, want string) {
	t.Helper()
	if got, err := s.value(query); got != want || err != nil {
		t.Errorf("%s gave %q, %v; want %q", query, got, err, want)
	}
}

func expectCode(t *testing.T, what string, err error, want uint16) {
	t.Helper()
	if err == nil || errorCode(err) != want {
		t.Errorf("%s: got %v; want error %d", what, err, want)
	}
}

// loginsPHP logs in as each of USERS: first with a wrong password, twice with the right one, and then by change_user.
const loginsPHP = `<?php
mysqli_report(MYSQLI_REPORT_OFF);
[$host, $port, $socket] = getenv('SOCKET') ? ['localhost', 0, getenv('SOCKET')] : ['127.0.0.1', (int) getenv('PORT'), null];
foreach (json_decode(getenv('USERS'), true) as $user => $password) {
	foreach ([["x$password", 'app'], [$password, 'app'], [$password, ''], [$password, 'mysql'], [$password, 'app_none'], ['', 'app']] as [$try, $schema]) {
		$db = @new mysqli($host, $user, $try, $schema, $port, $socket);
		echo "$user: ", $db->connect_errno ? "$db->connect_errno $db->connect_error" : json_encode([$db->server_info, $db->query('SELECT CURRENT_USER(), DATABASE()')->fetch_row()]), "\n";
	}
	$db = new mysqli($host, 'app', 'secret', 'app', $port, $socket);
	$db->query('SET @mine = 1');
	echo json_encode([$db->change_user("{$user}_2", $password, 'app'), $db->error, $db->query('SELECT CURRENT_USER(), @mine')->fetch_row()]), "\n";
}`

func TestEveryKindOfAccountLogsInAsItDoesDirectly(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		plugins := []string{"BY"}
		if flavor == testbed.MySQL84 {
			plugins = []string{"WITH mysql_native_password BY", "WITH caching_sha2_password BY"}
		}
		passwords := []string{"", "short-pw", "exactly-twenty-bytes", strings.Repeat("long-pw", 28), "пароль-密码-é"}
		var users []string
		for i, plugin := range plugins {
			for j, password := range passwords {
				name := fmt.Sprintf("kind%d%d", i, j)
				tb.Check(db.Exec(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED %[2]s '%[3]s', %[1]s_2 IDENTIFIED %[2]s '%[3]s'; GRANT ALL ON `app%%`.* TO %[1]s, %[1]s_2", name, plugin, password)))
				users = append(users, fmt.Sprintf("%q: %q", name, password))
			}
		}
		env := "USERS={" + strings.Join(users, ",") + "}"
		// The proxies go first, while the server has none of these passwords cached.
		overTCP, overUnix := proxyTo(tb, db.Addr, ""), proxyTo(tb, db.Addr, "")
		got := []string{
			tb.PHP(loginsPHP, env, "PORT="+port(overTCP.tcp)),
			tb.PHP(loginsPHP, env, "SOCKET="+strings.TrimPrefix(overUnix.unix, "unix:")),
		}
		want := tb.PHP(loginsPHP, env, "PORT="+port(db.Addr))
		expectSameText(t, "over TCP", want, got[0])
		expectSameText(t, "over a unix socket", want, got[1])

		written := overTCP.Log()
		tb.Check(filepath.WalkDir(overTCP.StateDir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				written += readFile(t, path)
			}
			return err
		}))
		for _, password := range passwords[1:] {
			if strings.Contains(written, password) {
				t.Errorf("the password %q was written down", password)
			}
		}
	})
}

func TestTheCommandLineClientCanBeFirstToLogInToARareKindOfAccount(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		tb.Check(db.Exec(map[testbed.MySQLFlavor]string{
			testbed.MariaDB: "INSTALL SONAME 'auth_ed25519'; CREATE USER rare IDENTIFIED VIA ed25519 USING PASSWORD('pw')",
			testbed.MySQL84: "CREATE USER rare IDENTIFIED WITH sha256_password BY 'pw'",
		}[flavor]))
		for _, option := range []string{"--ssl", "--skip-ssl"} {
			proxy := proxyTo(tb, db.Addr, "")
			out, err := tb.Run(testbed.Command{Args: []string{
				"mariadb", "--no-defaults", option, "-h127.0.0.1", "-P" + port(proxy.tcp), "-urare", "-ppw", "-Ne", "SELECT CURRENT_USER()",
			}})
			if err != nil || out != "rare@%\n" {
				t.Errorf("%s: %q, %v", option, out, err)
			}
		}
	})
}

func TestTheCommandLineClientNeverSendsItsPasswordInClear(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	password := strings.Repeat("overheard", 28)
	tb.Check(db.Exec("CREATE USER careful IDENTIFIED BY '" + password + "'"))
	proxy := proxyTo(tb, db.Addr, "")
	heard := make(chan string, 1)
	tap := listen(tb, func(client net.Conn) {
		var sent strings.Builder
		splice(client, io.TeeReader(client, &sent), proxy.tcp)
		heard <- sent.String()
	})
	out, err := tb.Run(testbed.Command{Args: []string{
		"mariadb", "--no-defaults", "--ssl", "-h127.0.0.1", "-P" + port(tap), "-ucareful", "-p" + password, "-Ne", "SELECT 'in'",
	}})
	if tb.Check(err); out != "in\n" {
		t.Errorf("the client printed %q", out)
	}
	if sent := <-heard; !strings.Contains(sent, "SELECT 'in'") || strings.Contains(sent, "overheard") {
		t.Errorf("the client sent %q", sent)
	}
}

func TestChangesToAccountsReachNewLoginsWithinSixSeconds(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		tb.Check(db.Exec(`CREATE DATABASE guarded; CREATE TABLE guarded.t AS SELECT 7 AS a;
			CREATE USER changed IDENTIFIED BY 'old', dropped IDENTIFIED BY 'old', locked IDENTIFIED BY 'old',
				demoted IDENTIFIED BY 'old', evicted IDENTIFIED BY 'old';
			GRANT SELECT ON *.* TO demoted; GRANT SELECT ON guarded.* TO evicted`))
		proxy := proxyTo(tb, db.Addr, "")
		old := map[string]session{}
		for name, schema := range map[string]string{"changed": "", "dropped": "", "locked": "", "demoted": "", "evicted": "guarded"} {
			s, err := logIn(tb, proxy.unix, name, "old", schema)
			tb.Check(err)
			s.expect(t, "SELECT 1", "1")
			old[name] = s
		}
		tb.Check(db.Exec(`ALTER USER changed IDENTIFIED BY 'new'; DROP USER dropped; ALTER USER locked ACCOUNT LOCK;
			REVOKE SELECT ON *.* FROM demoted; REVOKE SELECT ON guarded.* FROM evicted`))
		_, err := logIn(tb, proxy.unix, "changed", "new", "")
		tb.Check(err)
		time.Sleep(5500 * time.Millisecond)

		for name, schema := range map[string]string{"changed": "", "dropped": "", "locked": "", "evicted": "guarded"} {
			_, direct := logIn(tb, db.Addr, name, "old", schema)
			_, err := logIn(tb, proxy.unix, name, "old", schema)
			expectCode(t, name, err, errorCode(direct))
		}
		demoted, err := logIn(tb, proxy.unix, "demoted", "old", "")
		tb.Check(err)
		_, err = demoted.value("SELECT a FROM guarded.t")
		expectCode(t, "a revoked global right", err, 1142)

		// Sessions that were already open go on, as they do directly, and their connections end with them.
		old["changed"].expect(t, "SELECT 2", "2")
		tb.Check(old["dropped"].Close())
		tb.Eventually(func() error {
			if n, err := db.Connections("dropped"); n > 0 || err != nil {
				return fmt.Errorf("the dropped user has %d connections: %w", n, err)
			}
			return nil
		})
	})
}

func TestAColdCrowdIsProvedOnce(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	relay := tb.Away(db.Addr, 5*time.Millisecond)
	proxy := proxyTo(tb, relay.Addr, "")
	began := time.Now()
	var crowd errgroup.Group
	for range 100 {
		crowd.Go(func() error {
			_, err := logIn(tb, proxy.unix, testbed.MySQLUser, testbed.MySQLPassword, "")
			return err
		})
	}
	tb.Check(crowd.Wait())
	// One more may have been opened for the greeting of the probe that saw the proxy start.
	if n, most := relay.Connections().Total, 2+int(time.Since(began)/(4*time.Second)); n > most {
		t.Errorf("100 logins opened %d connections", n)
	}
}

func TestAFullPoolStillProvesLoginsAndRecovers(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		proxy := proxyTo(tb, db.Addr, "pool_size = 1\nmax_connections = 1\nwait_timeout = \"1s\"")
		holder, waiter := appSession(tb, proxy.unix), appSession(tb, proxy.unix)
		tb.Check(holder.exec("BEGIN"))
		_, err := waiter.value("SELECT 1")
		expectCode(t, "a call with no connection to be had", err, 1040)
		tb.Check(holder.exec("COMMIT"))
		waiter.expect(t, "SELECT 1", "1")

		// A change through the proxy voids all proofs, and the next login has to wait its turn.
		_ = holder.exec("SET GLOBAL max_error_count = DEFAULT")
		tb.Check(holder.exec("BEGIN"))
		time.AfterFunc(100*time.Millisecond, func() { _ = holder.exec("COMMIT") })
		appSession(tb, proxy.unix).expect(t, "SELECT DATABASE()", "app")
	})
}

func TestTheProxysSystemUserIsNotLentToOthers(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	me, err := user.Current()
	tb.Check(err)
	tb.Check(db.Exec(fmt.Sprintf("CREATE USER IF NOT EXISTS '%[1]s'@localhost; ALTER USER '%[1]s'@localhost IDENTIFIED VIA unix_socket", me.Username)))
	proxy := proxyTo(tb, "unix:"+db.Socket, "")
	_, err = logIn(tb, proxy.tcp, me.Username, "anything", "")
	expectCode(t, "a client that could be anyone", err, 1045)
	_, err = logIn(tb, proxy.unix, me.Username, "anything", "") // the test runs as that same user
	tb.Check(err)
	appSession(tb, proxy.tcp).expect(t, "SELECT 1", "1")

	_, err = logIn(tb, proxyTo(tb, "unix:"+db.Socket, "lend_socket_auth = true").tcp, me.Username, "", "")
	tb.Check(err)
}

func TestListedUsersLogInWithoutHandingOverTheirPassword(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	file := tb.Path("password")
	tb.Check(os.WriteFile(file, []byte(testbed.MySQLPassword+"\n"), 0o600))
	listed := proxyTo(tb, db.Addr, `users = [{ name = "app", password_file = %q }]`, file)
	if _, err := oldClient(tb, listed.tcp, testbed.MySQLPassword); err != nil {
		t.Errorf("a listed user: %v", err)
	}
	if _, err := oldClient(tb, listed.tcp, "wrong"); err == nil {
		t.Error("a wrong password was accepted")
	}
	if _, err := oldClient(tb, proxyTo(tb, db.Addr, "").tcp, testbed.MySQLPassword); err == nil || !strings.Contains(err.Error(), "users setting") {
		t.Errorf("an unlisted user: %v", err)
	}
}
