package php_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var listedScript = regexp.MustCompile(`"script":"([^"]+)"`)

// The origin answers each call with the script that the proxy has tied it to.
func TestCallsAreTiedToTheirScriptUntilItsVeryEnd(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	proxy := tb.Proxy(forwardTable, tb.Addr(), w.ca.File)
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		list, err := proxy.Run("list", "--json")
		if all := listedScript.FindAllStringSubmatch(list, -1); err == nil && len(all) > 0 {
			list = all[len(all)-1][1]
		}
		_, _ = fmt.Fprintln(w, list)
	})
	plain := tb.Origin(testbed.OriginOptions{Handler: handler}).URL
	secure := intercepted(tb.Origin(testbed.OriginOptions{Handler: handler, Cert: tb.Cert(w.ca)}))
	s := newSite(tb, proxy, testbed.FPMOptions{})

	const want = "POST localhost/eval.php\n"
	s.expect(t, want, `echo get(%q);`, secure)
	s.expect(t, want, `echo file_get_contents(%q);`, plain)
	s.expect(t, want, `stream_context_set_default(['http' => ['header' => 'X-Own: 1']]); echo file_get_contents(%q);`, secure)
	s.expect(t, want, `$last = new class { function __destruct() { echo get(%q); } };`, plain)

	job := tb.File("job.php", fmt.Sprintf(`<?php echo file_get_contents(%q);`, plain))
	expectExec(t, proxy, job+"\n", "php", job, "--password=secret")
}
