package mysql_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

func framed(seq byte, payload string) string {
	return string(wire.AppendHeader(nil, len(payload), seq)) + payload
}

func readPacket(conn net.Conn) ([]byte, error) {
	header := make([]byte, wire.HeaderSize)
	if _, err := io.ReadFull(conn, header); err != nil {
		return nil, err
	}
	length, _ := wire.Header(header)
	p := make([]byte, length)
	if _, err := io.ReadFull(conn, p); err != nil {
		return nil, err
	}
	if wire.IsError(p) {
		return nil, wire.ParseError(p)
	}
	return p, nil
}

func greeted(tb *testbed.T, address string) (net.Conn, wire.Greeting) {
	conn, err := testbed.Dial(address)
	tb.Check(err)
	tb.OnClose(func() error { _ = conn.Close(); return nil })
	tb.Check(conn.SetDeadline(time.Now().Add(testbed.Patience)))
	p, err := readPacket(conn)
	tb.Check(err)
	greeting, err := wire.ParseGreeting(p)
	tb.Check(err)
	return conn, greeting
}

// oldClient logs in as clients did before there were plugins.
func oldClient(tb *testbed.T, address, password string) (net.Conn, error) {
	conn, greeting := greeted(tb, address)
	login := wire.Login{
		Capabilities: mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_SECURE_CONNECTION, Collation: 45,
		User: testbed.MySQLUser, Auth: mysql.CalcNativePassword(greeting.Scramble[:], []byte(password)),
	}
	_, err := io.WriteString(conn, framed(1, string(login.Append(nil))))
	tb.Check(err)
	_, err = readPacket(conn)
	return conn, err
}

func TestABadClientEndsOnlyItself(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	proxy := proxyTo(tb, db.Addr, "")
	bystander := appSession(tb, proxy.tcp)
	full := strings.Repeat("x", wire.MaxPayload)
	for name, c := range map[string]struct {
		loggedIn bool
		sends    []string
		code     uint16 // 0 for a close
	}{
		"a web browser":        {false, []string{"GET / HTTP/1.1\r\n\r\n"}, 1156},
		"a short login":        {false, []string{framed(1, "\x00\x82\x00\x00\x01")}, 1043},
		"a huge login":         {false, []string{"\xff\xff\xff\x01"}, 1153},
		"a cut call":           {true, []string{framed(0, "\x03SELECT 1")[:9]}, 0},
		"a call out of order":  {true, []string{framed(7, "\x03SELECT 1")}, 1156},
		"an empty call":        {true, []string{framed(0, "")}, 1047},
		"an unknown command":   {true, []string{framed(0, "\xee")}, 1047},
		"a replica":            {true, []string{framed(0, "\x12\x04\x00\x00\x00")}, 1235},
		"an unknown statement": {true, []string{framed(0, "\x17\x09\x00\x00\x00")}, 1243},
		"a call without end":   {true, []string{framed(0, full), framed(1, full), framed(2, full), framed(3, full), framed(4, full), framed(5, full), framed(6, full), framed(7, full), "\xff\xff\xff\x08"}, 1153},
	} {
		conn, _ := greeted(tb, proxy.tcp)
		var err error
		if c.loggedIn {
			conn, err = oldClient(tb, proxy.tcp, testbed.MySQLPassword)
			tb.Check(err)
		}
		for _, data := range c.sends {
			_, err = io.WriteString(conn, data)
			tb.Check(err)
		}
		tb.Check(conn.(*net.TCPConn).CloseWrite())
		_, err = readPacket(conn)
		if refusal, _ := errors.AsType[*wire.Error](err); c.code == 0 && !errors.Is(err, io.EOF) || c.code != 0 && (refusal == nil || refusal.Code != c.code) {
			t.Errorf("%s: got %v; want error %d", name, err, c.code)
		}
		bystander.expect(t, "SELECT 1", "1")
	}
}

func TestABadGreetingFailsTheLogin(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	good := wire.Greeting{Version: "8.4.0", Capabilities: mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_PLUGIN_AUTH, Plugin: mysql.AUTH_NATIVE_PASSWORD}
	greeting := framed(0, string(good.Append(nil)))
	var script atomic.Pointer[[]string]
	var leaked atomic.Bool
	script.Store(&[]string{})
	proxy := proxyTo(tb, listen(tb, func(conn net.Conn) {
		for _, data := range *script.Load() {
			_, _ = io.WriteString(conn, data)
			p, _ := readPacket(conn)
			leaked.CompareAndSwap(false, bytes.Contains(p, []byte("secret")))
		}
	}), `connect_timeout = "500ms"`)
	for _, says := range [][]string{
		{},
		{""},
		{"SSH-2.0-OpenSSH_9.2\r\n"},
		{framed(0, "\x0a8.4")},
		{greeting, framed(2, "")},
		{greeting, framed(2, "\xfe")},
		{greeting, framed(2, "\x01not a key")},
		{greeting, framed(2, "\xfemysql_clear_password\x00")},
	} {
		script.Store(&says)
		_, err := logIn(tb, proxy.unix, "app", "secret", "")
		expectCode(t, strings.Join(says, " "), err, 2002)
	}
	if leaked.Load() {
		t.Error("the password was sent in clear text")
	}
}

func TestABadReplyEndsOnlyItsClient(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	var reply atomic.Pointer[string]
	var spoiled atomic.Int32
	// This relay answers a marked call itself, and hangs up.
	proxy := proxyTo(tb, listen(tb, func(conn net.Conn) {
		server, err := testbed.Dial(db.Addr)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(conn, server) }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := conn.Read(buffer)
			if bytes.Contains(buffer[:n], []byte("spoil")) {
				spoiled.Add(1)
				_, _ = io.WriteString(conn, *reply.Load())
				return
			}
			if _, _ = server.Write(buffer[:n]); err != nil {
				return
			}
		}
	}), "")
	bystander := appSession(tb, proxy.unix)
	head := framed(1, "\x01") + framed(2, "\x03def\x00\x00\x00\x01a\x00\x0c\x3f\x00\x15\x00\x00\x00\x08\x81\x00\x00\x00\x00")
	replies := []string{
		"", "\x07\x00", framed(1, ""), framed(9, "\x00\x00\x00\x02\x00\x00\x00"), framed(1, "\x00"), framed(1, "\xff"),
		framed(1, "\xfe\xff\xff\xff\xff\xff\xff\xff\xff"), framed(1, "\xfb/etc/passwd"), "\xff\xff\xff\x01x",
		head, head + framed(3, "") + "x", head + framed(3, "\x011"), head + "\xff\xff\xff\x03x", head + framed(3, "\xfe"),
	}
	for _, bad := range replies {
		reply.Store(&bad)
		if err := appSession(tb, proxy.unix).exec("SELECT 'spoil'"); err == nil {
			t.Errorf("the reply %q passed for a whole one", bad)
		}
		bystander.expect(t, "SELECT 1", "1")
	}
	if int(spoiled.Load()) != len(replies) {
		t.Errorf("%d calls reached the upstream %d times", len(replies), spoiled.Load())
	}
}
