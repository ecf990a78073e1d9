package redis

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func request(text string) []byte { return resp.AppendRequest(nil, strings.Fields(text)...) }

func TestDescriptionsShowNoValuePasswordOrID(t *testing.T) {
	for text, want := range map[string]string{
		"get user:7:name":                     "GET user:?",
		"SET PHPREDIS_SESSION:secret value":   "SET PHPREDIS_SESSION:?",
		"GET secret":                          "GET ?",
		"GET \x1b[2J:k":                       "GET ?",
		"SET k:1 " + strings.Repeat("v", 999): "SET k:?",
		"EVAL secret 1 lock:9 secret":         "EVAL lock:?",
		"PING secret":                         "PING",
		"AUTH user secret":                    "AUTH",
		"HELLO 3 AUTH user secret":            "HELLO",
		"MIGRATE h 1 k 0 9 AUTH secret":       "MIGRATE",
		"CONFIG SET requirepass secret":       "CONFIG SET",
		"ACL SETUSER u >secret":               "ACL SETUSER",
		"secret":                              "(unknown)",
	} {
		kept := appendText(nil, lookup(request(text)), request(text))
		if got := (&hook{}).Describe(kept); got != want {
			t.Errorf("%.40s: got %q, want %q", text, got, want)
		}
		if !strings.Contains(want, "?") && want != "PING" && bytes.Contains(kept, []byte("secret")) {
			t.Errorf("%s: the password is kept", text)
		}
	}
}

func TestOnlyWhatTheServerDidPinsAClient(t *testing.T) {
	for steps, want := range map[string]string{
		"MULTI +OK":                                    "transaction",
		"MULTI -NOPERM":                                "",
		"WATCH +OK, MULTI +OK, EXEC *-1":               "",
		"MULTI +OK, EXEC -EXECABORT":                   "",
		"MULTI +OK, DISCARD -NOPERM":                   "transaction",
		"WATCH +OK, EXEC -ERR":                         "watch",
		"MONITOR +OK, RESET +RESET":                    "",
		"READONLY +OK, RESET +RESET":                   pinOwning,
		"ACME.LOGIN -ERR":                              pinUnknown,
		"MULTI +OK, ACME.LOGIN +QUEUED, EXEC *1":       pinUnknown,
		"ACME.LOGIN -ERR unknown command 'ACME.LOGIN'": "",
	} {
		var p pins
		for step := range strings.SplitSeq(steps, ", ") {
			name, reply, _ := strings.Cut(step, " ")
			p.apply(&call{cmd: lookup(request(name))}, resp.Value(reply+"\r\n"))
		}
		if got := p.reason(); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}

func TestAReadIsPutTogetherAsItWasTakenApart(t *testing.T) {
	c, l := &client{state: state{account: &account{}}}, &link{key: linkKey{node: nodeAt(socket.TCP("a:1"))}}
	rapid.Check(t, func(t *rapid.T) {
		args := [][]byte{[]byte("MGET")}
		args = append(args, rapid.SliceOfN(rapid.SliceOf(rapid.SampledFrom([]byte("%.\n\r a7\x00\xff"))), 1, 4).Draw(t, "keys")...)
		if got, want := putTogether(c.takeApart(args, l).Text), resp.AppendRequest(nil, args...); !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
	if got := putTogether([]byte("GETDEL\nk")); got != nil {
		t.Errorf("a write would go early: %q", got)
	}
}

func FuzzRedirect(f *testing.F) {
	for _, line := range []string{"-MOVED 3999 127.0.0.1:6381", "-ASK 1 :6380", "-MOVED 16384 ::1:7", "-TRYAGAIN later", "-"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		r := parseRedirect([]byte("-"+strings.TrimPrefix(line, "-")), nodeAt(socket.TCP("node:1")))
		if r.kind != "" && (r.slot < 0 || r.slot >= command.Slots || r.to.Value().Target == "") {
			t.Errorf("%q leads to slot %d at %q", line, r.slot, r.to.Value())
		}
	})
}
