// Package ca is the proxy's own certificate authority. It keeps its key in a
// directory and issues server certificates; it knows nothing of who asks.
package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	leafLife  = 30 * 24 * time.Hour
	clockSkew = 24 * time.Hour
	maxLeaves = 4096
)

// Authority issues certificates. It is safe for concurrent use.
type Authority struct {
	root    tls.Certificate
	leafKey *ecdsa.PrivateKey // shared by all leaves, and never stored
	leaves  *otter.Cache[string, *tls.Certificate]
}

// Open loads the authority that dir holds, and makes one if there is none.
func Open(dir string) (*Authority, error) {
	root, err := loadRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("the CA in %s: %w", dir, err)
	}
	leafKey, err := newKey()
	if err != nil {
		return nil, err
	}
	leaves := otter.Must(&otter.Options[string, *tls.Certificate]{MaximumSize: maxLeaves})
	return &Authority{root, leafKey, leaves}, nil
}

// Issue returns a certificate for a host name or an IP address.
func (a *Authority) Issue(host string) (*tls.Certificate, error) {
	if leaf, ok := a.leaves.GetIfPresent(host); ok && time.Until(leaf.Leaf.NotAfter) > clockSkew {
		return leaf, nil
	}
	leaf, err := a.sign(leafTemplate(host), a.root.Leaf, a.root.PrivateKey)
	if err == nil {
		a.leaves.Set(host, leaf)
	}
	return leaf, err
}

// Untrusted returns a self-signed certificate for host, which no client that
// verifies accepts.
func (a *Authority) Untrusted(host string) (*tls.Certificate, error) {
	template := leafTemplate(host)
	return a.sign(template, template, a.leafKey)
}

func (a *Authority) sign(template, issuer *x509.Certificate, issuerKey any) (*tls.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, a.leafKey.Public(), issuerKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey, Leaf: leaf}, err
}

func leafTemplate(host string) *x509.Certificate {
	const maxCommonName = 64 // RFC 5280, appendix A.1
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"hookproxy"}},
		NotBefore:   time.Now().Add(-clockSkew),
		NotAfter:    time.Now().Add(leafLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	// PHP's streams match an IPv6 address against the common name alone.
	if len(host) <= maxCommonName {
		template.Subject.CommonName = host
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	return template
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }
