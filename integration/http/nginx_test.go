package http

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// startNginx serves plain HTTP, and HTTPS with HTTP/2. It names each reply's connection in X-Connection.
func startNginx(tb *testbed.T, cert *testbed.Cert, settings string) (plain, secure string) {
	plain, secure = tb.Addr(), tb.Addr()
	root, err := tb.Folder("www", map[string]string{"file.txt": strings.Repeat("0123456789\n", 20000), "folder/index.html": "index"})
	tb.Check(err)
	tb.Nginx(plain, fmt.Sprintf(`server {
		listen %s; listen %s ssl http2; ssl_certificate %s; ssl_certificate_key %s;
		root %s; gzip on; gzip_types *; add_header X-Connection $connection always; %s
		location /echo { return 200 "$request_method $request_uri $server_protocol $http_host $http_user_agent $http_accept_encoding"; }
		location /drop { return 444; }
	}`, plain, secure, cert.File, cert.KeyFile, root, settings))
	return plain, secure
}

const curlCases = `<?php
[$proxy, $base] = [getenv('PROXY'), getenv('BASE')];
foreach ([
	['/echo/%7e//a?b=%20', []],
	['/echo', [CURLOPT_POSTFIELDS => 'a=1', CURLOPT_USERAGENT => 'agent']],
	['/echo', [CURLOPT_HTTP_VERSION => CURL_HTTP_VERSION_1_0]],
	['/file.txt', []],
	['/file.txt', [CURLOPT_ENCODING => 'gzip']],
	['/file.txt', [CURLOPT_HTTPHEADER => ['Accept-Encoding: gzip']]],
	['/file.txt', [CURLOPT_NOBODY => true]],
	['/file.txt', [CURLOPT_RANGE => '5-14']],
	['/folder', [CURLOPT_FOLLOWLOCATION => true]],
	['/missing', []],
	['/echo', [CURLOPT_POSTFIELDS => str_repeat('a', 2 << 20)]],
	['/drop', [CURLOPT_HTTP_VERSION => CURL_HTTP_VERSION_1_1]],
] as [$path, $options]) {
	$headers = [];
	$curl = curl_init($base . $path);
	curl_setopt_array($curl, $options + [
		CURLOPT_PROXY => $proxy, CURLOPT_CAINFO => getenv('CA'), CURLOPT_RETURNTRANSFER => true,
		CURLOPT_RESOLVE => [parse_url($base, PHP_URL_HOST) . ':' . parse_url($base, PHP_URL_PORT) . ':127.0.0.1'],
		CURLOPT_HTTP_VERSION => CURL_HTTP_VERSION_1_1,
		CURLOPT_HEADERFUNCTION => function ($curl, $line) use (&$headers) {
			$headers[] = preg_replace('/^(Date|X-Connection):.*/', '$1', trim($line));
			return strlen($line);
		},
	]);
	$body = curl_exec($curl);
	echo $path, ' errno ', curl_errno($curl), ' ', strlen($body) < 200 ? $body : md5($body), ' ', json_encode($headers), "\n";
}`

func TestCurlSeesNginxAsItDoesDirectly(t *testing.T) {
	t.Parallel()
	p, tb := sharedProxy(t), testbed.For(t)
	plain, secure := startNginx(tb, origins(t).cert, "")
	for _, base := range []string{fmt.Sprintf("http://%s:%d", listed, testbed.Port(plain)), fmt.Sprintf("https://%s:%d", listed, testbed.Port(secure))} {
		direct := tb.PHP(curlCases, "BASE="+base, "PROXY=", "CA="+origins(t).ca.File)
		proxied := tb.PHP(curlCases, "BASE="+base, "PROXY=socks5://token:x@"+p.addr, "CA="+p.caFile())
		if diff := cmp.Diff(strings.Split(direct, "\n"), strings.Split(proxied, "\n")); diff != "" || strings.Count(direct, "errno 0") != 11 {
			t.Errorf("%s (-direct +proxied):\n%s\ndirect:\n%s", base, diff, direct)
		}
	}
}

// nginx closes each connection after a few requests: HTTP/2 with a GOAWAY that may cross a request.
func TestPostsNeverFailOnConnectionsThatNginxRetires(t *testing.T) {
	t.Parallel()
	plain, secure := startNginx(testbed.For(t), origins(t).cert, "keepalive_requests 25;")
	for _, upstream := range []string{"http://" + plain, "https://" + secure} {
		p := ownProxy(t, "upstream = %q", upstream)
		var clients sync.WaitGroup
		var connections sync.Map
		const workers, calls = 4, 100
		for range workers {
			clients.Go(func() {
				client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
				for range calls {
					reply, err := client.Post("http://"+p.addr+"/echo", "text/plain", strings.NewReader("a"))
					if err != nil {
						t.Error(err)
						return
					}
					if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.Body.Close() != nil || reply.StatusCode != http.StatusOK {
						t.Errorf("%s, %v", reply.Status, err)
					}
					connections.Store(reply.Header.Get("X-Connection"), nil)
				}
			})
		}
		clients.Wait()
		n := 0
		for range connections.Range {
			n++
		}
		if n > workers*calls/5 {
			t.Errorf("%s: %d connections for %d calls", upstream, n, workers*calls)
		}
	}
}
