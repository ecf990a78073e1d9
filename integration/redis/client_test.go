// Package redis_test proves, with real servers and clients, that the Redis hook looks like a direct connection.
package redis_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// closed stands for the end of the connection where a reply is expected.
const closed = "<closed>"

// client speaks raw RESP.
type client struct {
	net.Conn
	t   testing.TB
	buf []byte
}

func dial(t testing.TB, addr string) *client {
	t.Helper()
	conn, err := testbed.Dial(addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &client{Conn: conn, t: t}
}

// frames encodes commands that are separated by semicolons, and whose arguments are separated by spaces.
func frames(commands string) string {
	var b []byte
	for command := range strings.SplitSeq(commands, ";") {
		b = resp.AppendRequest(b, strings.Fields(command)...)
	}
	return string(b)
}

// write ignores errors: a closed connection shows in the next read.
func (c *client) write(raw string) {
	_ = c.SetWriteDeadline(time.Now().Add(testbed.Patience))
	_, _ = io.WriteString(c, raw)
}

func (c *client) send(commands string) { c.write(frames(commands)) }

// read returns the next whole frame, or closed.
func (c *client) read() string {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(testbed.Patience))
	var scanner resp.Scanner
	for end := 0; ; {
		n, done, err := scanner.Scan(c.buf[end:])
		if err != nil {
			c.t.Errorf("malformed reply %.200q", c.buf)
			return closed
		}
		if end += n; done {
			frame := string(c.buf[:end])
			c.buf = c.buf[end:]
			return frame
		}
		if cap(c.buf)-len(c.buf) < 1024 {
			c.buf = append(make([]byte, 0, 2*len(c.buf)+8192), c.buf...)
		}
		n, err = c.Read(c.buf[len(c.buf):cap(c.buf)])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.t.Errorf("no reply after %.200q", c.buf)
		}
		if err != nil {
			return closed
		}
		c.buf = c.buf[:len(c.buf)+n]
	}
}

// do sends commands as one pipeline, and returns a reply for each.
func (c *client) do(commands string) (replies string) {
	c.t.Helper()
	c.send(commands)
	for range strings.Count(commands, ";") + 1 {
		replies += c.read()
	}
	return replies
}

// check reports an error unless the replies, written with spaces for CRLF, start with want.
func (c *client) check(commands, want string) error {
	c.t.Helper()
	if got := strings.ReplaceAll(c.do(commands), "\r\n", " "); !strings.HasPrefix(got, want) {
		return fmt.Errorf("%.200s: got %.300q, want %.300q", commands, got, want)
	}
	return nil
}

func (c *client) expect(commands, want string) {
	c.t.Helper()
	if err := c.check(commands, want); err != nil {
		c.t.Error(err)
	}
}

func (c *client) expectNext(want string) {
	c.t.Helper()
	if got := strings.ReplaceAll(c.read(), "\r\n", " "); !strings.HasPrefix(got, want) {
		c.t.Errorf("got %.300q, want %.300q", got, want)
	}
}

// info returns a number from INFO.
func (c *client) info(field string) int {
	c.t.Helper()
	_, rest, _ := strings.Cut(c.do("INFO"), "\n"+field+":")
	line, _, _ := strings.Cut(rest, "\r")
	n, err := strconv.Atoi(line)
	if err != nil {
		c.t.Fatalf("INFO %s: %v", field, err)
	}
	return n
}

// site is a server with a proxy in front.
type site struct {
	*testbed.T
	t      *testing.T
	server *testbed.Redis
	proxy  *testbed.Proxy
	admin  *client // a direct connection
}

// newSite starts a server with the given config lines, and a proxy with the given settings.
func newSite(t *testing.T, flavor testbed.RedisFlavor, settings string, lines ...string) *site {
	tb := testbed.For(t)
	server := tb.Redis(flavor, lines...)
	return &site{T: tb, t: t, server: server, proxy: startProxy(tb, server.Addr, settings), admin: dial(t, server.Addr)}
}

// startProxy listens on a unix socket and on a TCP port.
func startProxy(tb *testbed.T, upstream, settings string) *testbed.Proxy {
	return tb.Proxy("[[redis]]\nlisten = [%q, %q]\nupstream = %q\n%s", "unix:"+tb.Path("r.sock"), tb.Addr(), upstream, settings)
}

func via(t testing.TB, proxy *testbed.Proxy) *client { return dial(t, proxy.Listen["redis"][0]) }

func (s *site) dial() *client { return via(s.t, s.proxy) }

// await waits until a number in the server's INFO is in a range.
func (s *site) await(field string, low, high int) {
	s.t.Helper()
	s.Eventually(func() error {
		if n := s.admin.info(field); n < low || n > high {
			return fmt.Errorf("%s is %d, want %d to %d", field, n, low, high)
		}
		return nil
	})
}

func eachFlavor(t *testing.T, test func(*testing.T, testbed.RedisFlavor)) {
	t.Parallel()
	for _, flavor := range testbed.RedisFlavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, flavor)
		})
	}
}
