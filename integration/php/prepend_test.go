package php_test

import (
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

const isHooked = `echo getenv('ALL_PROXY') ? 'hooked' : 'direct';`

func TestPagesWorkWhileTheProxyIsAway(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	proxy, err := tb.NewProxy(fmt.Sprintf(forwardTable, tb.Addr(), w.ca.File))
	tb.Check(err)
	s := newSite(tb, proxy, testbed.FPMOptions{})
	expect := func(state string) {
		t.Helper()
		s.expect(t, state+"okokNULL\n", isHooked+`echo get(%q), file_get_contents(%[1]q); var_dump(error_get_last());`, w.plain.URL+"/ok")
	}
	expect("direct") // it has never run
	tb.Check(proxy.Start())
	expect("hooked")
	tb.Check(proxy.Freeze())
	expect("direct")
	proxy.Kill()
	expect("direct")
	tb.Check(proxy.Start())
	expect("hooked")
	tb.Check(proxy.Stop())
	expect("direct")
}

func TestPrependLeavesNoTraceOutsideItsNamespace(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	options := testbed.FPMOptions{
		INI: map[string]string{"variables_order": "EGPCS", "max_input_vars": "1"},
		Files: map[string]string{"names.php": `<?php
			$_SERVER; $_ENV;
			$names = [array_keys($GLOBALS), get_defined_functions()['user'], get_declared_classes(), array_keys(get_defined_constants()),
				array_keys($_SERVER), array_keys($_ENV), headers_list(), [ob_get_level(), ob_get_length(), error_reporting(), ini_get('include_path')]];
			foreach ($names as $list) {
				$list = preg_grep('/^hookproxy\\\\/i', $list, PREG_GREP_INVERT);
				sort($list);
				echo implode(' ', $list), "\n";
			}
			var_dump(set_error_handler(null), error_get_last()['message']);`},
	}
	var pages [2]string
	for i, proxy := range []*testbed.Proxy{nil, w.proxy} {
		var err error
		pages[i], err = newSite(tb, proxy, options).Get("/names.php?one&toomany")
		tb.Check(err)
	}
	if pages[0] != pages[1] || !strings.Contains(pages[0], "Input variables exceeded") {
		t.Errorf("direct:\n%.1500s\n...%s\nhooked:\n%.1500s\n...%s", pages[0], pages[0][len(pages[0])-2500:], pages[1], pages[1][len(pages[1])-2500:])
	}
}

func TestSitesOwnPrependStillRunsAtGlobalScope(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	prepend := func(name string) string { return tb.File(name+".php", `<?php $ran[] = '`+name+`';`) }
	const page = `<?php echo implode(',', $ran ?? []);`
	line := func(name string) string { return "auto_prepend_file = '" + prepend(name) + "' ; a firewall\n" }
	options := testbed.FPMOptions{
		INI: map[string]string{"auto_prepend_file": prepend("ini")},
		Files: map[string]string{
			"page.php": page, "a/page.php": page, "a/b/page.php": page, "a/b/c/page.php": page,
			"off/page.php": page, "broken/page.php": page, "relative/page.php": page, "comment/page.php": page,
			"a/.user.ini":        line("first") + line("a"),
			"a/b/.user.ini":      "precision = 10\n",
			"a/b/c/.user.ini":    strings.ReplaceAll(line("c"), "\n", "\r\n"),
			"off/.user.ini":      "auto_prepend_file = none",
			"broken/.user.ini":   line("broken") + "what = (\n",
			"relative/.user.ini": "auto_prepend_file = waf.php",
			"relative/waf.php":   `<?php $ran[] = 'relative';`,
			"comment/.user.ini":  "; " + line("comment"),
		},
	}
	for name, proxy := range map[string]*testbed.Proxy{"direct": nil, "hooked": w.proxy} {
		s := newSite(tb, proxy, options)
		for dir, want := range map[string]string{
			"": "ini", "/a": "a", "/a/b": "a", "/a/b/c": "c", "/off": "", "/broken": "broken", "/relative": "relative", "/comment": "ini",
		} {
			// PHP reports the broken file itself, before the page.
			if got, err := s.Get(dir + "/page.php"); err != nil || got[strings.LastIndex(got, "\n")+1:] != want {
				t.Errorf("%s, %s/: ran %q (%v), want %q", name, dir, got, err, want)
			}
		}
	}
	pool := newSite(tb, w.proxy, testbed.FPMOptions{Pool: "env[HOOKPROXY_SITE_PREPEND] = " + prepend("pool")})
	pool.expect(t, "poolhooked", `echo implode($ran);`+isHooked)
}

func TestHookWorksUnderOpenBasedir(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	dir := tb.Path("allowed")
	proxy := tb.Proxy(forwardTable+"[php]\ndir = %q", tb.Addr(), w.ca.File, dir)
	s := newSite(tb, proxy, testbed.FPMOptions{Pool: `php_admin_value[open_basedir] = ".:` + dir + `"`})
	s.expect(t, "okokbool(false)\n", `echo get(%q), file_get_contents(%[1]q); var_dump(@is_dir(%q));`, intercepted(w.secure)+"/ok", proxy.StateDir)
}

func TestDisabledFunctionsBreakNoPage(t *testing.T) {
	t.Parallel()
	w := theWorld(t)
	for _, functions := range []string{
		"putenv", "getenv", "stream_socket_client", "parse_ini_file,parse_ini_string,get_cfg_var,debug_backtrace,fnmatch",
		"stream_context_set_params", "stream_context_set_option", "stream_context_get_options", "ini_get", "set_error_handler",
	} {
		t.Run(functions, func(t *testing.T) {
			tb := testbed.For(t)
			s := newSite(tb, w.proxy, testbed.FPMOptions{
				INI:   map[string]string{"disable_functions": `"` + functions + `"`},
				Files: map[string]string{".user.ini": `auto_prepend_file = "` + tb.File("waf.php", "waf ") + `"`},
			})
			s.expect(t, "waf okok", `stream_context_set_default(['http' => ['header' => 'Host: localhost:%d']]);
				echo get(%q), file_get_contents(%[2]q);`, testbed.Port(w.plain.Addr), w.plain.URL+"/ok")
		})
	}
}

func TestSitesOwnProxyIsKept(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	own := tb.Origin(testbed.OriginOptions{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, "own", r.Header.Get("Hookproxy-Script"), r.Header.Get("Proxy-Authorization"))
	})})
	target := w.plain.URL + "/ok"
	for _, name := range []string{"http_proxy", "all_proxy", "ALL_PROXY"} {
		newSite(tb, w.proxy, testbed.FPMOptions{Env: []string{name + "=" + own.URL}}).expect(t, "own", `echo get(%q);`, target)
	}
	s := newSite(tb, w.proxy, testbed.FPMOptions{Env: []string{"no_proxy=127.0.0.1"}})
	s.expect(t, "own", `putenv('no_proxy'); putenv('all_proxy=%s'); echo get(%q);`, own.URL, target)
	s.expect(t, "own", `putenv('no_proxy'); echo get(%q, [CURLOPT_PROXY => %q]);`, target, own.URL)
	s.expect(t, "okown", `echo file_get_contents(%q); stream_context_set_default(['http' => ['proxy' => 'tcp://%s']]);
		echo file_get_contents(%[1]q);`, target, own.Addr)

	exempt := tb.Origin(testbed.OriginOptions{Handler: origin()})
	expectPooled(t, false, exempt, func() { s.expect(t, "ok", `echo get(%q);`, exempt.URL+"/ok") })
}

// Each site trusts a CA that the proxy does not know, and calls a host that the proxy would intercept.
func TestSitesOwnRootsAreKept(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	ca := tb.CA()
	private := intercepted(tb.Origin(testbed.OriginOptions{Handler: origin(), Cert: tb.Cert(ca)})) + "/ok"
	const curl, streams = `echo get(%q);`, `echo file_get_contents(%q);`
	for _, c := range []struct {
		options testbed.FPMOptions
		code    string
	}{
		{testbed.FPMOptions{INI: map[string]string{"curl.cainfo": ca.File}}, curl},
		{testbed.FPMOptions{Pool: "php_admin_value[curl.cainfo] = " + ca.File}, curl},
		{testbed.FPMOptions{Pool: "php_value[curl.cainfo] = " + ca.File}, curl},
		{testbed.FPMOptions{INI: map[string]string{"openssl.cafile": ca.File}}, curl},
		{testbed.FPMOptions{INI: map[string]string{"openssl.cafile": ca.File}}, streams},
		{testbed.FPMOptions{Env: []string{"SSL_CERT_FILE=" + ca.File}}, streams},
	} {
		newSite(tb, w.proxy, c.options).expect(t, "hookedok", isHooked+c.code, private)
	}
	tb.Check(w.proxy.AwaitLog("[php] ca_files"))
	ours, err := w.proxy.Run("php-config")
	tb.Check(err)
	newSite(tb, nil, testbed.FPMOptions{Pool: ours + "php_admin_value[curl.cainfo] = " + ca.File}).expect(t, "hookedok", isHooked+curl, private)

	s := newSite(tb, w.proxy, testbed.FPMOptions{})
	tunnelled := strings.Replace(private, "localhost", "127.0.0.1", 1)
	s.expect(t, "ok", `echo get(%q, [CURLOPT_CAINFO => %q]);`, tunnelled, ca.File)
	s.expect(t, "ok", `echo file_get_contents(%q, false, stream_context_create(['ssl' => ['cafile' => %q]]));`, private, ca.File)
	// The proxy's own ca_file is not passed on to scripts.
	s.expect(t, "curl error 60", `echo get(%q);`, w.secure.URL)
}

func TestCurlsOwnAddressForAHostIsObeyed(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	s := newSite(tb, w.proxy, testbed.FPMOptions{})
	s.expect(t, "hookedok", isHooked+`echo get('http://pinned.invalid:%d/ok', [CURLOPT_RESOLVE => ['pinned.invalid:%[1]d:127.0.0.1']]);`,
		testbed.Port(w.plain.Addr))
	s.expect(t, "ok", `echo get('https://localhost:%d/ok', [CURLOPT_CONNECT_TO => ['::%s']]);`, testbed.Port(tb.Addr()), w.secure.Addr)
}

// PHP keeps the first host's name on the default context, and asks every later host for it.
func TestOneScriptCallsSeveralHTTPSHosts(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	byName := intercepted(tb.Origin(testbed.OriginOptions{Handler: origin(), Cert: tb.Cert(w.ca, "localhost")}))
	byAddress := tb.Origin(testbed.OriginOptions{Handler: origin(), Cert: tb.Cert(w.ca, "127.0.0.1")})
	s := newSite(tb, w.proxy, testbed.FPMOptions{})
	const code = `foreach ([%q, %q, %q] as $url) echo @file_get_contents("$url/ok") ?: 'failed';`
	s.expect(t, "okokok", code, byName, byAddress.URL, byName)
	s.expect(t, "okokok", code, byAddress.URL, byName, byAddress.URL)
	s.expect(t, "okfailedok", code, byAddress.URL, intercepted(byAddress), byName)
}

func TestStreamsKeepTheScriptsOwnHeaders(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	s := newSite(tb, w.proxy, testbed.FPMOptions{})
	for _, header := range []string{`"X-A: 1\r\n"`, `['X-A: 1']`} {
		s.expect(t, "11same", `stream_context_set_default(['http' => ['header' => %s]]);
			foreach ([1, 2] as $i) echo (int) str_contains(file_get_contents(%q), 'map[X-A:[1]]');
			echo stream_context_get_options(stream_context_get_default())['http']['header'] === %[1]s ? 'same' : 'changed';`,
			header, intercepted(w.secure))
	}
}

// A child's PHP trusts the origin but not the proxy, and the curl program trusts neither by itself.
func TestChildProcessesStillReachInterceptedHosts(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	target := intercepted(w.secure) + "/ok"
	job := tb.File("job.php", fmt.Sprintf(`<?php curl_exec(curl_init(%q));`, target))
	newSite(tb, w.proxy, testbed.FPMOptions{}).
		expect(t, "okok", `passthru('php -d curl.cainfo=%s %s'); passthru('curl -sS %s 2>&1');`, w.ca.File, job, target)
}

func TestPoolOfAnotherUserIsHooked(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("NOT TESTED: only root can run FPM as another user")
	}
	w, tb := theWorld(t), testbed.For(t)
	account, err := user.Lookup("www-data")
	tb.Check(err)
	s := newSite(tb, w.proxy, testbed.FPMOptions{Pool: "user = www-data"})
	s.expect(t, account.Uid+"okokbool(false)\n", `echo posix_geteuid(), get(%q), file_get_contents(%[1]q); var_dump(is_readable(%q));`,
		intercepted(w.secure)+"/ok", filepath.Join(w.proxy.StateDir, "ca-key.pem"))
}
