package php_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// curl takes localhost for 127.0.0.1 and then ::1, and the origins here listen only on the second.
func TestCurlReachesANamesSecondAddress(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this host has no ::1")
	}
	w, tb := theWorld(t), testbed.For(t)
	tb.Check(probe.Close())
	options := testbed.FPMOptions{INI: map[string]string{"curl.cainfo": w.ca.File}}
	direct := newSite(tb, nil, options)
	for name, c := range map[string]struct {
		scheme, intercept string
		cert              *testbed.Cert
	}{
		"plain":       {"http", "", nil},
		"tunnelled":   {"https", "", tb.Cert(w.ca)},
		"intercepted": {"https", `"localhost"`, tb.Cert(w.ca)},
	} {
		t.Run(name, func(t *testing.T) {
			tb := testbed.For(t)
			proxy := tb.Proxy("[[http]]\nlisten = [%q]\nintercept = [%s]\nca_file = %q\n[php]\nca_files = [%[3]q]", tb.Addr(), c.intercept, w.ca.File)
			hooked, port := newSite(tb, proxy, options), testbed.Port(tb.Addr())
			o := tb.Origin(testbed.OriginOptions{Addr: fmt.Sprint("[::1]:", port), Handler: origin(), Cert: c.cert})
			at := func(host string) string { return fmt.Sprintf("%s://%s:%d/ok", c.scheme, host, port) }

			direct.expect(t, "ok", `echo get(%q);`, at("localhost"))
			expectPooled(t, name != "tunnelled", o, func() { hooked.expect(t, "hookedok", isHooked+`echo get(%q);`, at("localhost")) })

			before := o.Requests()
			for _, s := range []site{direct, hooked} {
				const fails = `echo substr(get(%q, [CURLOPT_RESOLVE => [%s], CURLOPT_SSL_VERIFYHOST => 0]), 0, 10);`
				s.expect(t, "curl error", fails, at("127.0.0.1"), "")
				s.expect(t, "curl error", fails, at("localhost"), fmt.Sprintf("'localhost:%d:127.0.0.2'", port))
			}
			if reached := o.Requests() - before; reached != 0 {
				t.Errorf("%d requests for another address reached the origin", reached)
			}
		})
	}
}
