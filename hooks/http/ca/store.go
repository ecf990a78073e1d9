package ca

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// The authority's files. Both are PEM, and the key is PKCS #8.
const (
	CertificateFile = "ca.pem"
	KeyFile         = "ca-key.pem"
)

const rootYears = 30

// loadRoot writes the key first, so a crash between the two files leaves
// something that the next start completes.
func loadRoot(dir string) (root tls.Certificate, err error) {
	keyPEM, err := readOrCreate(filepath.Join(dir, KeyFile), 0o600, newKeyPEM)
	if err != nil {
		return root, err
	}
	certificatePEM, err := readOrCreate(filepath.Join(dir, CertificateFile), 0o644, func() ([]byte, error) {
		return newRootPEM(keyPEM)
	})
	if err == nil {
		root, err = tls.X509KeyPair(certificatePEM, keyPEM)
	}
	if err != nil {
		return root, fmt.Errorf("%w; restore %s and %s, or remove both to get a new CA", err, CertificateFile, KeyFile)
	}
	return root, nil
}

func newKeyPEM() ([]byte, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func newRootPEM(keyPEM []byte) ([]byte, error) {
	block, _ := pem.Decode(keyPEM)
	if block == nil {
		return nil, errors.New("the key is not PEM")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, ok := parsed.(crypto.Signer)
	if !ok {
		return nil, errors.Join(errors.New("the key cannot sign"), err)
	}
	template := &x509.Certificate{
		// OpenSSL finds an issuer by name, so each instance has its own.
		Subject:               pkix.Name{CommonName: "hookproxy CA " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().AddDate(rootYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// readOrCreate returns the file's content, from generate if it is missing. The
// file appears whole or not at all, and of two processes that race the first wins.
func readOrCreate(path string, mode fs.FileMode, generate func() ([]byte, error)) ([]byte, error) {
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if content, err = generate(); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".ca-*")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}
