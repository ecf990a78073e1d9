package http

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestCheckSaysHowEachUpstreamAnswers(t *testing.T) {
	t.Parallel()
	tb, trusted := testbed.For(t), origins(t)
	origin := func(cert *testbed.Cert, http2 bool) string {
		return fmt.Sprintf("upstream = %q", tb.Origin(testbed.OriginOptions{Handler: http.NotFoundHandler(), Cert: cert, HTTP2: http2}).URL)
	}
	var config string
	var wants []string
	for settings, want := range map[string]string{
		origin(nil, false):                                   "accepts connections",
		origin(trusted.cert, false):                          "HTTP/1.1 over TLS 1.3, certificate valid until",
		origin(trusted.cert, true):                           "HTTP/2 over TLS 1.3",
		origin(tb.Cert(tb.CA()), false):                      "name it in ca_file",
		fmt.Sprintf(`upstream = "http://%s"`, tb.Addr()):     "start the server",
		fmt.Sprintf(`parent_proxy = "http://%s"`, tb.Addr()): "parent proxy: ",
		`overlap = ["https://a.test/v1/"]`:                   "HTTPS to a.test is tunnelled",
	} {
		config += fmt.Sprintf("[[http]]\nlisten = [%q]\nca_file = %q\n%s\n", tb.Addr(), trusted.ca.File, settings)
		wants = append(wants, want)
	}
	p, err := tb.NewProxy(config)
	check(t, err)
	_, err = p.Run("check")
	for _, want := range append(wants, "problems found: 3") {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}

func TestAStopOrAnUpgradeFinishesCallsTunnelsAndStartedCalls(t *testing.T) {
	t.Parallel()
	for signal, logged := range map[syscall.Signal]string{syscall.SIGTERM: "stopping", syscall.SIGUSR2: "upgraded"} {
		p, origin := ownProxy(t, ""), newPuppet(t, anyPort, nil)
		kept := p.open(t, origin.addr).send(get)
		keptUp := origin.accept().expect(get).send("HTTP/1.1 200 OK\nContent-Length: 4\n\nha")
		starter := p.open(t, origin.addr)
		ticket := start(starter, post)
		startedUp := origin.accept().expect(post)
		tunnel := p.open(t, origin.addr).send("\x00ping")
		tunnelUp := origin.accept().expect("\x00ping")

		check(t, p.Signal(signal))
		awaitLog(t, p, logged)
		time.Sleep(100 * time.Millisecond)
		keptUp.send("lf")
		kept.expectReply(http.StatusOK, "half").send(get)
		keptUp.expect(get).send(ok)
		if reply, _ := kept.reply(); !reply.Close {
			t.Errorf("after %v, a keep-alive client was not told to close", signal)
		}
		startedUp.send(ok)
		check(t, starter.send(with(post, "Hookproxy-Claim: "+ticket)).expect(ok).Close())
		check(t, tunnelUp.send("pong").Close())
		check(t, tunnel.expect("pong").Close())
		check(t, p.Wait())
	}
}

func TestATunnelIsTimedOnlyWhileItAwaitsAnAnswer(t *testing.T) {
	t.Parallel()
	tb, origin := testbed.For(t), newPuppet(t, anyPort, nil)
	addr := tb.Addr()
	p := proxy{tb.Proxy("slow_call = \"900ms\"\n[[http]]\nlisten = [%q]\ncall_timeout = \"1s\"", addr), addr}
	c := p.open(t, origin.addr).send("\x00one")
	up := origin.accept().expect("\x00one").send("1")
	c.expect("1")
	time.Sleep(1300 * time.Millisecond)
	c.send("two")
	up.expect("two")
	if strings.Contains(p.Log(), "slow call") {
		t.Error("an idle tunnel was logged as slow")
	}
	_ = c.expectEnd()
	awaitLog(t, p, "call_timeout")
}

func TestAHandshakeThatHangsHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	origin := newPuppet(t, anyPort, nil)
	p := ownProxy(t, "upstream = %q", "https://"+origin.addr)
	c := dial(t, p.addr).send(get)
	origin.accept() // and never answered
	up := newWire(t, tls.Server(origin.accept().Conn, &tls.Config{Certificates: []tls.Certificate{origins(t).cert.TLS}}))
	up.head()
	up.send(ok)
	c.expect(ok)
}
