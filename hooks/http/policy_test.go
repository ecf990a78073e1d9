package http

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

func TestHostListsMatchNamesWildcardsAndAddresses(t *testing.T) {
	list, err := parseHostList([]string{"API.a.test", "*.b.test", "192.0.2.1", "198.51.100.0/24", "[2001:db8::1]"})
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]bool{
		"api.a.test": true, "Api.A.Test.": true, "x.api.a.test": false, "a.test": false,
		"x.b.test": true, "x.y.b.test": true, "b.test": false, "evilb.test": false,
		"192.0.2.1": true, "192.0.2.10": false, "198.51.100.7": true, "2001:db8:0::1": true, "": false,
	} {
		if list.has(host) != want {
			t.Errorf("%q: got %v", host, !want)
		}
	}
}

func TestOnlyURLsThatStayUnderAPrefixAreDeclaredSafe(t *testing.T) {
	list, err := parsePrefixList([]string{"https://A.test:443/v1/", "http://b.test"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"https://a.test/v1/x?up=..":    true,
		"http://b.test/x":              true,
		"http://a.test/v1/x":           false,
		"https://a.test:8443/v1/x":     false,
		"http://b.test.evil.test/":     false,
		"https://a.test/v1/../pay":     false,
		"https://a.test/v1/%2E%2e/pay": false,
	} {
		if list.has([]byte(address)) != want {
			t.Errorf("%q: got %v", address, !want)
		}
	}
}

// These addresses are only judged, never dialed.
func TestConfinedClientsReachNothingThatOnlyThisHostCan(t *testing.T) {
	runtime := multiplex.NewRuntime(zap.NewNop(), t.TempDir())
	defer runtime.Close()
	runtime.SetListeners([]multiplex.Listener{{Addr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort("192.0.2.1:3307"))}})
	h := &hook{table: newTable(), service: &multiplex.Service{Runtime: runtime}}
	for address, want := range map[string]error{
		"127.9.9.9:80": errConfined, "[::1]:80": errConfined, "[::ffff:127.0.0.1]:80": errConfined, "0.0.0.0:80": errConfined,
		"169.254.7.7:80": errConfined, "[fe80::1%eth0]:80": errConfined,
		"192.0.2.1:3307": errOwnListener, "192.0.2.1:80": nil, "192.0.2.2:3307": nil,
	} {
		if err := h.mayReach(netip.MustParseAddrPort(address), true); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}
}

func TestAMistakeNamesItsSettingAndNoPassword(t *testing.T) {
	for _, c := range []struct {
		key   string
		table Table
	}{
		{"upstream", Table{Upstream: "a.test:80"}},
		{"upstream", Table{Upstream: "https://a.test/v1"}},
		{"upstream", Table{Upstream: "https://me:hunter2@a.test"}},
		{"upstream", Table{Upstream: "http://a.test:99999"}},
		{"intercept", Table{Intercept: []string{"https://a.test"}}},
		{"intercept", Table{Intercept: []string{"a.test:443"}}},
		{"intercept", Table{Upstream: "http://a.test", Intercept: []string{"a.test"}}},
		{"overlap", Table{Overlap: []string{"/v1/"}}},
		{"overlap", Table{Overlap: []string{"https://me:hunter2@a.test/"}}},
		{"cert_file", Table{Settings: multiplex.Settings{CertFile: "a.pem"}}},
		{"parent_proxy", Table{ParentProxy: "http://me:hunter2@a.test"}},
		{"parent_auth_file", Table{ParentAuthFile: "login"}},
	} {
		err := c.table.Validate()
		if mistake, ok := errors.AsType[*multiplex.SettingError](err); !ok || mistake.Key != c.key || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want a mistake in %s", c.table, err, c.key)
		}
	}
}

func TestDescriptionsHoldNoSecret(t *testing.T) {
	for call, want := range map[string]string{
		"GET https://a-long-name-of-a-host-1.test/v1/users/17": "GET https://a-long-name-of-a-host-1.test/v1/users/17",
		"GET http://a.test:81/subscription-schedules?key=abc":  "GET http://a.test:81/subscription-schedules?*",
		"POST https://a.test/bot12:AbC/send#token":             "POST https://a.test/*/send",
		"POST https://a.test/hook/XyZabcDEFghiJKLmno":          "POST https://a.test/hook/*",
		"GET https://a.test/a;jsessionid=1":                    "GET https://a.test/*",
	} {
		if got := new(hook).Describe([]byte(call)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALearnedCallKeepsItsBytesAndMarksItsCredentials(t *testing.T) {
	const request = "GET /a?token=t HTTP/1.1\r\nHost: a.test\r\nAccept: */*\r\nX-Key:  k \r\nEmpty:\r\nCookie: c=1\r\n\r\n"
	h := &hook{}
	o, _ := parseOrigin("a.test", true)
	original := &call{hook: h, request: []byte(request), target: h.targetOf(o, true), lowerCase: true}
	apart := takeApart(original)
	var private []string
	for _, arg := range apart.Args {
		if arg.Kind == pattern.Private {
			private = append(private, string(apart.Text[arg.Start:arg.End]))
		}
	}
	if got := strings.Join(private, "|"); got != "t|k|c=1" {
		t.Errorf("private: %s", got)
	}
	if c := h.putTogether(apart.Text, true); string(c.request) != request || c.target != original.target || !c.lowerCase || string(c.url()) != "https://a.test/a?token=t" {
		t.Errorf("put together as %q to %+v", c.request, c.target)
	}
	if h.putTogether(append(apart.Text, request...), true) != nil {
		t.Error("two requests passed for one")
	}
}
