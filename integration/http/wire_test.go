package http

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// wire is one end of a connection, on which a test speaks byte for byte.
type wire struct {
	net.Conn
	t      testing.TB
	in     *bufio.Reader
	socket net.Conn // under any TLS
}

func newWire(t testing.TB, conn net.Conn) *wire {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testbed.Patience))
	w := &wire{Conn: conn, t: t, in: bufio.NewReader(conn), socket: conn}
	if secured, ok := conn.(*tls.Conn); ok {
		w.socket = secured.NetConn()
	}
	return w
}

func dial(t testing.TB, addr string) *wire {
	t.Helper()
	conn, err := testbed.Dial(addr)
	if err != nil {
		t.Fatal(err)
	}
	return newWire(t, conn)
}

// crlf lets a test write line ends as "\n".
func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func (w *wire) send(text string) *wire {
	w.t.Helper()
	if _, err := io.WriteString(w, crlf(text)); err != nil {
		w.t.Fatal(err)
	}
	return w
}

func (w *wire) expect(text string) *wire {
	w.t.Helper()
	want := crlf(text)
	for i := range len(want) {
		if c, err := w.in.ReadByte(); err != nil || c != want[i] {
			rest, _ := w.in.Peek(w.in.Buffered())
			w.t.Fatalf("got %q (%v), want %q", want[:i]+string(c)+string(rest), err, want)
		}
	}
	return w
}

// head reads a head, and returns it with "\n" for line ends.
func (w *wire) head() string {
	w.t.Helper()
	var head string
	for !strings.HasSuffix(head, "\n\n") {
		line, err := w.in.ReadString('\n')
		if err != nil {
			w.t.Fatalf("after %q: %v", head+line, err)
		}
		head += strings.Replace(line, "\r\n", "\n", 1)
	}
	return head
}

func (w *wire) reply() (*http.Response, string) {
	w.t.Helper()
	reply, err := http.ReadResponse(w.in, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	body, err := io.ReadAll(reply.Body)
	if err := errors.Join(err, reply.Body.Close()); err != nil {
		w.t.Fatal(err)
	}
	return reply, string(body)
}

func (w *wire) expectReply(status int, body string) *wire {
	w.t.Helper()
	if reply, got := w.reply(); reply.StatusCode != status || !strings.Contains(got, body) {
		w.t.Fatalf("got %s with %q, want %d with %q", reply.Status, got, status, body)
	}
	return w
}

// expectEnd wants the connection to end with no further byte, and returns how it did.
func (w *wire) expectEnd() error {
	w.t.Helper()
	rest, err := io.ReadAll(w.in)
	if timeout, ok := errors.AsType[net.Error](err); len(rest) > 0 || ok && timeout.Timeout() {
		w.t.Fatalf("got %q (%v), want the connection's end", rest, err)
	}
	return err
}

func (w *wire) reset() {
	_ = w.socket.(*net.TCPConn).SetLinger(0)
	_ = w.socket.Close()
}

func (w *wire) startTLS(config *tls.Config) (*wire, error) {
	secured := tls.Client(w.Conn, config)
	return newWire(w.t, secured), secured.Handshake()
}

// puppet is an origin whose every byte the test writes.
type puppet struct {
	t        testing.TB
	addr     string
	listener net.Listener
	conns    chan net.Conn
	accepted atomic.Int32
}

// newPuppet listens on addr, with TLS if cert is not nil.
func newPuppet(t testing.TB, addr string, cert *testbed.Cert) *puppet {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	p := &puppet{t: t, addr: listener.Addr().String(), listener: listener, conns: make(chan net.Conn, 64)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.accepted.Add(1)
			if cert != nil {
				secured := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{cert.TLS}})
				if conn = secured; secured.Handshake() != nil {
					continue
				}
			}
			p.conns <- conn
		}
	}()
	return p
}

func (p *puppet) accept() *wire {
	p.t.Helper()
	select {
	case conn := <-p.conns:
		return newWire(p.t, conn)
	case <-time.After(testbed.Patience):
		p.t.Fatal("no connection came")
		return nil
	}
}

func (p *puppet) expectConnections(want int32) {
	p.t.Helper()
	if got := p.accepted.Load(); got != want {
		p.t.Fatalf("the origin saw %d connections, want %d", got, want)
	}
}
