package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

const post = "POST / HTTP/1.1\nHost: a\nContent-Length: 1\n\nx"

// warm leaves one idle connection to origin in the pool, and returns its far end.
func warm(origin *puppet, c *wire) *wire {
	c.send(get)
	up := origin.accept().expect(get).send(ok)
	c.expect(ok)
	return up
}

func TestBadRequestsGoNoFurther(t *testing.T) {
	t.Parallel()
	origin := newPuppet(t, anyPort, nil)
	p := ownProxy(t, "upstream = %q\nheader_timeout = \"2s\"", "http://"+origin.addr)
	silent, slow := dial(t, p.addr), dial(t, p.addr).send("GET / HTTP/1.1\n")
	const start = "POST / HTTP/1.1\nHost: a\n"
	for request, status := range map[string]int{
		start + "Content-Length: 1\nTransfer-Encoding: chunked\n\n0\n\n": 400,
		start + "Content-Length: 1\nContent-Length: 2\n\nab":             400,
		start + "Transfer-Encoding: chunked\n\nzz\n":                     400,
		start + "A : b\n\n": 400,
		start + "A: " + strings.Repeat("a", 1<<20) + "\n\n": 431,
		"GET ftp://a/ HTTP/1.1\nHost: a\n\n":                400,
		"\x16\x03\x01\x02\x00":                              400,
		"SSH-2.0-x\n":                                       400,
	} {
		_ = dial(t, p.addr).send(request).expectReply(status, "hookproxy: ").expectEnd()
	}
	slow.expectReply(http.StatusRequestTimeout, "header_timeout")
	_ = silent.expectEnd()
	origin.expectConnections(0)
}

func TestABrokenUploadIsNeverCompleted(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		const opening = "POST / HTTP/1.1\nHost: a\nTransfer-Encoding: chunked\n\n1\na\n"
		c := client().send(opening)
		up := origin.accept().expect(opening)
		c.send("zz\n0\n\n").expectReply(http.StatusBadRequest, "chunked")
		_ = up.expectEnd()

		c = client().send(opening)
		up = origin.accept().expect(opening)
		_ = c.Close()
		_ = up.expectEnd()
	})
}

func TestAFailedReplyFailsTheClientAndNothingIsInvented(t *testing.T) {
	everyWay(t, func(t *testing.T, origin *puppet, client func() *wire) {
		for reply, passed := range map[string]bool{
			"": true,
			"HTTP/1.1 200 OK\nContent-Length: 9\n\ncut":                 true,
			"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n3\ncut\n":   true,
			"HTTP/1.1 200 OK\nContent-Le":                               false,
			"220 not HTTP\n":                                            false,
			"HTTP/1.1 200 OK\nContent-Length: 1\nContent-Length: 2\n\n": false,
			"HTTP/1.1 101 Unasked\n\n":                                  false,
		} {
			c := client().send(post)
			_ = origin.accept().expect(post).send(reply).Close()
			if passed {
				c.expect(reply)
			}
			_ = c.expectEnd()
			_ = c.Close()
		}

		const unframed = "HTTP/1.1 200 OK\n\nto the end"
		c := client().send(get)
		_ = origin.accept().expect(get).send(unframed).Close()
		check(t, c.expect(unframed).expectEnd())

		c = client().send(get)
		up := origin.accept().expect(get).send(unframed)
		c.expect(unframed)
		up.reset()
		if err := c.expectEnd(); !errors.Is(err, syscall.ECONNRESET) {
			t.Fatalf("a cut body ended with %v", err)
		}
	})
}

// This is how Python's http.server answers over TLS.
func TestABodyThatTLSEndsWithoutAGoodbyeLooksAsItDoesDirectly(t *testing.T) {
	t.Parallel()
	tb, trusted, origin := testbed.For(t), origins(t), newPuppet(t, anyPort, origins(t).cert)
	p := sharedProxy(t)
	const code = `<?php $curl = curl_init('https://%s:%d/');
		curl_setopt_array($curl, [CURLOPT_RESOLVE => ['%[1]s:%[2]d:127.0.0.1'], CURLOPT_CAINFO => %[3]q, CURLOPT_PROXY => %[4]q,
			CURLOPT_HEADER => true, CURLOPT_HTTPHEADER => ['Connection: close']]);
		curl_exec($curl);
		echo ' ', curl_errno($curl);`
	var seen []string
	for _, way := range [][2]string{{trusted.ca.File, ""}, {p.caFile(), "socks5://" + p.addr}} {
		out := make(chan string, 1)
		go func() {
			out <- fmt.Sprint(tb.Bed.PHP(fmt.Sprintf(code, listed, testbed.Port(origin.addr), way[0], way[1])))
		}()
		up := origin.accept()
		up.head()
		_ = up.send("HTTP/1.0 200 OK\n\nwhole").socket.Close()
		seen = append(seen, <-out)
	}
	if seen[0] != seen[1] || !strings.Contains(seen[0], "whole") {
		t.Errorf("directly %q, intercepted %q", seen[0], seen[1])
	}
}

func TestACallThatMayHaveArrivedIsNotSentAgain(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		for i, end := range []func(*wire){func(up *wire) { _ = up.Close() }, (*wire).reset} {
			up := warm(origin, client())
			c := client().send(post)
			end(up.expect(post))
			_ = c.expectEnd()
			origin.expectConnections(int32(i + 1))
		}
	})
}

func TestAConnectionInDoubtFailsNoCall(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		c := client()
		up := warm(origin, c)
		for _, spoil := range []func(){
			func() { _ = up.Close() },
			func() { up.reset() },
			func() { up.send("HTTP/1.1 408 Idle\n\n") },
			func() { c.send(get); up.expect(get).send(ok + "surplus"); c.expect(ok) },
			func() {
				c.send(get)
				up.expect(get).send("HTTP/1.1 204 x\nKeep-Alive: timeout=1\n\n")
				c.head()
				time.Sleep(600 * time.Millisecond)
			},
		} {
			spoil()
			c.send(post)
			up = origin.accept().expect(post).send(ok)
			c.expect(ok)
		}
	})
}

func TestACallIsDeliveredThoughItsClientHasLeft(t *testing.T) {
	t.Parallel()
	origin := newPuppet(t, anyPort, nil)
	p := ownProxy(t, "upstream = %q\nmax_connections = 1", "http://"+origin.addr)
	holder := dial(t, p.addr).send(get)
	up := origin.accept()
	up.head()
	_ = dial(t, p.addr).send(post).Close()
	awaitState(t, p, "waiting for a connection")
	time.Sleep(200 * time.Millisecond) // for the proxy to notice
	up.send(ok)
	holder.expect(ok)
	up.head()
	_ = up.expect("x").expectEnd()
	_ = up.Close()

	halfClosed := dial(t, p.addr).send(get)
	check(t, halfClosed.Conn.(*net.TCPConn).CloseWrite())
	up = origin.accept()
	up.head()
	_ = up.expectEnd()
	up.send(ok)
	halfClosed.expect(ok)
}

func TestAnUnreachableTargetFailsTheConnect(t *testing.T) {
	t.Parallel()
	p, origin := ownProxy(t, ""), newPuppet(t, testbed.For(t).Addr(), nil)
	up := warm(origin, p.open(t, origin.addr))
	check(t, errors.Join(origin.listener.Close(), up.Close()))
	if _, code := p.socks(t, origin.addr, "x"); code != 5 {
		t.Errorf("SOCKS5 reply %d, want 5 for a refusal", code)
	}
	_ = dial(t, p.addr).send("CONNECT " + origin.addr + " HTTP/1.1\n\n").expectEnd()
	_ = dial(t, p.addr).send("GET http://" + origin.addr + "/hook/T0123456789abcdefXYZ?key=secret HTTP/1.0\n\n").expectEnd()
	awaitLog(t, p, "GET http://"+origin.addr+"/hook/*?*")
	awaitLog(t, p, origin.addr+": connect: connection refused")

	// A label this long fails in the resolver, with no query sent.
	_ = dial(t, p.addr).send("GET http://" + strings.Repeat("a", 64) + ".invalid/ HTTP/1.0\n\n").expectEnd()
	awaitLog(t, p, "no such host")
}

const failingCalls = `<?php
foreach (json_decode(getenv('URLS')) as $url) {
	$curl = curl_init($url);
	curl_setopt_array($curl, [CURLOPT_PROXY => getenv('PROXY'), CURLOPT_CAINFO => getenv('CA'), CURLOPT_RETURNTRANSFER => true]);
	echo curl_exec($curl) === false ? curl_errno($curl) : 'ok', ' ';
	$options = ['http' => array_filter(['proxy' => str_replace('socks5://token:x@', 'tcp://', getenv('PROXY'))]), 'ssl' => ['cafile' => getenv('CA')]];
	$streams[] = @file_get_contents($url, false, stream_context_create($options));
}
echo json_encode($streams);`

// The numbers are those of the table in docs/http.md.
func TestFailuresReachPHPAsDocumented(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	broken := tb.Origin(testbed.OriginOptions{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		if r.URL.Path != "/closed" {
			_, _ = io.WriteString(conn, crlf("HTTP/1.1 200 OK\nContent-Length: 9\n\ncut"))
		}
		if r.URL.Path == "/reset" {
			_ = conn.(interface{ SetLinger(int) error }).SetLinger(0)
		}
		_ = conn.Close()
	})})
	untrusted := tb.Origin(testbed.OriginOptions{Cert: tb.Cert(tb.CA()), Handler: http.NotFoundHandler()})
	upstreams := []string{"http://" + strings.Repeat("a", 64) + ".invalid", "http://" + tb.Addr(), untrusted.URL, broken.URL, broken.URL, broken.URL}
	var direct, routed []string
	routes := ""
	for i, path := range []string{"/", "/", "/", "/closed", "/cut", "/reset"} {
		addr := tb.Addr()
		routes += fmt.Sprintf("[[http]]\nlisten = [%q]\nupstream = %q\n", addr, upstreams[i])
		direct, routed = append(direct, upstreams[i]+path), append(routed, "http://"+addr+path)
	}
	p := ownProxy(t, "intercept = [\"127.0.0.1\"]\nhook_streams = true\n%s", routes)
	for _, c := range []struct {
		urls        []string
		proxy, want string
	}{
		{direct, "", "6 7 60 52 18 56 "},
		{direct, "socks5://token:x@" + p.addr, "97 97 60 52 18 56 "},
		{routed, "", "52 52 52 52 18 56 "},
	} {
		c.want += `[false,false,false,false,"cut","cut"]`
		urls, _ := json.Marshal(c.urls)
		if got := tb.PHP(failingCalls, "URLS="+string(urls), "PROXY="+c.proxy, "CA="+p.caFile()); got != c.want {
			t.Errorf("%s through %q: got %s, want %s", urls, c.proxy, got, c.want)
		}
	}
}

// A server may close after each reply without saying so, and a request that met that close would be lost.
func TestANewServersFirstConnectionIsWatchedBeforeItIsUsedAgain(t *testing.T) {
	t.Parallel()
	origin := newPuppet(t, anyPort, nil)
	c := ownProxy(t, "").open(t, origin.addr).send(get)
	up := origin.accept().expect(get)
	answered := time.Now()
	up.send(ok)
	c.expect(ok).send(post)
	up.expect(post)
	if waited := time.Since(answered); waited < 25*time.Millisecond {
		t.Errorf("the second request came after only %v", waited)
	}
}
