package http

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func routeToHTTP2(t *testing.T, handler http.HandlerFunc) (proxy, *testbed.Origin) {
	t.Parallel()
	origin := testbed.For(t).Origin(testbed.OriginOptions{Cert: origins(t).cert, HTTP2: true, Handler: handler})
	return ownProxy(t, "upstream = %q", origin.URL), origin
}

func TestABurstSharesOneHTTP2Connection(t *testing.T) {
	const calls = 30
	var arrived sync.WaitGroup
	arrived.Add(calls)
	p, origin := routeToHTTP2(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		_, _ = io.WriteString(w, r.Proto+r.RequestURI)
	})
	var clients []*wire
	for i := range calls {
		clients = append(clients, dial(t, p.addr).send(fmt.Sprintf("GET /%d. HTTP/1.1\nHost: a\n\n", i)))
	}
	for i, c := range clients {
		c.expectReply(http.StatusOK, fmt.Sprintf("HTTP/2.0/%d.", i))
	}
	if n := origin.Connections().Total; n != 1 {
		t.Errorf("%d connections", n)
	}
}

func TestHTTP2CarriesCallsFaithfully(t *testing.T) {
	proceed, canceled := make(chan struct{}), make(chan struct{})
	p, _ := routeToHTTP2(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
		switch r.URL.Path {
		case "/events":
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Trailer", "Sum")
			_, _ = io.WriteString(w, "a")
			w.(http.Flusher).Flush()
			<-proceed
			w.Header().Set("Sum", "1")
		case "/cut":
			_, _ = io.WriteString(w, "a")
			w.(http.Flusher).Flush()
			<-proceed
			panic(http.ErrAbortHandler)
		case "/hang":
			<-proceed
			<-r.Context().Done()
			close(canceled)
		case "/refuse":
			w.WriteHeader(http.StatusForbidden)
		default:
			n, _ := io.Copy(io.Discard, r.Body)
			_, _ = fmt.Fprint(w, r.Proto, " ", r.RequestURI, " ", r.Header, " ", n)
		}
	})
	c := dial(t, p.addr)
	c.send("GET /a/../%2f%7E?x=%zz+& HTTP/1.1\nHost: a\nx-a: 1\nX-A: 2\n\n").expectReply(http.StatusOK, "HTTP/2.0 /a/../%2f%7E?x=%zz+& map[X-A:[1 2]] 0")
	for _, size := range []int{1, 30000, 3000000} {
		c.send(fmt.Sprintf("PUT / HTTP/1.1\nHost: a\nContent-Length: %d\n\n%s", size, strings.Repeat("a", size)))
		c.expectReply(http.StatusOK, fmt.Sprintf("HTTP/2.0 / map[Content-Length:[%d]] %[1]d", size))
	}
	c.send("PUT / HTTP/1.1\nHost: a\nTransfer-Encoding: chunked\n\n1\na\n0\n\n").expectReply(http.StatusOK, "HTTP/1.1 / map[] 1")
	refused := dial(t, p.addr).send("PUT /refuse HTTP/1.1\nHost: a\nContent-Length: 999999\n\nsome").expectReply(http.StatusForbidden, "")
	check(t, refused.Conn.(*net.TCPConn).CloseWrite())
	_ = refused.expectEnd()

	c.send("GET /events HTTP/1.1\nHost: a\n\n").expect("HTTP/1.1 103 Early Hints\n\nHTTP/1.1 200 OK\nTrailer: Sum\nTransfer-Encoding: chunked\n\n1\na\n")
	proceed <- struct{}{}
	c.expect("0\nSum: 1\n\n").send("GET /cut HTTP/1.1\nHost: a\n\n").expect("HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\na\n")
	proceed <- struct{}{}
	_ = c.expectEnd()
	awaitLog(t, p, "INTERNAL_ERROR")

	c = dial(t, p.addr).send("GET /hang HTTP/1.1\nHost: a\n\n")
	proceed <- struct{}{}
	_, err := p.Run("cancel", awaitState(t, p, "waiting for the upstream"))
	check(t, err)
	_ = c.expectEnd()
	<-canceled
}
