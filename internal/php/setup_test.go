package php

import (
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

func block(kind, content string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)}))
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestTrustFilesAddOnlyTheProxysCA(t *testing.T) {
	dir := t.TempDir()
	ca, site, upstream, system := block("CERTIFICATE", "ca"), block("CERTIFICATE", "site"), block("CERTIFICATE", "up"), block("CERTIFICATE", "system")
	write(t, dir, "ca.pem", ca)
	bundle := write(t, dir, "bundle.pem", system)
	setup := &Setup{
		StateDir: dir,
		CAFiles:  []string{write(t, dir, "site.pem", block("PRIVATE KEY", "secret")+site)},
		Forward:  Forward{CAFile: write(t, dir, "upstream.pem", upstream)},
	}
	for hashed, wantSystem := range map[bool]string{true: ca, false: ca + system} {
		files, err := setup.trustFiles(systemRoots{bundle: bundle, hashed: hashed})
		must(t, err)
		for name, want := range map[string]string{systemTrust: wantSystem, bundleTrust: ca + system, siteTrust: ca + site, upstreamTrust: ca + upstream} {
			if got := string(files[name]); got != want {
				t.Errorf("hashed=%v: %s holds\n%swant\n%s", hashed, name, got, want)
			}
		}
	}

	files, err := (&Setup{StateDir: t.TempDir()}).trustFiles(systemRoots{bundle: bundle, hashed: true})
	must(t, err)
	if got := string(files[systemTrust]); got != system {
		t.Errorf("with no CA yet, the trust file holds %q, want the system's roots", got)
	}
}

func TestInstallNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	for want, setup := range map[string]*Setup{
		"holds no PEM certificate": {StateDir: dir, Dir: dir, CAFiles: []string{write(t, dir, "empty.pem", "text")}},
		"missing.pem":              {StateDir: dir, Dir: dir, CAFiles: []string{dir + "/missing.pem"}},
		"cannot name":              {StateDir: dir, Dir: dir + "/${HOME}"},
	} {
		if err := setup.Install(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestInstalledFilesAreReadableByAllAndKeptWhenRight(t *testing.T) {
	setup := NewSetup(filepath.Join(t.TempDir(), "state"), DefaultSettings())
	defer syscall.Umask(syscall.Umask(0o077))
	must(t, setup.Install())
	must(t, filepath.Walk(setup.StateDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm() != map[bool]fs.FileMode{true: 0o755, false: 0o644}[info.IsDir()] {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))

	before, err := os.Stat(setup.Prepend())
	must(t, err)
	hook := write(t, setup.Dir, "Hook.php", "of an older release")
	must(t, setup.Install())
	after, err := os.Stat(setup.Prepend())
	must(t, err)
	if !os.SameFile(before, after) {
		t.Error("an unchanged prepend was written again")
	}
	if source, _ := os.ReadFile(hook); !strings.Contains(string(source), "'"+setup.SocketPath()+"'") {
		t.Errorf("Hook.php does not name the socket:\n%s", source)
	}
}

func TestAnswerHooksOnlyWhatTheScriptCanVerify(t *testing.T) {
	setup := &Setup{Dir: "/p", Forward: Forward{"h:1", []string{"a", "*.b"}, true, "/up.pem"}}
	const tunnel = "socks5://T:tunnel@h:1"
	for h, want := range map[hello]answer{
		{curlFile: "/p/trust.pem"}:                         {"T", "socks5://T:x@h:1", "a *.b", "/p/trust.pem", "/p/trust-bundle.pem", "/p/cli/prepend", "tcp://h:1", "/p/trust.pem"},
		{curlFile: "/p/trust.pem", childFile: "/site.pem"}: {"T", "socks5://T:x@h:1", "a *.b", "/p/trust.pem", "", "/p/cli/prepend", "tcp://h:1", "/p/trust.pem"},
		{curlFile: "/site.pem"}:                            {"T", tunnel, "", "", "", "", "tcp://h:1", "/p/trust.pem"},
		{streamsFile: systemBundles[0]}:                    {"T", tunnel, "", "", "", "", "tcp://h:1", "/p/trust.pem"},
		{streamsFile: "/up.pem"}:                           {"T", tunnel, "", "", "", "", "tcp://h:1", "/p/trust-upstream.pem"},
		{streamsFile: "/site.pem"}:                         {"T", tunnel, "", "", "", "", "", ""},
		{streamsDir: "/site"}:                              {"T", tunnel, "", "", "", "", "", ""},
	} {
		if got := setup.answer(h, "T"); got != want {
			t.Errorf("%+v: got %+v, want %+v", h, got, want)
		}
	}
}

func TestScriptsReachTheForwardProxyOnLoopback(t *testing.T) {
	for listen, want := range map[string]string{
		"127.0.0.1:1": "127.0.0.1:1", "[::1]:1": "[::1]:1", "0.0.0.0:1": "127.0.0.1:1", ":1": "127.0.0.1:1", "192.0.2.1:1": "",
	} {
		if got := loopback([]socket.Address{socket.Unix("/s"), socket.TCP(listen)}); got != want {
			t.Errorf("%s: got %q, want %q", listen, got, want)
		}
	}
}

func TestInterpreterKeepsOnlyTheChoiceOfIniFile(t *testing.T) {
	for command, want := range map[string]string{
		"php8.2 -d a=b -c my.ini job.php": "php8.2 -c my.ini",
		"/opt/php -cmy.ini job.php":       "/opt/php -cmy.ini",
		"php job.php -c other.ini":        "php",
		"sh -c ls":                        "php",
	} {
		if got := interpreter(strings.Fields(command)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %v, want %s", command, got, want)
		}
	}
}
