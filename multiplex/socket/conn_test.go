package socket

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "socket")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func pair(t *testing.T, layers int) (client, server *Conn) {
	address := Unix(filepath.Join(shortDir(t), "s"))
	listener, err := Listen(address, Access{Mode: 0o600})
	must(t, err)
	defer func() { _ = listener.Close() }()
	client, err = Dial(t.Context(), address)
	must(t, err)
	accepted, err := listener.Accept()
	must(t, err)
	server = NewConn(accepted)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	for range layers {
		origin := httptest.NewTLSServer(nil)
		origin.Close()
		done := make(chan error)
		go func() {
			_, _ = server.Peek(1) // a hook looks at the first byte before it starts TLS
			done <- server.StartTLSServer(context.Background(), &tls.Config{Certificates: origin.TLS.Certificates})
		}()
		must(t, client.StartTLSClient(t.Context(), &tls.Config{InsecureSkipVerify: true}))
		must(t, <-done)
	}
	return client, server
}

func eachTransport(t *testing.T, test func(t *testing.T, client, server *Conn)) {
	for layers, name := range []string{"plain", "tls", "tls in tls"} {
		t.Run(name, func(t *testing.T) {
			client, server := pair(t, layers)
			test(t, client, server)
		})
	}
}

func TestBytesArriveWholeHoweverTheyAreCut(t *testing.T) {
	eachTransport(t, func(t *testing.T, client, server *Conn) {
		sent := make([]byte, 4<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		piece := func(r *rand.Rand, left int) int { return min(1+r.IntN(1<<r.IntN(20)), left) }
		go func() {
			for r, rest := rand.New(rand.NewPCG(1, 1)), sent; len(rest) > 0; {
				n := piece(r, len(rest))
				_, _ = client.Write(rest[:n])
				rest = rest[n:]
			}
			_ = client.CloseWrite()
		}()
		var got []byte
		for r := rand.New(rand.NewPCG(2, 2)); len(got) < len(sent); {
			p, err := server.Peek(piece(r, len(sent)-len(got)))
			must(t, err)
			p = p[:1+r.IntN(len(p))]
			got = append(got, p...)
			server.Discard(len(p))
		}
		if err := server.Fill(); !bytes.Equal(got, sent) || !errors.Is(err, io.EOF) {
			t.Fatalf("same bytes: %v, then %v", bytes.Equal(got, sent), err)
		}
	})
}

func TestAWaitingConnectionHoldsNoBuffer(t *testing.T) {
	eachTransport(t, func(t *testing.T, client, server *Conn) {
		_, _ = client.Write([]byte("x"))
		must(t, client.Flush())
		must(t, server.Fill())
		server.Discard(1)
		must(t, server.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
		if err := server.Fill(); !errors.Is(err, os.ErrDeadlineExceeded) || server.in != nil || client.out != nil {
			t.Fatalf("error %v, read buffer %d, write buffer %d", err, cap(server.in), cap(client.out))
		}
	})
}

func TestExchangeSendsNothingOnAConnectionThatSpokeOutOfTurn(t *testing.T) {
	eachTransport(t, func(t *testing.T, client, server *Conn) {
		if !client.Quiet() {
			t.Fatal("a new connection is not quiet")
		}
		_, _ = server.Write([]byte("goodbye"))
		must(t, server.Flush())
		_, _ = client.Write([]byte("call"))
		if err := client.Exchange(); !errors.Is(err, ErrStale) || !server.Quiet() {
			t.Fatalf("got %v, and the peer received %q", err, server.Buffered())
		}
	})
}

func TestAnExchangeAllocatesNothing(t *testing.T) {
	client, server := pair(t, 0)
	go func() { _, _ = io.Copy(server.Unbuffered(), server) }()
	call := []byte("call")
	allocations := testing.AllocsPerRun(200, func() {
		_, _ = client.Write(call)
		must(t, client.Exchange())
		client.Discard(len(call))
	})
	if allocations > 1 { // under the race detector, sync.Pool drops a share of its buffers
		t.Fatalf("%v allocations", allocations)
	}
}

func TestAPeerThatLeftIsSeenBehindUnreadBytes(t *testing.T) {
	client, server := pair(t, 0)
	_, _ = client.Write([]byte("quit"))
	must(t, client.Flush())
	before := server.PeerLeft()
	must(t, client.Close())
	if before || !server.PeerLeft() || server.Peer().PID != os.Getpid() {
		t.Fatalf("before %v, after %v, peer %v", before, server.PeerLeft(), server.Peer())
	}
}

func TestACutMessageIsAnError(t *testing.T) {
	client, server := pair(t, 0)
	_, _ = client.Write([]byte("abc"))
	must(t, client.CloseWrite())
	if _, err := server.Peek(5); len(server.Buffered()) != 3 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("read %q, %v", server.Buffered(), err)
	}
}

func TestAPanicInAHandshakeReachesItsCaller(t *testing.T) {
	client, server := pair(t, 0)
	go func() { _ = client.StartTLSClient(t.Context(), &tls.Config{InsecureSkipVerify: true}) }()
	defer func() {
		if cause, _ := recover().(string); !strings.Contains(cause, "no certificate today") || !strings.Contains(cause, "crypto/tls") {
			t.Errorf("recovered %q, want the cause and where it arose", cause)
		}
	}()
	_ = server.StartTLSServer(t.Context(), &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { panic("no certificate today") },
	})
}

func TestOnlyADeadSocketFileIsReplaced(t *testing.T) {
	address, access := Unix(filepath.Join(shortDir(t), "s")), Access{Mode: 0o660}
	first, err := Listen(address, access)
	must(t, err)
	if _, err := Listen(address, access); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("a live socket: %v", err)
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	must(t, first.Close())
	second, err := Listen(address, access)
	must(t, err)
	if info, _ := os.Stat(address.Target); info.Mode().Perm() != 0o660 {
		t.Fatalf("mode %v", info.Mode())
	}
	must(t, second.Close())
	must(t, os.WriteFile(address.Target, []byte("data"), 0o600))
	if _, err := Listen(address, access); err == nil || !strings.Contains(err.Error(), "not a socket") {
		t.Fatalf("a plain file: %v", err)
	}
}

func FuzzAnAddressReadsBackAsItIsWritten(f *testing.F) {
	for _, seed := range []string{"127.0.0.1:3306", "[::1]:1", "unix:/a", "unix:///a", ":80", "db:0", "http://a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := ParseAddress(text); err == nil && !address.IsUnix() {
			if again, err := ParseAddress(address.String()); err != nil || again != address {
				t.Fatalf("%v became %v, %v", address, again, err)
			}
		}
	})
}
