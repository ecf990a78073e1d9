package http

import (
	"net"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex"
)

// patience bounds a wait for something that should happen at once.
const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openHook runs a table until the test ends, and checks that nothing then holds up its close.
func openHook(t *testing.T, table *Table) *hook {
	runtime := multiplex.NewRuntime(zap.NewNop(), t.TempDir())
	t.Cleanup(runtime.Close)
	service, err := runtime.Open("http", table)
	must(t, err)
	t.Cleanup(func() {
		closed := make(chan struct{})
		go func() {
			service.Close()
			close(closed)
		}()
		select {
		case <-closed:
		case <-time.After(patience):
			t.Error("the service does not close")
		}
	})
	return service.Hook().(*hook)
}

func listen(t *testing.T, address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
