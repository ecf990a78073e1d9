package http

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// exchanges are calls as each side writes them, and as the other must read them if that differs.
var exchanges = []struct{ name, request, upstreamSees, reply, clientSees string }{
	{
		name:    "odd target, case, order and spacing",
		request: "PURGE //a/../%2f%zz;b?x=%20+&&y[]=é HTTP/1.1\nx-b:  1 \nhOST: A.test:80\nX-A:\nx-b: 2\nX-Forwarded-For: 10.0.0.1\n\n",
		reply:   "HTTP/1.1 299 Odd  Reason\nz: 1\nSet-Cookie: a\ncontent-length: 6\nSet-Cookie: b\nContent-Encoding: gzip\n\n<html>",
	},
	{
		name:    "chunks, extensions and trailers",
		request: "POST / HTTP/1.1\nHost: a\nTE: trailers\nTransfer-Encoding: chunked\nTrailer: Sum\n\n1;x=y\na\n02\nbc\n0\nSum: 1\n\n",
		reply:   "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\nA;z\n0123456789\n0\nSum: 2\n\n",
	},
	{name: "HEAD", request: "HEAD / HTTP/1.1\nHost: a\n\n", reply: "HTTP/1.1 200 OK\nContent-Length: 99\n\n"},
	{name: "304", request: get, reply: "HTTP/1.1 304 Not Modified\nContent-Length: 99\n\n"},
	{name: "interim replies", request: get, reply: "HTTP/1.1 103 Early Hints\nLink: </a>\n\nHTTP/1.1 102 Processing\n\n" + ok},
	{name: "asterisk", request: "OPTIONS * HTTP/1.1\nHost: a\n\n", reply: ok},
	{name: "large heads", request: "GET / HTTP/1.1\nHost: a\nA: " + strings.Repeat("a", 63<<10) + "\n\n", reply: "HTTP/1.1 204 x\nA: " + strings.Repeat("a", 200<<10) + "\n\n"},
	{
		name:         "hop-by-hop fields",
		request:      "GET / HTTP/1.1\nHost: a\nConnection: X-Hop\nX-Hop: 1\nKeep-Alive: 5\nProxy-Connection: a\nProxy-Authorization: b\nTE: gzip\nHookproxy-Script: c\nA: 1\n\n",
		upstreamSees: "GET / HTTP/1.1\nHost: a\nA: 1\n\n",
		reply:        "HTTP/1.1 204 x\nconnection: X-Hop, keep-alive\nX-Hop: 1\nKeep-Alive: timeout=600\nA: 1\n\n",
		clientSees:   "HTTP/1.1 204 x\nconnection: keep-alive\nA: 1\n\n",
	},
	{
		name:         "a client that closes",
		request:      "GET / HTTP/1.1\nConnection: close\nHost: a\n\n",
		upstreamSees: "GET / HTTP/1.1\nHost: a\n\n",
		reply:        "HTTP/1.1 204 x\nConnection: keep-alive\nA: 1\n\n",
		clientSees:   "HTTP/1.1 204 x\nConnection: close\nA: 1\n\n",
	},
	{
		name:         "HTTP/1.0",
		request:      "GET / HTTP/1.0\n\n",
		upstreamSees: "GET / HTTP/1.0\nConnection: keep-alive\n\n",
		reply:        "HTTP/1.1 103 x\n\nHTTP/1.1 200 OK\nConnection: keep-alive\nTransfer-Encoding: chunked\n\n1\no\n1\nk\n0\n\n",
		clientSees:   "HTTP/1.1 200 OK\nConnection: close\n\nok",
	},
}

func TestCallsPassUnchangedOnOneConnection(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		var up *wire
		for _, x := range exchanges {
			c := client().send(x.request)
			if up == nil {
				up = origin.accept()
			}
			up.expect(cmp.Or(x.upstreamSees, x.request)).send(x.reply)
			if c.expect(cmp.Or(x.clientSees, x.reply)); strings.Contains(x.clientSees, "close") {
				check(c.t, c.expectEnd())
			} else {
				c.send(get)
				up.expect(get).send(ok)
				c.expect(ok)
			}
		}
		origin.expectConnections(1)
	})
}

func TestARouteChangesOnlyHost(t *testing.T) {
	t.Parallel()
	origin, socket := newPuppet(t, anyPort, origins(t).cert), "unix:"+testbed.For(t).Path("http.sock")
	host := fmt.Sprint("localhost:", testbed.Port(origin.addr))
	testbed.For(t).Proxy("[[http]]\nlisten = [%q]\nupstream = %q\nca_file = %q", socket, "https://"+host, origins(t).ca.File)
	c := dial(t, socket).send("GET /%7e?a HTTP/1.1\na: 1\nhost: proxy\nb: 2\n\n")
	up := origin.accept().expect("GET /%7e?a HTTP/1.1\na: 1\nhost: " + host + "\nb: 2\n\n").send(ok)
	if name := up.Conn.(*tls.Conn).ConnectionState().ServerName; name != "localhost" {
		t.Errorf("SNI is %q", name)
	}
	c.expect(ok).send("CONNECT a:1 HTTP/1.1\n\n").expectReply(http.StatusMethodNotAllowed, "")
}

func TestTheForwardProxyTakesURLsAndPaths(t *testing.T) {
	t.Parallel()
	origin := newPuppet(t, anyPort, nil)
	c := dial(t, sharedProxy(t).addr).send("GET http://user@" + origin.addr + "?a HTTP/1.1\nHost: signed\n\n")
	up := origin.accept().expect("GET /?a HTTP/1.1\nHost: signed\n\n").send(ok)
	c.expect(ok).send("GET /b HTTP/1.1\nHost: " + origin.addr + "\n\n")
	up.expect("GET /b HTTP/1.1\nHost: " + origin.addr + "\n\n").send(ok)
	c.expect(ok).send("GET /c HTTP/1.1\nHost: own\nHookproxy-Origin: " + origin.addr + "\n\n")
	up.expect("GET /c HTTP/1.1\nHost: own\n\n").send(ok)
	c.expect(ok)
}

func TestPipelinedCallsAreAnsweredInOrder(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		const post = "POST / HTTP/1.1\nHost: a\nContent-Length: 1\n\nx"
		c := client().send(post + "\n" + get)
		origin.accept().expect(post).send("HTTP/1.1 204 x\n\n").expect(get).send(ok)
		c.expect("HTTP/1.1 204 x\n\n" + ok)
	})
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		const request, reply = "POST / HTTP/1.1\nHost: a\nTransfer-Encoding: chunked\n\n", "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n"
		c := client().send(request)
		up := origin.accept().expect(request).send(reply)
		c.expect(reply)
		for _, part := range []string{"3\na", "bc\n", "0\n\n"} {
			c.send(part)
			up.expect(part).send(part)
			c.expect(part)
		}
	})
}

func TestExpectIsAnsweredByTheUpstream(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		const request, goOn = "PUT / HTTP/1.1\nHost: a\nExpect: 100-continue\nContent-Length: 4\n\n", "HTTP/1.1 100 Continue\n\n"
		const refusal = "HTTP/1.1 401 No\nContent-Length: 0\n\n"
		c := client().send(request)
		up := origin.accept().expect(request).send(goOn)
		c.expect(goOn).send("body")
		up.expect("body").send(ok)
		c.expect(ok).send(get)
		up.expect(get).send(ok)
		c.expect(ok).send(request)
		up.expect(request).send(refusal)
		_ = c.expect(refusal).Close()
		_ = up.expectEnd() // the next request would be taken for the body
	})
}

func TestARefusalInTheMiddleOfAnUploadArrives(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		const refusal = "HTTP/1.1 413 Too Large\nConnection: close\nContent-Length: 0\n\n"
		c := client().send("PUT / HTTP/1.1\nHost: a\nContent-Length: 99999999999\n\n")
		go func() { _, _ = io.Copy(c, rand.NewChaCha8([32]byte{})) }()
		up := origin.accept()
		up.head()
		up.send(refusal)
		c.expect(refusal)
	})
}

func TestAnUpgradeTakesItsConnection(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		const fields = "Connection: keep-alive, Upgrade\nUpgrade: websocket\n\n"
		const request, reply = "GET / HTTP/1.1\nHost: a\n" + fields, "HTTP/1.1 101 Switching\n" + fields + "hello"
		c := client().send(request)
		up := origin.accept().expect(request).send(reply)
		c.expect(reply).send("\x00ping")
		up.expect("\x00ping").send("pong")
		_ = c.expect("pong").Close()
		_ = up.expectEnd()
	})
}

func TestAnAuthenticatedConnectionIsNeverInherited(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		for _, scheme := range []string{"NTLM", "negotiate"} {
			login := "GET / HTTP/1.1\nHost: a\nAuthorization: " + scheme + " abc\n\n"
			owner := client().send(login)
			own := origin.accept().expect(login).send(ok)
			owner.expect(ok)
			bystander := client().send(get)
			other := origin.accept().expect(get)
			owner.send(get)
			own.expect(get).send(ok)
			_ = owner.expect(ok).Close()
			_ = own.expectEnd()
			other.send("HTTP/1.1 204 x\nConnection: close\n\n")
			bystander.head()
		}
	})
}

func TestLargeBodiesArriveIntact(t *testing.T) {
	everyWay(t, func(t *testing.T, origin *puppet, client func() *wire) {
		const size = 5<<20 + 1
		pour := func(to io.Writer) { _, _ = io.CopyN(to, rand.NewChaCha8([32]byte{}), size) }
		want := sha256.New()
		pour(want)
		pass := func(from, to *wire) {
			go pour(from)
			to.head()
			got := sha256.New()
			if _, err := io.CopyN(got, to.in, size); err != nil || string(got.Sum(nil)) != string(want.Sum(nil)) {
				t.Fatalf("the body changed (%v)", err)
			}
		}
		c := client().send(fmt.Sprintf("PUT / HTTP/1.1\nHost: a\nContent-Length: %d\n\n", size))
		up := origin.accept()
		pass(c, up)
		pass(up.send(fmt.Sprintf("HTTP/1.1 200 OK\nContent-Length: %d\n\n", size)), c)
	})
}
