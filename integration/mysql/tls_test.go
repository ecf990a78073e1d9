package mysql_test

import (
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestUpstreamTLSIsVerifiedAndCarriesAClientCertificate(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db := accountServer(t, flavor)
		tb.Check(db.Exec("CREATE USER certified IDENTIFIED BY 'pw' REQUIRE X509"))
		cert := tb.Cert(db.ca, "proxy")

		good := proxyTo(tb, db.Addr, "ca_file = %q\ncert_file = %q\nkey_file = %q", db.ca.File, cert.File, cert.KeyFile)
		s, err := logIn(tb, good.unix, "certified", "pw", "")
		tb.Check(err)
		s.expect(t, "SELECT REPEAT('x', 300000)", strings.Repeat("x", 300000))

		_, err = logIn(tb, proxyTo(tb, db.Addr, "ca_file = %q", db.ca.File).unix, "certified", "pw", "")
		expectCode(t, "without a client certificate", err, 1045)

		for _, bad := range []proxied{
			proxyTo(tb, db.Addr, "tls = true"),
			proxyTo(tb, db.Addr, "ca_file = %q\ntls_server_name = \"other.example\"", db.ca.File),
		} {
			if _, err := logIn(tb, bad.unix, testbed.MySQLUser, testbed.MySQLPassword, ""); err == nil || !strings.Contains(err.Error(), "certificate") {
				t.Errorf("a server that cannot be verified: %v", err)
			}
		}
	})
}

func TestClientsThatInsistOnTLSGetIt(t *testing.T) {
	t.Parallel()
	tb, db := accountServer(t, testbed.MariaDB)
	cert := tb.Cert(db.ca, "127.0.0.1")
	proxy := proxyTo(tb, db.Addr, "listen_cert_file = %q\nlisten_key_file = %q", cert.File, cert.KeyFile)
	out := tb.PHP(`<?php
		foreach ([1, 2] as $_) {
			$db = new PDO('mysql:host=127.0.0.1;dbname=app;port=' . getenv('PORT'), 'app', 'secret', [PDO::MYSQL_ATTR_SSL_CA => getenv('CA')]);
			echo strlen($db->query("SELECT REPEAT('x', 300000)")->fetchColumn()), ' ';
		}`, "PORT="+port(proxy.tcp), "CA="+db.ca.File)
	if out != "300000 300000 " {
		t.Error(out)
	}
	appSession(tb, proxy.tcp).expect(t, "SELECT 1", "1")
}
