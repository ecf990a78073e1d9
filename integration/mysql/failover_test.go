package mysql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// listen serves each connection to a new address with handle, and then closes it.
func listen(tb *testbed.T, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", tb.Addr())
	tb.Check(err)
	tb.OnClose(listener.Close)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				handle(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// balancer is one address that hides whichever server choose names for each new connection.
func balancer(tb *testbed.T, choose func() *testbed.MySQL) string {
	return listen(tb, func(client net.Conn) { splice(client, client, choose().Addr) })
}

// splice connects a client, and what it says, to an address, until either side closes.
func splice(client net.Conn, says io.Reader, address string) {
	server, err := testbed.Dial(address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	_, _ = io.Copy(server, says)
	_ = server.Close()
}

// awaitServer waits until new clients reach db.
func awaitServer(tb *testbed.T, proxy proxied, db *testbed.MySQL) (s session) {
	tb.Eventually(func() (err error) {
		if s, err = logIn(tb, proxy.unix, testbed.MySQLUser, testbed.MySQLPassword, testbed.MySQLSchema); err != nil {
			return err
		}
		if got, err := s.value("SELECT @@port"); got != port(db.Addr) {
			return errors.Join(fmt.Errorf("a new client reached port %q", got), err)
		}
		return nil
	})
	return s
}

// killOne kills one of the server's connections that meet a condition. It fails until there is none.
func killOne(db *testbed.MySQL, condition string) error {
	var id int
	err := db.Root.QueryRow("SELECT id FROM information_schema.processlist WHERE " + condition).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return errors.Join(fmt.Errorf("connection %d is open", id), err, db.Exec(fmt.Sprint("KILL ", id)))
}

func expectDisconnected(t *testing.T, s session) {
	t.Helper()
	if got, err := s.value("SELECT @@port"); err == nil {
		t.Errorf("a client of the old server went on, at port %s", got)
	}
}

func TestClientsStayWithOneServer(t *testing.T) { onEachServer(t, clientsStayWithOneServer) }

func clientsStayWithOneServer(t *testing.T, flavor testbed.MySQLFlavor) {
	tb := testbed.For(t)
	a, b := tb.MySQL(flavor), tb.MySQL(flavor)
	for _, db := range []*testbed.MySQL{a, b} {
		tb.Check(db.Exec("CREATE TABLE app.t (client INT)"))
	}
	promote := func(primary, replica *testbed.MySQL) {
		tb.Check(errors.Join(replica.Exec("SET GLOBAL read_only = 1"), primary.Exec("SET GLOBAL read_only = 0")))
	}

	t.Run("behind a balancer they read their own writes", func(t *testing.T) {
		tb := testbed.For(t)
		var turn atomic.Int64
		proxy := proxyTo(tb, balancer(tb, func() *testbed.MySQL { return []*testbed.MySQL{a, b}[turn.Add(1)%2] }), "pool_size = 4")
		var clients errgroup.Group
		for i := range 12 {
			s := appSession(tb, proxy.unix)
			clients.Go(func() error {
				for n := 1; n <= 20; n++ {
					if err := s.exec(fmt.Sprintf("INSERT INTO t VALUES (%d + SLEEP(0.002))", i)); err != nil {
						return err
					}
					if got, err := s.value("SELECT COUNT(*) FROM t WHERE client = ?", i); got != fmt.Sprint(n) {
						return errors.Join(fmt.Errorf("client %d wrote %d rows and read %s", i, n, got), err)
					}
				}
				return nil
			})
		}
		tb.Check(clients.Wait())
		if turn.Load() < 2 {
			t.Error("only one server was reached")
		}
	})

	t.Run("new ones follow the primary through a list of addresses", func(t *testing.T) {
		tb := testbed.For(t)
		promote(b, a)
		proxy := proxied{unix: "unix:" + tb.Path("mysql.sock")}
		proxy.Proxy = tb.Proxy("[[mysql]]\nlisten = [%q]\nupstream = [%q, %q, %q]", proxy.unix, tb.Addr(), a.Addr, b.Addr)
		writer, idle, inTransaction := appSession(tb, proxy.unix), appSession(tb, proxy.unix), appSession(tb, proxy.unix)
		idle.expect(t, "SELECT @@port", port(b.Addr))
		tb.Check(inTransaction.exec("BEGIN"))
		writer.expect(t, "SELECT @@port", port(b.Addr))

		promote(a, b)
		if writer.exec("INSERT INTO t VALUES (0)") == nil {
			t.Error("a client of the demoted primary has written")
		}
		next := appSession(tb, proxy.unix)
		next.expect(t, "SELECT @@port", port(a.Addr))
		tb.Check(next.exec("INSERT INTO t VALUES (0)"))
		for _, s := range []session{writer, idle, inTransaction} {
			expectDisconnected(t, s)
		}
	})

	t.Run("new ones follow an address that has moved", func(t *testing.T) {
		tb := testbed.For(t)
		promote(a, b)
		var primary atomic.Pointer[testbed.MySQL]
		primary.Store(a)
		proxy := proxyTo(tb, balancer(tb, primary.Load), "")
		old := awaitServer(tb, proxy, a)
		a.Kill()
		began := time.Now()
		tb.Eventually(func() error {
			if _, err := logIn(tb, proxy.unix, testbed.MySQLUser, testbed.MySQLPassword, ""); err == nil {
				return errors.New("logins go on though the server is down")
			}
			return nil
		})
		t.Logf("the outage showed after %v", time.Since(began))
		tb.Check(b.Exec("SET GLOBAL read_only = 0"))
		primary.Store(b)
		awaitServer(tb, proxy, b)
		expectDisconnected(t, old)
	})

	t.Run("a dead idle connection fails no call, and a dead transaction never goes on", func(t *testing.T) {
		tb := testbed.For(t)
		proxy := proxyTo(tb, b.Addr, "")
		inTransaction, idle := appSession(tb, proxy.unix), appSession(tb, proxy.unix)
		tb.Check(inTransaction.exec("BEGIN"))
		tb.Check(idle.exec("DO 1"))
		tb.Eventually(func() error { return killOne(b, "user = 'app'") })
		tb.Check(idle.exec("INSERT INTO t VALUES (99)"))
		expectDisconnected(t, inTransaction)
		idle.expect(t, "SELECT COUNT(*) FROM t WHERE client = 99", "1")
	})
}

func TestAnUpstreamThatIsDownIsNamed(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	nowhere := tb.Addr()
	proxy := proxyTo(tb, nowhere, "")
	out := tb.PHP(`<?php try { new PDO('mysql:host=127.0.0.1;port=' . getenv('PORT'), 'app', 'secret'); } catch (PDOException $e) { echo $e->getMessage(); }`,
		"PORT="+port(proxy.tcp))
	if !strings.Contains(out, "SQLSTATE[HY000] [2002] Connection refused") {
		t.Errorf("the client saw %q", out)
	}
	tb.Check(proxy.AwaitLog(nowhere))
}
