package php

import (
	"errors"
	"strings"
)

// The prepend sends one line of tab-separated fields, and is answered by another. Then both are silent until
// PHP closes the connection at the script's end. files/Hook.php is the other half of this file.
const (
	helloVersion = "1"
	helloFields  = 8
	// maxHello is above the longest line that the prepend sends: a clipped URL and four paths.
	maxHello = 24 << 10
)

var errBadHello = errors.New("not a greeting of this version's prepend; if FPM caches an old one, reload FPM")

// hello is what a script says of itself.
type hello struct {
	// method and host are empty on the command line.
	method, host string
	// target is the request's path and query, or a command-line script's path.
	target string
	// curlFile is the CA file in effect for curl; streamsFile and streamsDir are the roots of PHP's streams.
	// Each is empty if PHP has its default.
	curlFile, streamsFile, streamsDir string
	// childFile is CURL_CA_BUNDLE, which the curl program obeys and PHP does not.
	childFile string
}

func parseHello(line string) (hello, error) {
	line, whole := strings.CutSuffix(line, "\n")
	f := strings.SplitN(line, "\t", helloFields+1)
	if !whole || len(line) > maxHello || len(f) != helloFields || f[0] != helloVersion || strings.Contains(line, "\n") {
		return hello{}, errBadHello
	}
	return hello{f[1], f[2], f[3], f[4], f[5], f[6], f[7]}, nil
}

// url names the page with its host, so that the sites of one pool are told apart.
func (h hello) url() string { return h.host + h.target }

// answer tells a script what to hook. An empty field hooks nothing.
type answer struct {
	token string
	// curlProxy is the value of ALL_PROXY.
	curlProxy string
	// intercepted lists the hosts, with spaces between, for which WordPress must use wordPressTrust.
	intercepted, wordPressTrust string
	// childBundle and childINIDir keep curl and PHP working in child processes.
	childBundle, childINIDir   string
	streamsProxy, streamsTrust string
}

func (a answer) line() []byte {
	fields := []string{a.token, a.curlProxy, a.intercepted, a.wordPressTrust, a.childBundle, a.childINIDir, a.streamsProxy, a.streamsTrust}
	return []byte(strings.Join(fields, "\t") + "\n")
}

// answer hooks only what will work as it does directly, given whom the script trusts.
func (s *Setup) answer(h hello, token string) answer {
	a := answer{token: token}
	if s.Forward.Address == "" {
		return a
	}
	password := "tunnel" // asks the proxy to leave this script's HTTPS closed
	if h.curlFile == s.curlTrust() {
		password = "x"
		a.intercepted, a.wordPressTrust = strings.Join(s.Forward.Intercept, " "), s.path(systemTrust)
		a.childINIDir = s.path(prependDir)
		// The bundle would hide SSL_CERT_FILE and SSL_CERT_DIR too.
		if isSystemFile(h.childFile) && isSystemFile(h.streamsFile) && isSystemDir(h.streamsDir) {
			a.childBundle = s.path(bundleTrust)
		}
	}
	a.curlProxy = "socks5://" + token + ":" + password + "@" + s.Forward.Address
	if trust := s.streamsTrust(h.streamsFile, h.streamsDir); s.Forward.HookStreams && trust != "" {
		a.streamsProxy, a.streamsTrust = "tcp://"+s.Forward.Address, trust
	}
	return a
}
