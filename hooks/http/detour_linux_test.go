package http

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// farm is a proxy, and servers on one port of several loopback addresses, which only Linux has.
type farm struct {
	*testing.T
	hook   *hook
	entry  net.Listener
	port   uint16
	token  string
	silent []io.Closer  // they outlast the hook, whose close must not wait for its dials to them
	heard  atomic.Int64 // how often any server has been spoken to
}

// given is the address that the clients ask for.
const given = "127.0.0.2"

func newFarm(t *testing.T, names zone, listed ...string) *farm {
	t.Parallel()
	f := &farm{T: t, entry: listen(t, "127.0.0.1:0")}
	t.Cleanup(func() {
		for _, silent := range f.silent {
			_ = silent.Close()
		}
	})
	f.hook = openHook(t, newTable())
	f.hook.names = newNameBook(names.lookup, hostList{names: listed})
	f.port = uint16(f.entry.Addr().(*net.TCPAddr).Port)
	f.token = f.hook.service.Runtime.Scripts.Start(0, "GET", "/").Token
	return f
}

func (f *farm) at(ip string) string { return fmt.Sprint(ip, ":", f.port) }

// serve answers each request on ip with that address.
func (f *farm) serve(ip string) *http.Server { return f.serveOn(listen(f.T, f.at(ip)), ip) }

func (f *farm) serveOn(listener net.Listener, reply string) *http.Server {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateActive {
				f.heard.Add(1)
			}
		},
	}
	go func() { _ = server.Serve(listener) }()
	f.Cleanup(func() { _ = server.Close() })
	return server
}

// silence fills the backlog of a listener on ip, which then ignores connections until it is served.
func (f *farm) silence(ip string) net.Listener {
	listener, err := net.Listen("tcp", f.at(ip))
	must(f.T, err)
	f.silent = append(f.silent, listener)
	raw, err := listener.(*net.TCPListener).SyscallConn()
	must(f.T, err)
	must(f.T, raw.Control(func(fd uintptr) { must(f.T, syscall.Listen(int(fd), 0)) }))
	for range 8 {
		conn, err := net.DialTimeout("tcp", f.at(ip), headStart)
		if err != nil {
			return listener
		}
		f.silent = append(f.silent, conn)
	}
	f.Skip("this kernel has no bound on a backlog")
	return nil
}

// open asks for the given address by SOCKS5, and returns nil if that is refused.
func (f *farm) open() net.Conn {
	conn, err := net.Dial("tcp", f.entry.Addr().String())
	must(f.T, err)
	f.Cleanup(func() { _ = conn.Close() })
	accepted, err := f.entry.Accept()
	must(f.T, err)
	f.hook.service.Admit(accepted)
	must(f.T, conn.SetDeadline(time.Now().Add(patience)))
	request := fmt.Appendf(nil, "\x05\x01\x02\x01%c%s\x01x\x05\x01\x00\x01%s", len(f.token), f.token, netip.MustParseAddr(given).AsSlice())
	_, err = conn.Write(binary.BigEndian.AppendUint16(request, f.port))
	must(f.T, err)
	var reply [14]byte
	_, err = io.ReadFull(conn, reply[:])
	if must(f.T, err); reply[5] != 0 {
		return nil
	}
	return conn
}

// expect sends a request, and checks who answers it: an address, "refused" or "closed".
func (f *farm) expect(conn net.Conn, host, want string) {
	f.Helper()
	got := "refused"
	if conn != nil {
		_, _ = fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host)
		got = "closed"
		if reply, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
			body, _ := io.ReadAll(reply.Body)
			got, _ = string(body), reply.Body.Close()
		}
	}
	if got != want {
		f.Errorf("Host %q: got %s, want %s", host, got, want)
	}
}

func TestEachRequestOnAStandInMustBearItsName(t *testing.T) {
	f := newFarm(t, zone{"a.test": "127.0.0.2 127.0.0.3 127.0.0.4", "alone.test": given, "moved.test": "127.0.0.4"}, "a.test")
	f.serve("127.0.0.4")
	for _, other := range []string{given, "alone.test", "moved.test", "unknown.test", ""} {
		f.expect(f.open(), other, "closed")
		conn := f.open()
		f.expect(conn, f.at("A.test"), "127.0.0.4")
		f.expect(conn, "a.test", "127.0.0.4")
		f.expect(conn, other, "closed")
	}
}

func TestAProtocolWithNoNameSendsNothingToAStandIn(t *testing.T) {
	f := newFarm(t, zone{"a.test": "127.0.0.2 127.0.0.3"}, "a.test")
	f.serve("127.0.0.3")
	for _, words := range []string{"\x00secret\r\n\r\n", "\x16\x03\x01\x00\x04\x01\x00\x00\x00"} {
		conn := f.open()
		_, _ = io.WriteString(conn, words)
		if reply, err := io.ReadAll(conn); len(reply) > 0 || err != nil || f.heard.Load() > 0 {
			t.Errorf("%q: got %q, %v, and the stand-in heard %d", words, reply, err, f.heard.Load())
		}
	}
}

func TestNamesOnASharedAddressEachGoToTheirOwn(t *testing.T) {
	f := newFarm(t, zone{"a.test": "127.0.0.2 127.0.0.3", "b.test": "127.0.0.2 127.0.0.4"}, "a.test")
	f.serve("127.0.0.3")
	f.serve("127.0.0.4")
	conn := f.open()
	f.expect(conn, "b.test", "127.0.0.4")
	f.expect(conn, "a.test", "127.0.0.3")
}

func TestANameIsKnownOnceItHasBeenSeen(t *testing.T) {
	f := newFarm(t, zone{"a.test": "127.0.0.2 127.0.0.3"})
	f.serve("127.0.0.3")
	f.expect(f.open(), "a.test", "refused")
	first := f.serve(given)
	f.expect(f.open(), "a.test", given)
	must(t, first.Close())
	f.expect(f.open(), "a.test", "127.0.0.3")
	f.token = "of-no-script"
	f.expect(f.open(), "a.test", "refused")
}

func TestSilentAddressesAreOutrunAndGatherNoDials(t *testing.T) {
	f := newFarm(t, zone{"a.test": "127.0.0.2 127.0.0.3 127.0.0.4"}, "a.test")
	f.silence(given)
	f.silence("127.0.0.3")
	f.serve("127.0.0.4")
	f.expect(f.open(), "a.test", "127.0.0.4")
	if wait := f.hook.headStartOf(endpoint{address: socket.TCP(f.at(given))}); wait != 0 {
		t.Errorf("the next call would wait for %v", wait)
	}
	const calls = 20
	for range calls {
		f.expect(f.open(), "a.test", "127.0.0.4")
	}
	if stats := f.hook.service.Stats; stats.Dials.Load() >= calls/2 || stats.Failed.Load() > 0 {
		t.Errorf("%d dials, and %d calls counted as failed", stats.Dials.Load(), stats.Failed.Load())
	}
}

func TestAnAddressThatIsOnlySlowStillGetsItsOwnCalls(t *testing.T) {
	f := newFarm(t, zone{"a.test": "127.0.0.2 127.0.0.3"}, "a.test")
	slow := f.silence(given)
	f.serve("127.0.0.3")
	conn := f.open()
	f.serveOn(slow, given)
	f.expect(conn, given, given)
}
