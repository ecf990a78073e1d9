package http

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	anyPort = "127.0.0.1:0"
	// listed is intercepted by every forward proxy here, and unlisted by none.
	listed, unlisted = "api.listed.test", "unlisted.test"
	ok               = "HTTP/1.1 200 OK\nContent-Length: 2\n\nok"
	get              = "GET / HTTP/1.1\nHost: a.test\n\n"
)

// pki is the origins' authority, and a certificate for all their names.
type pki struct {
	ca   *testbed.CA
	cert *testbed.Cert
}

func origins(t testing.TB) pki {
	return testbed.Once(t, "pki", func(tb *testbed.T) pki {
		ca := tb.CA()
		return pki{ca, tb.Cert(ca, listed, unlisted, "localhost", "127.0.0.1")}
	})
}

// proxy is a running hookproxy with one table.
type proxy struct {
	*testbed.Proxy
	addr string
}

func startProxy(tb *testbed.T, trusted pki, settings string) proxy {
	addr := tb.Addr()
	return proxy{tb.Proxy("[[http]]\nlisten = [%q]\nca_file = %q\n%s", addr, trusted.ca.File, settings), addr}
}

const intercepting = "intercept = [\"*.listed.test\"]\nhook_streams = true\n"

func ownProxy(t testing.TB, format string, args ...any) proxy {
	return startProxy(testbed.For(t), origins(t), fmt.Sprintf(format, args...))
}

func sharedProxy(t testing.TB) proxy {
	trusted := origins(t)
	return testbed.Once(t, "forward", func(tb *testbed.T) proxy { return startProxy(tb, trusted, intercepting) })
}

func (p proxy) caFile() string { return filepath.Join(p.StateDir, "ca.pem") }

// trust accepts the proxy's CA alone, so a handshake with it proves interception.
func (p proxy) trust(t testing.TB, name string) *tls.Config {
	pem, err := os.ReadFile(p.caFile())
	check(t, err)
	config := &tls.Config{ServerName: name, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(pem)
	return config
}

// socks asks for addr, and returns the reply's code.
func (p proxy) socks(t testing.TB, addr, password string) (*wire, byte) {
	t.Helper()
	to := netip.MustParseAddrPort(addr)
	w := dial(t, p.addr)
	request := fmt.Appendf(nil, "\x05\x01\x02\x01\x05token%c%s\x05\x01\x00\x01%s", len(password), password, to.Addr().AsSlice())
	_, err := w.Write(binary.BigEndian.AppendUint16(request, to.Port()))
	check(t, err)
	var reply [10]byte
	_, err = io.ReadFull(w.expect("\x05\x02\x01\x00").in, reply[:])
	check(t, err)
	return w, reply[1]
}

func (p proxy) open(t testing.TB, addr string) *wire {
	t.Helper()
	w, code := p.socks(t, addr, "x")
	if code != 0 {
		t.Fatalf("SOCKS5 reply %d", code)
	}
	return w
}

func (p proxy) connect(t testing.TB, addr string) *wire {
	t.Helper()
	return dial(t, p.addr).send("CONNECT " + addr + " HTTP/1.1\nHost: " + addr + "\n\n").expect("HTTP/1.1 200 Connection established\n\n")
}

func secure(w *wire, config *tls.Config) *wire {
	w.t.Helper()
	secured, err := w.startTLS(config)
	check(w.t, err)
	return secured
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func awaitLog(t testing.TB, p proxy, text string) {
	t.Helper()
	check(t, p.AwaitLog(text))
}

// everyWay runs a test for each way to a puppet that leaves Host alone. client opens a new client each time.
func everyWay(t *testing.T, test func(t *testing.T, origin *puppet, client func() *wire)) {
	t.Parallel()
	p := sharedProxy(t)
	for name, open := range map[string]func(testing.TB, string) *wire{"SOCKS5": p.open, "CONNECT": p.connect} {
		t.Run(name, func(t *testing.T) {
			origin := newPuppet(t, anyPort, nil)
			test(t, origin, func() *wire { return open(t, origin.addr) })
		})
		t.Run(name+" intercepted", func(t *testing.T) {
			origin := newPuppet(t, anyPort, origins(t).cert)
			test(t, origin, func() *wire { return secure(open(t, origin.addr), p.trust(t, listed)) })
		})
	}
}
