package ca

import (
	"crypto/x509"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func verify(dir string, leaf *x509.Certificate, host string) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, CertificateFile))))
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	return err
}

func TestEveryOpenerOfADirectoryIssuesUnderOneRoot(t *testing.T) {
	dir := t.TempDir()
	var openers sync.WaitGroup
	for _, host := range []string{"a.test", "127.0.0.1", "::1", strings.Repeat("long.", 20) + "test"} {
		openers.Go(func() {
			if err := verify(dir, must(must(Open(dir)).Issue(host)).Leaf, host); err != nil {
				t.Errorf("%s: %v", host, err)
			}
		})
	}
	openers.Wait()
	if verify(dir, must(must(Open(dir)).Untrusted("a.test")).Leaf, "a.test") == nil {
		t.Error("the untrusted certificate verifies")
	}
}

func TestOnlyTheCertificateIsPublic(t *testing.T) {
	dir := t.TempDir()
	must(Open(dir))
	for name, want := range map[string]fs.FileMode{CertificateFile: 0o644, KeyFile: 0o600} {
		if got := must(os.Stat(filepath.Join(dir, name))).Mode(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestADamagedAuthorityIsReportedAndKept(t *testing.T) {
	dir := t.TempDir()
	must(Open(dir))
	path := filepath.Join(dir, KeyFile)
	if err := os.WriteFile(path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "remove both") {
		t.Errorf("got %v, want the way out", err)
	}
	if string(must(os.ReadFile(path))) != "damaged" {
		t.Error("the key was replaced")
	}
}
