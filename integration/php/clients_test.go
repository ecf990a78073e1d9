package php_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var clients = []string{"Curl", "Multi", "Streams", "Guzzle", "Symfony", "WordPress"}

// twins are two pools of one site, which has a private CA. Only one has php-config's lines.
type twins struct {
	*world
	direct, hooked site
	nginx          string
}

func theTwins(t *testing.T) *twins {
	w := theWorld(t)
	wordPress := theWordPress(t)
	return testbed.Once(t, "twins", func(tb *testbed.T) *twins {
		options := testbed.FPMOptions{
			Workers: 4,
			INI:     map[string]string{"curl.cainfo": w.ca.File},
			Env:     append(wordPress, "SSL_CERT_FILE="+w.ca.File),
		}
		proxy := tb.Proxy(forwardTable+"[php]\nca_files = [%[2]q]", tb.Addr(), w.ca.File)
		addr, cert := tb.Addr(), tb.Cert(w.ca)
		tb.Nginx(addr, fmt.Sprintf(`server { listen %s ssl; ssl_certificate %s; ssl_certificate_key %s;
			gzip on; gzip_min_length 1; gzip_types *;
			location / { return 200 "nginx $request_method $http_host $request_uri"; } }`, addr, cert.File, cert.KeyFile))
		return &twins{w, newSite(tb, nil, options), newSite(tb, proxy, options), fmt.Sprint("https://localhost:", testbed.Port(addr))}
	})
}

func eachClient(t *testing.T, test func(t *testing.T, w *twins, client string)) {
	t.Parallel()
	w := theTwins(t)
	for _, client := range clients {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			test(t, w, client)
		})
	}
}

func TestHookedClientsSeeWhatDirectOnesDo(t *testing.T) {
	eachClient(t, func(t *testing.T, w *twins, client string) {
		var calls []call
		var wants []string
		add := func(want string, c call) {
			c.Roots = w.ca.File
			calls, wants = append(calls, c), append(wants, want)
		}
		const signed = "/signed/a%2Fb%20c?z=1&a=%2F%2B&a=2"
		text := map[string]string{"Content-Type": "text/plain"}
		for _, base := range []string{w.plain.URL, intercepted(w.secure), w.secure.URL} {
			_, host, _ := strings.Cut(base, "://")
			add("Abc def", call{URL: base + "/a%2Fb?x=%20&y", Headers: map[string]string{"X-mIxed": "Abc def", "X-Forwarded-For": "192.0.2.1"}})
			add("POST", call{URL: base, Method: "POST", Headers: text, Body: "a=1"})
			add(" 1500000 ", call{URL: base, Method: "PUT", Headers: text, Body: strings.Repeat("x", 1_500_000)})
			add("short and stout", call{URL: base + "/teapot"})
			add("chunk2", call{URL: base + "/chunks"})
			add("/there", call{URL: base + "/redirect?to=" + url.QueryEscape(intercepted(w.secure)+"/there")})
			add("/there", call{URL: base + "/redirect?to=" + url.QueryEscape(w.secure.URL+"/there")})
			add("verified", call{URL: base + signed, Headers: map[string]string{"X-Stamp": "1  2", "X-Signature": sign(host, signed, "1  2")}})
			add("GET other.invalid /", call{URL: base, Headers: map[string]string{"Host": "other.invalid"}})
		}
		add("nginx GET", call{URL: w.nginx + "/a//b?c=%7e"})
		add("nginx DELETE", call{URL: w.nginx, Method: "DELETE"})

		direct, hooked := w.direct.call(t, client, calls...), w.hooked.call(t, client, calls...)
		for i, c := range calls {
			if !strings.Contains(direct[i].Body, wants[i]) {
				t.Errorf("%s directly: %.300s, want %q in it", c.URL, fmt.Sprint(direct[i]), wants[i])
			}
			if diff := cmp.Diff(direct[i], hooked[i]); diff != "" {
				t.Errorf("%s %s %v (-direct +hooked):\n%.2000s", c.Method, c.URL, c.Headers, diff)
			}
		}
	})
}

func TestCallsThatFailDirectlyFailHooked(t *testing.T) {
	eachClient(t, func(t *testing.T, w *twins, client string) {
		tb := testbed.For(t)
		closed := fmt.Sprint("localhost:", testbed.Port(tb.Addr()))
		stranger := tb.Origin(testbed.OriginOptions{Handler: origin(), Cert: tb.Cert(tb.CA())})
		misnamed := tb.Origin(testbed.OriginOptions{Handler: origin(), Cert: tb.Cert(w.ca, "other.invalid")})
		// A label this long fails in the resolver's library, with no query sent.
		nameless := strings.Repeat("x", 64) + ".invalid"
		urls := []string{
			"http://" + closed, "https://" + closed, "http://" + nameless, "https://" + nameless,
			stranger.URL, intercepted(stranger), misnamed.URL, intercepted(misnamed),
			w.plain.URL + "/drop", intercepted(w.secure) + "/drop",
		}
		if client != "Streams" { // PHP's streams return a cut body as it is, also directly
			for _, base := range []string{w.plain.URL, intercepted(w.secure)} {
				urls = append(urls, base+"/cut", base+"/cut?length")
			}
		}
		calls := []call{{URL: intercepted(w.secure) + "/silent", Timeout: 1, Roots: w.ca.File}}
		for _, u := range urls {
			calls = append(calls, call{URL: u, Roots: w.ca.File})
		}
		for name, s := range map[string]site{"direct": w.direct, "hooked": w.hooked} {
			for i, r := range s.call(t, client, calls...) {
				if r.Error == "" {
					t.Errorf("%s, %s: got %+v, want a failed call", calls[i].URL, name, r)
				}
			}
		}
		if reached := stranger.Requests() + misnamed.Requests(); reached != 0 {
			t.Errorf("%d requests reached a server with a bad certificate", reached)
		}
	})
}

// The site has nothing but php-config's lines, and so no way to verify the origin unless the proxy is in between.
func TestPagesShareUpstreamConnections(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	s := newSite(tb, w.proxy, testbed.FPMOptions{Env: theWordPress(t)})
	for _, client := range clients {
		t.Run(client, func(t *testing.T) {
			o := w.newSecureOrigin(tb)
			expectPooled(t, true, o, func() {
				if r := s.call(t, client, call{URL: intercepted(o) + "/ok"})[0]; r.Body != "ok" {
					t.Fatalf("got %+v", r)
				}
			})
		})
	}
}

// The guard here takes the proxy's address for private, and the origin's for public.
func TestSymfonysGuardAgainstPrivateNetworksStillPassesOtherHosts(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	s := newSite(tb, tb.Proxy("[[http]]\nlisten = [\"127.0.0.2:%d\"]", testbed.Port(tb.Addr())), testbed.FPMOptions{})
	const likeComposer = `foreach (array_slice(spl_autoload_functions(), 1) as $loader) {
		spl_autoload_unregister($loader);
		spl_autoload_register($loader, true, true);
	}`
	for _, loaders := range []string{"", likeComposer} {
		for _, client := range []string{"HttpClient::create()", "$early"} {
			s.expect(t, "hookedok", `use Symfony\Component\HttpClient\{HttpClient, NoPrivateNetworkHttpClient};
				require 'Symfony/Component/HttpClient/autoload.php';
				require_once 'Symfony/Component/HttpFoundation/autoload.php';
				%s
				$early = %t ? HttpClient::create() : null;`+isHooked+`
				echo (new NoPrivateNetworkHttpClient(%s, '127.0.0.2'))->request('GET', %q)->getContent();`,
				loaders, client == "$early", client, w.plain.URL+"/ok")
		}
	}
}

func TestWordPressKeepsItsRootsForAHostThatIsListedOnlyByAddress(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	proxy := tb.Proxy("[[http]]\nlisten = [%q]\nintercept = [\"127.0.0.0/8\"]\nca_file = %q", tb.Addr(), w.ca.File)
	s := newSite(tb, proxy, testbed.FPMOptions{Env: theWordPress(t)})
	// The second call has no way to verify the origin, and so shows that interception is back on.
	s.expect(t, "okok", `require getenv('WORDPRESS_ROOT') . '/wp-load.php';
		echo wp_remote_retrieve_body(wp_remote_get(%q, ['sslcertificates' => %q])), get(%[1]q);`, intercepted(w.secure)+"/ok", w.ca.File)
}

// theWordPress installs a site, and returns the variables with which pages/call.php loads it.
func theWordPress(t *testing.T) []string {
	db := theServer(t)
	return testbed.Once(t, "wordpress", func(tb *testbed.T) []string {
		site, err := tb.NewWordPress("")
		tb.Check(err)
		_, err = site.Install(db.Addr, 1)
		tb.Check(err)
		return slices.Clip(append(site.Env(db.Addr), "WORDPRESS_ROOT="+site.Root))
	})
}
