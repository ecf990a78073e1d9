package php

import (
	"bufio"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
)

// greet sends text to a new server, and returns its scripts, the connection and the answer, if any.
func greet(t *testing.T, text string) (*multiplex.Scripts, net.Conn, string) {
	t.Helper()
	runtime := multiplex.NewRuntime(zap.NewNop(), t.TempDir())
	t.Cleanup(runtime.Close)
	listener, err := net.Listen("unix", filepath.Join(runtime.StateDir, "s"))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := NewServer(&runtime.Scripts, runtime.Log)
	server.Use(&Setup{})
	go multiplex.Accept(listener, runtime.Log, server.Admit)

	conn, err := net.Dial("unix", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, _ = conn.Write([]byte(text))
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return &runtime.Scripts, conn, line
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestScriptRunsFromAnswerToClose(t *testing.T) {
	scripts, conn, line := greet(t, "1\tGET\thost\t/page\t\t\t\t\n")
	if token, _, _ := strings.Cut(line, "\t"); token == "" || scripts.Running() != 1 {
		t.Fatalf("answer %q with %d scripts running, want a token and 1", line, scripts.Running())
	}
	must(t, conn.Close())
	for deadline := time.Now().Add(time.Minute); scripts.Running() != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the script outlived its connection")
		}
	}
}

func TestBadHelloStartsNoScript(t *testing.T) {
	for name, text := range map[string]string{
		"version": "2\tGET\thost\t/\t\t\t\t\n",
		"short":   "1\tGET\n",
		"long":    "1\tGET\thost\t/\t\t\t\t\t\n",
		"endless": strings.Repeat("x", 2*maxHello),
	} {
		t.Run(name, func(t *testing.T) {
			if scripts, _, line := greet(t, text); line != "" || scripts.Running() != 0 {
				t.Errorf("answer %q with %d scripts running, want a close", line, scripts.Running())
			}
		})
	}
}

func FuzzParseHello(f *testing.F) {
	f.Add("1\tGET\thost\t/a?b=c\t/ca.pem\t\t\t\n")
	f.Add("1\t\t\tcron.php\t\t/etc/ssl/cert.pem\t/etc/ssl/certs\t\n")
	f.Add("1\tGET\n\n")
	setup := &Setup{Dir: "/php", Forward: Forward{Address: "127.0.0.1:1", Intercept: []string{"a"}, HookStreams: true}}
	f.Fuzz(func(t *testing.T, line string) {
		h, err := parseHello(line)
		if err != nil {
			return
		}
		fields := []string{helloVersion, h.method, h.host, h.target, h.curlFile, h.streamsFile, h.streamsDir, h.childFile}
		if again := strings.Join(fields, "\t") + "\n"; again != line {
			t.Errorf("%q was read as %q", line, again)
		}
		if out := string(setup.answer(h, "T").line()); strings.Count(out, "\t") != 7 || strings.Count(out, "\n") != 1 {
			t.Errorf("%q was answered %q", line, out)
		}
	})
}
