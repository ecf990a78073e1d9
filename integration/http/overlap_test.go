package http

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

const serialPage = `<?php
function fetch(string $url): string {
	$header = "Authorization: Bearer key-of-{$_GET['user']}";
	if ($_GET['by'] === 'streams') {
		stream_context_set_default(['http' => ['header' => $header]]);
		return file_get_contents($url);
	}
	$curl = curl_init($url);
	curl_setopt_array($curl, [CURLOPT_RETURNTRANSFER => true, CURLOPT_HTTPHEADER => [$header]]);
	return curl_exec($curl);
}
[$a, $b, $id] = [getenv('A'), getenv('B'), $_GET['id']];
echo fetch("$a/safe/first/$id"), fetch("$b/safe/second?id=$id"), fetch("$a/safe/third"), fetch("$a/undeclared");`

func TestLearnedReadsOfTwoHostsOverlapWithTheirOwnCredentials(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	var mu sync.Mutex
	var seen []string
	var gate *sync.WaitGroup // if set, the three declared reads are answered only once all have come
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := r.RequestURI + " " + r.Header.Get("Authorization") + ";"
		mu.Lock()
		seen = append(seen, call)
		together := gate
		mu.Unlock()
		if together != nil && strings.HasPrefix(r.URL.Path, "/safe/") {
			together.Done()
			together.Wait()
		}
		_, _ = fmt.Fprint(w, call)
	})
	a, b := tb.Origin(testbed.OriginOptions{Handler: handler}), tb.Origin(testbed.OriginOptions{Handler: handler, Cert: origins(t).cert, HTTP2: true})
	p := ownProxy(t, "intercept = [\"127.0.0.1\"]\nhook_streams = true\noverlap_window = %q\noverlap = [%q, %q]", time.Minute, a.URL+"/safe/", b.URL+"/safe/")
	pool, err := p.Run("php-config")
	check(t, err)
	fpm := tb.FPM(testbed.FPMOptions{Pool: pool, Env: []string{"A=" + a.URL, "B=" + b.URL}, Files: map[string]string{"curl.php": serialPage, "streams.php": serialPage}})

	for _, by := range []string{"curl", "streams"} {
		for run := range 5 {
			mu.Lock()
			if seen, gate = nil, nil; run == 4 {
				gate = new(sync.WaitGroup)
				gate.Add(3)
			}
			mu.Unlock()
			page, err := fpm.Get(fmt.Sprintf("/%s.php?by=%[1]s&id=%d&user=u%d", by, 700+run, run))
			check(t, err)
			want := fmt.Sprintf("/safe/first/%[1]d %[2]s;/safe/second?id=%[1]d %[2]s;/safe/third %[2]s;/undeclared %[2]s;", 700+run, fmt.Sprint("Bearer key-of-u", run))
			mu.Lock()
			if page != want || len(seen) != 4 || !strings.HasPrefix(seen[3], "/undeclared") {
				t.Errorf("%s, run %d: the page is %q, and the origins saw %q", by, run, page, seen)
			}
			mu.Unlock()
		}
	}
}
