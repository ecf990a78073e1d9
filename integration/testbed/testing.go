package testbed

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// Test is the part of testing.TB that a T needs. A scenario of the benchmark is one too.
type Test interface {
	Helper()
	Cleanup(func())
	Logf(format string, args ...any)
	Error(args ...any)
	Fatal(args ...any)
	Skip(args ...any)
	Failed() bool
}

// T is a bed for a test. Its methods are those of Bed that can fail, without the error: they fail the test.
type T struct {
	*Bed
	t Test
}

// For returns a bed that is closed when the test ends.
func For(t Test) *T {
	t.Helper()
	bed, err := New()
	tb := &T{Bed: bed, t: t}
	tb.Check(err)
	t.Cleanup(func() {
		if err := bed.Close(); err != nil {
			t.Error(err)
		}
	})
	return tb
}

// shared holds what Once has made.
var shared struct {
	bed    *Bed
	values sync.Map // key to *sharedValue
}

type sharedValue struct {
	mu    sync.Mutex
	value any
}

// Main is the body of TestMain in a package that uses Once.
func Main(m *testing.M) {
	var err error
	code := 1
	if shared.bed, err = New(); err == nil {
		code = m.Run()
		err = shared.bed.Close()
	}
	if err != nil {
		fmt.Println("FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

// Once returns what start made for this key, and calls it if no test has yet. What it starts is shared by the
// package's tests and runs until the last has ended. The *T belongs to the first test, so start must not keep it.
func Once[V any](t testing.TB, key any, start func(*T) V) V {
	t.Helper()
	if shared.bed == nil {
		t.Fatal("testbed.Once needs: func TestMain(m *testing.M) { testbed.Main(m) }")
	}
	entry, _ := shared.values.LoadOrStore(key, &sharedValue{})
	s := entry.(*sharedValue)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value == nil {
		s.value = start(&T{Bed: shared.bed, t: t})
	}
	return s.value.(V)
}

// Check ends the test if err is not nil: as skipped for ErrNotTested, and otherwise as failed.
func (tb *T) Check(err error) {
	tb.t.Helper()
	if errors.Is(err, ErrNotTested) {
		tb.t.Skip(err)
	}
	if err != nil {
		tb.t.Fatal(err)
	}
}

// Eventually fails the test unless check returns nil within Patience.
func (tb *T) Eventually(check func() error) {
	tb.t.Helper()
	tb.Check(Await(check))
}

// Proxy is StartProxy on a config that is formatted as by fmt.Sprintf. A test that fails shows the proxy's log.
func (tb *T) Proxy(format string, args ...any) *Proxy {
	tb.t.Helper()
	p, err := tb.StartProxy(fmt.Sprintf(format, args...))
	tb.Check(err)
	tb.t.Cleanup(func() {
		if tb.t.Failed() {
			tb.t.Logf("hookproxy's log:\n%s", tail(p.Log()))
		}
	})
	return p
}

// MySQL is [Bed.StartMySQL].
func (tb *T) MySQL(flavor MySQLFlavor, flags ...string) *MySQL {
	tb.t.Helper()
	m, err := tb.StartMySQL(flavor, flags...)
	tb.Check(err)
	return m
}

// Redis is [Bed.StartRedis].
func (tb *T) Redis(flavor RedisFlavor, lines ...string) *Redis {
	tb.t.Helper()
	r, err := tb.StartRedis(flavor, lines...)
	tb.Check(err)
	return r
}

// FPM is [Bed.StartFPM].
func (tb *T) FPM(options FPMOptions) *FPM {
	tb.t.Helper()
	f, err := tb.StartFPM(options)
	tb.Check(err)
	return f
}

// Nginx is [Bed.StartNginx].
func (tb *T) Nginx(addr, http string) *Process {
	tb.t.Helper()
	p, err := tb.StartNginx(addr, http)
	tb.Check(err)
	return p
}

// Origin is [Bed.StartOrigin].
func (tb *T) Origin(options OriginOptions) *Origin {
	tb.t.Helper()
	o, err := tb.StartOrigin(options)
	tb.Check(err)
	return o
}

// CA is [Bed.NewCA].
func (tb *T) CA() *CA {
	tb.t.Helper()
	ca, err := tb.NewCA()
	tb.Check(err)
	return ca
}

// Cert is [CA.Issue].
func (tb *T) Cert(ca *CA, names ...string) *Cert {
	tb.t.Helper()
	cert, err := ca.Issue(names...)
	tb.Check(err)
	return cert
}

// PHP is [Bed.PHP].
func (tb *T) PHP(source string, env ...string) string {
	tb.t.Helper()
	out, err := tb.Bed.PHP(source, env...)
	tb.Check(err)
	return out
}

// File is [Bed.File].
func (tb *T) File(name, content string) string {
	tb.t.Helper()
	path, err := tb.Bed.File(name, content)
	tb.Check(err)
	return path
}

// Away is [Bed.StartAway].
func (tb *T) Away(target string, roundTrip time.Duration) *Away {
	tb.t.Helper()
	a, err := tb.StartAway(target, roundTrip)
	tb.Check(err)
	return a
}
