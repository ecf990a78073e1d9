package php

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Each trust file adds the proxy's CA to one set of roots, so that it widens what PHP trusted by that CA alone.
const (
	systemTrust   = "trust.pem"          // the system's roots
	bundleTrust   = "trust-bundle.pem"   // the same, but always in full
	siteTrust     = "trust-site.pem"     // Setup.CAFiles
	upstreamTrust = "trust-upstream.pem" // Forward.CAFile
)

// systemBundles lists where Debian, Red Hat, SUSE, and Alpine and macOS keep their roots.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

const systemHashedDir = "/etc/ssl/certs"

// systemRoots says where the roots are that PHP trusts by default.
type systemRoots struct {
	bundle string
	// hashed means that curl and OpenSSL find them in systemHashedDir, whatever file they are given. Then the
	// bundle is left out, which PHP would parse anew for each connection.
	hashed bool
}

func findSystemRoots() systemRoots {
	var roots systemRoots
	if i := slices.IndexFunc(systemBundles, exists); i >= 0 {
		roots.bundle = systemBundles[i]
	}
	links, _ := filepath.Glob(systemHashedDir + "/????????.0")
	roots.hashed = len(links) > 0 && exists("/etc/debian_version")
	return roots
}

// isSystemFile and isSystemDir report whether a setting leaves the default roots in force.
func isSystemFile(path string) bool { return path == "" || slices.Contains(systemBundles, path) }
func isSystemDir(path string) bool  { return path == "" || filepath.Clean(path) == systemHashedDir }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// curlTrust returns the file that curl.cainfo must name for curl to accept the proxy's certificates.
func (s *Setup) curlTrust() string {
	if len(s.CAFiles) > 0 {
		return s.path(siteTrust)
	}
	return s.path(systemTrust)
}

// LacksRoots reports whether a site whose curl.cainfo names this file would lose roots to the proxy's trust file.
func (s *Setup) LacksRoots(file string) bool {
	return file != "" && filepath.Dir(file) != s.Dir && !slices.Contains(s.CAFiles, filepath.Clean(file))
}

// streamsTrust returns the trust file for a site whose streams trust the given file and directory, or "" if
// they trust roots that the proxy does not. The proxy verifies all HTTPS of hooked streams, and would fail
// calls that work directly.
func (s *Setup) streamsTrust(file, dir string) string {
	switch {
	case !isSystemDir(dir):
		return ""
	case isSystemFile(file):
		return s.path(systemTrust)
	case file == s.Forward.CAFile:
		return s.path(upstreamTrust)
	}
	return ""
}

// trustFiles returns the content of the trust files by name.
func (s *Setup) trustFiles(system systemRoots) (map[string][]byte, error) {
	// A proxy that has never opened HTTPS has no CA. PHP still needs a valid file.
	ca, err := certificates(filepath.Join(s.StateDir, "ca.pem"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sets := map[string][]string{systemTrust: nil, bundleTrust: nil}
	if system.bundle != "" {
		sets[bundleTrust] = []string{system.bundle}
	}
	if !system.hashed || ca == nil {
		sets[systemTrust] = sets[bundleTrust]
	}
	if len(s.CAFiles) > 0 {
		sets[siteTrust] = s.CAFiles
	}
	if s.Forward.CAFile != "" {
		sets[upstreamTrust] = []string{s.Forward.CAFile}
	}
	files := map[string][]byte{}
	for name, paths := range sets {
		roots, err := certificates(paths...)
		if err != nil {
			return nil, err
		}
		files[name] = slices.Concat(ca, roots)
	}
	return files, nil
}

// certificates returns the certificates in PEM files, and nothing else: a key among them must not be published.
func certificates(paths ...string) ([]byte, error) {
	var all bytes.Buffer
	for _, path := range paths {
		rest, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("read CA file: %w", err)
		}
		before := all.Len()
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" || block.Type == "TRUSTED CERTIFICATE" {
				all.Write(pem.EncodeToMemory(block))
			}
		}
		if all.Len() == before {
			return nil, fmt.Errorf("CA file %s holds no PEM certificate", path)
		}
	}
	return all.Bytes(), nil
}
