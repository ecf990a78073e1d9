package scenario

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// browser is an HTTP client with one connection of its own.
type browser struct {
	run       *rig.Run
	transport *http.Transport
	base      string // the URL without its path
}

// browse returns a client that speaks plain HTTP to addr.
func browse(r *rig.Run, addr string) *browser {
	b := &browser{run: r, base: "http://localhost", transport: &http.Transport{
		DisableCompression: true,
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return testbed.Dial(addr) },
	}}
	r.OnClose(func() error { b.transport.CloseIdleConnections(); return nil })
	return b
}

// browseHTTPS returns a client that speaks HTTPS to u, by CONNECT if the contender is hookproxy. It trusts the one CA.
func browseHTTPS(r *rig.Run, c *rig.Contender, u rig.Upstream, trust *x509.CertPool) *browser {
	b := browse(r, c.Addr)
	b.base, b.transport.TLSClientConfig = "https://"+u.Addr, &tls.Config{RootCAs: trust}
	if c.Proxy != nil {
		b.transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: c.Addr})
	}
	return b
}

// proxyCA returns the root with which a proxy signs for the hosts that it intercepts.
func proxyCA(r *rig.Run, c *rig.Contender) *x509.CertPool {
	pem, err := os.ReadFile(filepath.Join(c.Proxy.StateDir, "ca.pem"))
	r.Check(err)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(pem)
	return pool
}

// do sends a request, and gives check the body of its reply.
func (b *browser) do(method, path string, body io.Reader, size int, check func(io.Reader) error) {
	request, err := http.NewRequest(method, b.base+path, body)
	b.run.Check(err)
	request.ContentLength = int64(size)
	response, err := b.transport.RoundTrip(request)
	b.run.Check(err)
	defer func() { _ = response.Body.Close() }()
	if err := check(response.Body); err != nil || response.StatusCode != http.StatusOK {
		b.run.Fatalf("%s %s: %s (error: %v)", method, path, response.Status, err)
	}
}

func exactly(want string) func(io.Reader) error {
	return func(body io.Reader) error {
		got, err := io.ReadAll(body)
		if err == nil && string(got) != want {
			return fmt.Errorf("got %.200q, want %q", got, want)
		}
		return err
	}
}

// echo makes one small GET.
func (b *browser) echo() {
	text := strconv.Itoa(randomID())
	b.do(http.MethodGet, "/echo/"+text, nil, 0, exactly(text))
}

func echoes(r *rig.Run) func(*rig.Contender, int) func() {
	return func(c *rig.Contender, _ int) func() { return browse(r, c.Addr).echo }
}

// Large bodies are copies of one block. Their reader pauses after each, to be slow.
var block = bytes.Repeat([]byte("0123456789abcdef"), 1<<16)

func blocks(count int) io.Reader {
	readers := make([]io.Reader, count)
	for i := range readers {
		readers[i] = bytes.NewReader(block)
	}
	return io.MultiReader(readers...)
}

func readBlocks(body io.Reader, count int, pause time.Duration) error {
	buffer := make([]byte, len(block))
	for i := range count {
		if _, err := io.ReadFull(body, buffer); err != nil || !bytes.Equal(buffer, block) {
			return fmt.Errorf("block %d is wrong (error: %v)", i, err)
		}
		time.Sleep(pause)
	}
	return exactly("")(body)
}

// serveBlocks has an origin send and take bodies of that many blocks, at /blocks.
func serveBlocks(mux *http.ServeMux, count int, pause time.Duration) {
	mux.HandleFunc("GET /blocks", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(count*len(block)))
		for range count {
			_, _ = w.Write(block) // the client notices a failure
		}
	})
	mux.HandleFunc("PUT /blocks", func(w http.ResponseWriter, request *http.Request) {
		if err := readBlocks(request.Body, count, pause); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
}

func (b *browser) download(count int, pause time.Duration) {
	b.do(http.MethodGet, "/blocks", nil, 0, func(body io.Reader) error { return readBlocks(body, count, pause) })
}

func (b *browser) upload(count int) {
	b.do(http.MethodPut, "/blocks", blocks(count), count*len(block), exactly(""))
}
