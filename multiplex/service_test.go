package multiplex

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func connect(t *testing.T, service *Service) net.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	client, _ := net.Dial("tcp", listener.Addr().String())
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	service.Admit(accepted)
	t.Cleanup(func() { _ = client.Close() })
	_ = client.SetDeadline(time.Now().Add(20 * time.Second))
	return client
}

func echoUntilBang(co *Coroutine) {
	for p, err := co.Client.Peek(1); err == nil; p, err = co.Client.Peek(1) {
		if p[0] == '!' {
			co.Pin("doomed")
			panic("bang")
		}
		co.Client.Discard(1)
		_, _ = co.Client.Write(p)
		_ = co.Client.Flush()
	}
}

func ask(client net.Conn, text string) string {
	_, _ = client.Write([]byte(text))
	reply := make([]byte, 100)
	n, _ := client.Read(reply)
	return string(reply[:n])
}

func TestAPanicEndsOnlyItsOwnClient(t *testing.T) {
	service := openService(t, func(h *testHook) { h.serve = echoUntilBang })
	bystander, victim := connect(t, service), connect(t, service)
	if got := ask(victim, "!") + ask(bystander, "a"); got != "a" {
		t.Fatalf("got %q", got)
	}
	if left, pins := len(service.Runtime.Coroutines()), service.Stats.Pins()["doomed"]; left != 1 || pins != (PinCount{Total: 1}) {
		t.Fatalf("%d coroutines, pins %+v", left, pins)
	}
}

func TestPastMaxClientsAClientIsRefusedUntilOneLeaves(t *testing.T) {
	service := openService(t, func(h *testHook) { h.serve, h.MaxClients = echoUntilBang, 1 })
	first := connect(t, service)
	ask(first, "a")
	if got := ask(connect(t, service), "b"); got != ErrTooManyClients.Error() {
		t.Fatalf("got %q", got)
	}
	_ = first.(*net.TCPConn).CloseWrite()
	_, _ = io.ReadAll(first)
	if got := ask(connect(t, service), "c"); got != "c" {
		t.Fatalf("got %q", got)
	}
}

type interrupts chan error

func (i interrupts) Interrupt(cause error) { i <- cause }

func TestARunningCallIsToldOfItsTimeoutAndOfAClientThatLeft(t *testing.T) {
	for want, timeout := range map[error]time.Duration{ErrCallTimeout: time.Millisecond, ErrClientLeft: 0} {
		got := make(chan error, 1)
		service := openService(t, func(h *testHook) {
			h.CallTimeout = timeout
			h.serve = func(co *Coroutine) {
				causes := make(interrupts, 2)
				co.Begin(nil)
				co.OnInterrupt(causes)
				got <- <-causes
			}
		})
		if client := connect(t, service); timeout == 0 {
			_ = client.Close()
		}
		if cause := <-got; !errors.Is(cause, want) {
			t.Errorf("got %v, want %v", cause, want)
		}
	}
}

func TestOnlyLocalAndAllowedHostsAreAdmitted(t *testing.T) {
	settings := Settings{Allow: []socket.Network{{Prefix: netip.MustParsePrefix("192.0.2.0/28")}}}
	for address, want := range map[string]bool{"127.0.0.1:1": true, "[::1]:1": true, "192.0.2.5:1": true, "192.0.2.16:1": false} {
		if got := settings.Admits(socket.Peer{Addr: netip.MustParseAddrPort(address)}); got != want {
			t.Errorf("%s: %v", address, got)
		}
	}
}

func TestAPersistentClientFollowsItsWorkerFromScriptToScript(t *testing.T) {
	service := openService(t, nil)
	scripts := &service.Runtime.Scripts
	co, other := newClient(t, service, 7), newClient(t, service, 0)
	first := scripts.Start(7, "GET", "/a?secret")
	other.Tie([]byte(first.Token))
	if co.Script() != first || other.Script() != first || first.String() != "GET /a" {
		t.Fatalf("by pid %v, by token %v", co.Script(), other.Script())
	}
	second := scripts.Start(7, "GET", "/b")
	if co.Script() != second || other.Script() != nil || scripts.Running() != 1 {
		t.Fatalf("by pid %v, by an old token %v", co.Script(), other.Script())
	}
	if second.End(); co.Script() != nil {
		t.Fatal("a script outlives its end")
	}
}
