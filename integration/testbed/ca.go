package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Cert is a certificate with its key, in memory and as PEM files.
type Cert struct {
	TLS           tls.Certificate
	File, KeyFile string
}

// CA is a certificate authority that nothing trusts until it is told to. File is its root certificate.
type CA struct {
	Cert
	// Pool holds the root certificate alone.
	Pool *x509.CertPool

	bed *Bed
}

// NewCA makes a certificate authority.
func (b *Bed) NewCA() (*CA, error) {
	root, err := b.sign(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "test CA " + rand.Text()[:8]},
		NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	ca := &CA{Cert: *root, Pool: x509.NewCertPool(), bed: b}
	ca.Pool.AddCert(root.TLS.Leaf)
	return ca, nil
}

// Issue makes a certificate for servers and clients alike, for host names and IP addresses, of which the first
// is its common name. With none, it is for localhost and 127.0.0.1.
func (ca *CA) Issue(names ...string) (*Cert, error) {
	return ca.IssueUntil(time.Now().Add(24*time.Hour), names...)
}

// IssueUntil is Issue with a chosen expiry, which may be up to a day in the past.
func (ca *CA) IssueUntil(expiry time.Time, names ...string) (*Cert, error) {
	if len(names) == 0 {
		names = []string{"localhost", "127.0.0.1"}
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		NotAfter:    expiry,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return ca.bed.sign(template, &ca.TLS)
}

// sign completes template with a new key. With no issuer, the certificate signs itself.
func (b *Bed) sign(template *x509.Certificate, issuer *tls.Certificate) (*Cert, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-48 * time.Hour)
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	var cert Cert
	if cert.File, err = b.File("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))); err != nil {
		return nil, err
	}
	if cert.KeyFile, err = b.File("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))); err != nil {
		return nil, err
	}
	cert.TLS, err = tls.LoadX509KeyPair(cert.File, cert.KeyFile)
	return &cert, err
}
