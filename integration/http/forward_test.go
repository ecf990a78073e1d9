package http

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestOtherProtocolsAreTunnelled(t *testing.T) {
	t.Parallel()
	p, origin := sharedProxy(t), newPuppet(t, anyPort, nil)
	c := p.open(t, origin.addr)
	up := origin.accept().send("220 the server speaks first\n")
	c.expect("220 the server speaks first\n").send(get)
	check(t, c.Conn.(*net.TCPConn).CloseWrite())
	check(t, up.expect(get).expectEnd())
	_ = up.send("after the half close").Close()
	check(t, c.expect("after the half close").expectEnd())

	warm(origin, p.open(t, origin.addr)) // which no tunnel may take
	for _, opening := range []string{"PRI * HTTP/2.0\n\n", "GET http://a/ HTTP/1.1\nProxy-Authorization: a\n\n", "\x00\x01"} {
		c := p.connect(t, origin.addr).send(opening)
		origin.accept().expect(opening).reset()
		if c.expectEnd() == nil {
			t.Error("a reset arrived as a close")
		}
	}
}

func TestHTTPSIsTunnelledUnlessItCanBeOpenedUnnoticed(t *testing.T) {
	t.Parallel()
	p, trusted := ownProxy(t, intercepting), origins(t) // it remembers these ports
	for name, c := range map[string]struct {
		host, password string
		clientCA       *testbed.CA
		version        uint16
	}{
		"an unlisted host":                 {unlisted, "x", nil, 0},
		"a client that asks for a tunnel":  {listed, "tunnel", nil, 0},
		"a client certificate":             {listed, "x", trusted.ca, 0},
		"a client certificate, by TLS 1.2": {listed, "x", trusted.ca, tls.VersionTLS12},
	} {
		t.Run(name, func(t *testing.T) {
			origin := testbed.For(t).Origin(testbed.OriginOptions{Cert: trusted.cert, ClientCA: c.clientCA, HTTP2: true, Handler: http.NotFoundHandler()})
			for range 2 {
				w, _ := p.socks(t, origin.Addr, c.password)
				config := &tls.Config{ServerName: c.host, RootCAs: trusted.ca.Pool, Certificates: []tls.Certificate{trusted.cert.TLS}, MaxVersion: c.version}
				secure(w, config).send(get).expectReply(http.StatusNotFound, "")
			}
		})
	}
	awaitLog(t, p, "add the host to intercept")
}

func TestABadUpstreamCertificateIsNeverAccepted(t *testing.T) {
	t.Parallel()
	p, tb := ownProxy(t, intercepting), testbed.For(t)
	expired, err := origins(t).ca.IssueUntil(time.Now().Add(-time.Minute), listed)
	check(t, err)
	for cause, cert := range map[string]*testbed.Cert{
		"name it in ca_file": tb.Cert(tb.CA(), listed),
		"not " + listed:      tb.Cert(origins(t).ca, "other.test"),
		"has expired":        expired,
	} {
		origin := tb.Origin(testbed.OriginOptions{Cert: cert, Handler: http.NotFoundHandler()})
		if _, err := p.open(t, origin.Addr).startTLS(p.trust(t, listed)); err == nil || !strings.Contains(err.Error(), "x509") {
			t.Errorf("%s: the client's handshake gave %v", cause, err)
		}
		if careless, err := p.open(t, origin.Addr).startTLS(&tls.Config{ServerName: listed, InsecureSkipVerify: true}); err == nil {
			_, _ = io.WriteString(careless, crlf(get))
			_ = careless.expectEnd()
		}
		if awaitLog(t, p, cause); origin.Requests() > 0 {
			t.Errorf("%s: a request got through", cause)
		}
	}
}

func TestAConnectionServesOnlyTheNameThatItWasVerifiedFor(t *testing.T) {
	t.Parallel()
	p, origin := sharedProxy(t), newPuppet(t, anyPort, origins(t).cert)
	warm(origin, secure(p.open(t, origin.addr), p.trust(t, listed)))
	if _, err := p.open(t, origin.addr).startTLS(p.trust(t, "other.listed.test")); err == nil {
		t.Fatal("a name that the origin has no certificate for was served")
	}
}

func TestAClientThatRejectsTheCAIsLoggedWithTheFix(t *testing.T) {
	t.Parallel()
	p, origin := sharedProxy(t), newPuppet(t, anyPort, origins(t).cert)
	if _, err := p.open(t, origin.addr).startTLS(&tls.Config{ServerName: listed, RootCAs: origins(t).ca.Pool}); err == nil {
		t.Fatal("the host was not intercepted")
	}
	awaitLog(t, p, p.caFile())
}

func TestStreamsReachTheConnectHostWhateverNameTheySend(t *testing.T) {
	t.Parallel()
	p, tb := sharedProxy(t), testbed.For(t)
	streams := func(to *puppet) *wire {
		return dial(t, p.addr).send("CONNECT " + to.addr + " HTTP/1.0\n\n").expect("HTTP/1.0 200 Connection established\n\n")
	}
	origin := newPuppet(t, anyPort, origins(t).cert)
	warm(origin, secure(streams(origin), p.trust(t, "stale.test")))

	impostor := newPuppet(t, anyPort, tb.Cert(origins(t).ca, "stale.test"))
	config := p.trust(t, "stale.test")
	config.RootCAs.AddCert(origins(t).ca.TLS.Leaf)
	if _, err := streams(impostor).startTLS(config); err == nil {
		t.Error("a certificate for the stale name passed for the CONNECT host")
	}

	// A CA that only the site knows is for the site to judge.
	private := tb.CA()
	origin = newPuppet(t, anyPort, tb.Cert(private))
	warm(origin, secure(streams(origin), &tls.Config{ServerName: "127.0.0.1", RootCAs: private.Pool}))
}

func TestOwnListenersAreRefusedButForRoutes(t *testing.T) {
	t.Parallel()
	tb, origin := testbed.For(t), newPuppet(t, anyPort, nil)
	route, second, loop := tb.Addr(), tb.Addr(), tb.Addr()
	p := ownProxy(t, "[[http]]\nlisten = [%q]\nupstream = %q\n[[http]]\nlisten = [%q]\n[[http]]\nlisten = [%q]\nupstream = %q",
		route, "http://"+origin.addr, second, loop, "http://"+loop)
	port := testbed.Port(p.addr)
	for _, own := range []string{p.addr, second, fmt.Sprint("localhost:", port), fmt.Sprint("0.0.0.0:", port), fmt.Sprint("[::ffff:127.0.0.1]:", port)} {
		dial(t, p.addr).send("CONNECT "+own+" HTTP/1.1\n\n").expectReply(http.StatusForbidden, "own listeners")
	}
	dial(t, loop).send(get).expectReply(http.StatusForbidden, "own listeners")
	c := p.open(t, route).send(get)
	up := origin.accept()
	up.head()
	up.send(ok)
	c.expect(ok)
}

func TestAListenerOffLoopbackReachesNoLoopbackTarget(t *testing.T) {
	t.Parallel()
	tb, origin := testbed.For(t), newPuppet(t, anyPort, nil)
	local, open := proxy{addr: tb.Addr()}, proxy{addr: tb.Addr()}
	tb.Proxy("[[http]]\nlisten = [%q, \"0.0.0.0:%d\"]\nallow = [\"127.0.0.0/8\"]", local.addr, testbed.Port(open.addr))
	warm(origin, local.open(t, origin.addr)) // a pooled connection must not open the way either
	if _, code := open.socks(t, origin.addr, "x"); code != 2 {
		t.Errorf("SOCKS5 reply %d, want 2 for not allowed", code)
	}
	for _, host := range []string{"127.0.0.1", "localhost", "0.0.0.0"} {
		request := fmt.Sprintf("GET http://%s:%d/ HTTP/1.0\n\n", host, testbed.Port(origin.addr))
		dial(t, open.addr).send(request).expectReply(http.StatusForbidden, "loopback")
	}
	origin.expectConnections(1)
}

func TestAParentProxyCarriesRequestsAndTunnels(t *testing.T) {
	t.Parallel()
	tb, parent := testbed.For(t), newPuppet(t, anyPort, nil)
	p := ownProxy(t, "%sparent_proxy = %q\nparent_except = []\nparent_auth_file = %q", intercepting, "http://"+parent.addr, tb.File("login", "me:pw\n"))
	const login = "Proxy-Authorization: Basic bWU6cHc=\n"
	target := tb.Addr() // nothing listens there
	named := fmt.Sprint("localhost:", testbed.Port(target))

	c := p.open(t, target).send("GET /a HTTP/1.1\nHost: " + named + "\n\n")
	parent.accept().expect("GET http://" + named + "/a HTTP/1.1\n" + login + "Host: " + named + "\n\n").send(ok)
	c.expect(ok)

	tunnel := func(reply string) *wire {
		up := parent.accept()
		if head := up.head(); !strings.HasPrefix(head, "CONNECT "+target+" ") || !strings.Contains(head, login) {
			t.Fatalf("the parent got %q", head)
		}
		return up.send(reply)
	}
	c = p.open(t, target)
	tunnel("HTTP/1.1 200 OK\n\n220 banner\n")
	c.expect("220 banner\n")

	c = p.open(t, target).send("\x00")
	tunnel("HTTP/1.1 403 No\nContent-Length: 0\n\n")
	_ = c.expectEnd()
	awaitLog(t, p, "parent proxy")

	c = dial(t, p.addr).send("GET https://" + target + "/ HTTP/1.1\nHost: a.test\n\n")
	secured := tls.Server(tunnel("HTTP/1.1 200 OK\n\n").Conn, &tls.Config{Certificates: []tls.Certificate{origins(t).cert.TLS}})
	newWire(t, secured).expect(get).send(ok)
	c.expect(ok)
}
