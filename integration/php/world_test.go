// Package php_test runs the hook and the helper under real PHP-FPM.
package php_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// world is what the tests share: origins with a private CA, and a proxy that trusts that CA and intercepts
// the name localhost. The same origins, called 127.0.0.1, are not intercepted.
type world struct {
	ca            *testbed.CA
	plain, secure *testbed.Origin
	proxy         *testbed.Proxy
}

const forwardTable = "[[http]]\nlisten = [%q]\nintercept = [\"localhost\"]\nhook_streams = true\nca_file = %q\n"

func theWorld(t *testing.T) *world {
	return testbed.Once(t, "world", func(tb *testbed.T) *world {
		w := &world{ca: tb.CA()}
		w.plain = tb.Origin(testbed.OriginOptions{Handler: origin()})
		w.secure = w.newSecureOrigin(tb)
		w.proxy = tb.Proxy(forwardTable, tb.Addr(), w.ca.File)
		return w
	})
}

func (w *world) newSecureOrigin(tb *testbed.T) *testbed.Origin {
	return tb.Origin(testbed.OriginOptions{Handler: origin(), Cert: tb.Cert(w.ca)})
}

// intercepted returns the origin's URL under the name that the proxy intercepts.
func intercepted(o *testbed.Origin) string {
	return strings.Replace(o.URL, "127.0.0.1", "localhost", 1)
}

func origin() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Header.Del("Connection")
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = fmt.Fprintf(w, "%s %s %s %v %d %x", r.Method, r.Host, r.RequestURI, r.Header, len(body), sha256.Sum256(body))
	})
	mux.HandleFunc("/ok", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	mux.HandleFunc("/teapot", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "short and stout", http.StatusTeapot) })
	mux.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
	})
	mux.HandleFunc("/chunks", func(w http.ResponseWriter, _ *http.Request) {
		for i := range 3 {
			_, _ = fmt.Fprint(w, strings.Repeat("chunk", 20_000), i)
			w.(http.Flusher).Flush()
		}
	})
	mux.HandleFunc("/signed/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Signature") == sign(r.Host, r.RequestURI, r.Header.Get("X-Stamp")) {
			_, _ = io.WriteString(w, "verified")
		}
	})
	mux.HandleFunc("/cut", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("length") {
			w.Header().Set("Content-Length", "100")
		}
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	mux.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mux.HandleFunc("/silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	return mux
}

func sign(parts ...string) string {
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(mac.Sum(nil))
}

// site is an FPM pool that serves the pages folder.
type site struct{ *testbed.FPM }

// newSite starts a pool, with php-config's lines after the given ones unless proxy is nil.
func newSite(tb *testbed.T, proxy *testbed.Proxy, o testbed.FPMOptions, flags ...string) site {
	files := map[string]string{}
	paths, err := filepath.Glob("pages/*.php")
	tb.Check(err)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		tb.Check(err)
		files[filepath.Base(path)] = string(source)
	}
	maps.Copy(files, o.Files)
	o.Files = files
	if proxy != nil {
		lines, err := proxy.Run("php-config", flags...)
		tb.Check(err)
		o.Pool += "\n" + lines
	}
	return site{tb.FPM(o)}
}

func (s site) post(t *testing.T, uri, body string) string {
	t.Helper()
	page, err := s.Do(testbed.Request{Method: "POST", URI: uri, Body: body})
	if err != nil || page.Status != 200 {
		t.Fatalf("%s: %v, status %d\n%s%s", uri, err, page.Status, page.Body, page.Stderr)
	}
	return page.Body
}

// expect runs PHP code in a page and checks all that it prints. The code can call get(url, options), which is curl.
func (s site) expect(t *testing.T, want, format string, args ...any) {
	t.Helper()
	code := fmt.Sprintf(format, args...)
	if got := s.post(t, "/eval.php", code); got != want {
		t.Errorf("%s\nprinted %q\n   want %q", code, got, want)
	}
}

type call struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
	Timeout int               `json:"timeout,omitempty"`
	// Roots replaces WordPress's own CA bundle.
	Roots string `json:"roots,omitempty"`
}

type result struct {
	Status  int
	Headers []string
	Body    string
	Error   string
}

// call makes the calls in one script, with a client of pages/clients.php.
func (s site) call(t *testing.T, client string, calls ...call) []result {
	t.Helper()
	request, _ := json.Marshal(calls)
	body := s.post(t, "/call.php?client="+client, string(request))
	var results []result
	if err := json.Unmarshal([]byte(body), &results); err != nil || len(results) != len(calls) {
		t.Fatalf("%v in %.2000s", err, body)
	}
	return results
}

// expectPooled checks whether pages that each make one call share a connection to the origin.
func expectPooled(t *testing.T, want bool, o *testbed.Origin, page func()) {
	t.Helper()
	const pages = 6
	before := o.Connections().Total
	for range pages {
		page()
	}
	if made := o.Connections().Total - before; (made < pages) != want {
		t.Errorf("%d pages made %d connections; want pooled: %v", pages, made, want)
	}
}
