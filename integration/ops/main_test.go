// Package ops tests the built binary as its operator meets it: starting it, looking
// inside, changing it under load, and recovering from faults.
package ops

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestMain(m *testing.M) {
	if addr := os.Getenv("ORIGIN_ADDR"); addr != "" {
		panic(serveOrigin(addr, os.Getenv("ORIGIN_LEDGER")))
	}
	testbed.Main(m)
}

// serveOrigin is the HTTP upstream. It is a process of its own, so that it can be killed and frozen.
func serveOrigin(addr, ledgerFile string) error {
	ledger, err := os.OpenFile(ledgerFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.FormValue("id")
		if r.Method == http.MethodPost {
			if _, err := fmt.Fprintln(ledger, id); err != nil {
				panic(err)
			}
		}
		_, _ = fmt.Fprint(w, strings.Repeat(id+",", 500))
	}))
}

// The parts of the commands' JSON that the tests read.
type (
	status struct {
		PID, Scripts, Goroutines int
		OldPIDs                  []int `json:"old_pids"`
		Hooks                    []hookStatus
	}
	hookStatus struct {
		Hook                                           string
		Clients, Connections, Calls, Claimed, Accepted int
		Saved                                          int `json:"round_trips_saved"`
		Pins                                           map[string]struct{ Now, Total int }
	}
	coroutine struct {
		ID                             int
		Hook, Script, State, Pin, Call string
	}
)

func runJSON[T any](tb *testbed.T, p *testbed.Proxy, command string, args ...string) (value T) {
	tb.Check(json.Unmarshal([]byte(run(tb, p, command, append(args, "--json")...)), &value))
	return value
}

func run(tb *testbed.T, p *testbed.Proxy, command string, args ...string) string {
	out, err := p.Run(command, args...)
	tb.Check(err)
	return out
}

func binary(tb *testbed.T) string {
	path, err := testbed.Binary()
	tb.Check(err)
	return path
}

// fetch returns the status and body of a GET on a new connection, or 0 and why there is none.
func fetch(url string) (int, string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: testbed.Patience}
	response, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func mustFail(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it succeeded; want a failure with %q", parts)
	}
	mustHold(t, err.Error(), parts...)
}

// awaitCount waits until the proxy's log holds text n times.
func awaitCount(tb *testbed.T, p *testbed.Proxy, text string, n int) {
	tb.Eventually(func() error {
		if got := strings.Count(p.Log(), text); got < n {
			return fmt.Errorf("the log has %q %d times, want %d", text, got, n)
		}
		return nil
	})
}

func awaitProcesses(tb *testbed.T, p *testbed.Proxy, n int) {
	tb.Eventually(func() error {
		if pids, _ := p.PIDs(); len(pids) != n {
			clients, _ := p.Run("list", "--pid", fmt.Sprint(append(pids, 0)[0]))
			return fmt.Errorf("the proxy's processes are %v, want %d; the oldest has:\n%s", pids, n, clients)
		}
		return nil
	})
}
