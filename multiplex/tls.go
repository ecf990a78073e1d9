package multiplex

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// UpstreamTLS returns a new config that verifies upstreams against the system's
// roots and `ca_file`, and offers `cert_file`. The caller sets ServerName.
func (s *Settings) UpstreamTLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(256)}
	if s.CAFile != "" {
		pem, err := os.ReadFile(string(s.CAFile))
		if err != nil {
			return nil, BadSetting("ca_file", "%w; name a PEM file that the proxy can read", err)
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, fmt.Errorf("reading the system's root certificates: %w", err)
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, BadSetting("ca_file", "%s holds no certificate; it must be in PEM form", s.CAFile)
		}
	}
	var err error
	config.Certificates, err = LoadKeyPair("cert_file", s.CertFile, "key_file", s.KeyFile)
	return config, err
}

// OptionalTLS is UpstreamTLS for a table with `tls` and `tls_server_name`. It returns nil for
// plain connections. Any setting about TLS turns it on, so that none is silently unused.
func (s *Settings) OptionalTLS(on bool, serverName string) (*tls.Config, error) {
	if !on && serverName == "" && s.CAFile == "" && s.CertFile == "" {
		return nil, nil
	}
	return s.UpstreamTLS()
}

// LoadKeyPair reads the certificate and key that two settings name. With
// neither set, it returns none.
func LoadKeyPair(certSetting string, cert Path, keySetting string, key Path) ([]tls.Certificate, error) {
	switch {
	case cert == "" && key == "":
		return nil, nil
	case cert == "":
		return nil, BadSetting(keySetting, "a key needs its certificate; add %s", certSetting)
	case key == "":
		return nil, BadSetting(certSetting, "a certificate needs its key; add %s", keySetting)
	}
	pair, err := tls.LoadX509KeyPair(string(cert), string(key))
	if err != nil {
		return nil, BadSetting(certSetting, "%w; %s and %s must be a matching pair of PEM files", err, certSetting, keySetting)
	}
	return []tls.Certificate{pair}, nil
}
