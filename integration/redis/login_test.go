package redis_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestAChangedPasswordReachesNewLoginsAndSparesOldOnes(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "", "user alice on >old ~* +@all")
		alice, anonymous := s.dial(), s.dial()
		alice.expect("AUTH alice old; SELECT 1; SET k 1", "+OK +OK +OK")
		anonymous.expect("PING", "+PONG")
		s.admin.expect("ACL SETUSER alice resetpass >new; CONFIG SET requirepass pw", "+OK +OK")
		s.dial().expect("AUTH alice new; PING", "+OK +PONG")
		// Logins go on meanwhile, since those must not keep the old proof alive.
		for changed := time.Now(); time.Since(changed) < 5*time.Second; time.Sleep(200 * time.Millisecond) {
			s.dial().do("PING; AUTH alice old")
		}
		s.dial().expect("AUTH alice old; PING", "-WRONGPASS invalid username-password pair or user is disabled. -NOAUTH")
		alice.expect("SELECT 1; GET k", "+OK $1 1")
		anonymous.expect("PING", "+PONG")
		if log := s.proxy.Log(); strings.Contains(log, "old") {
			t.Errorf("the log shows a password: %s", log)
		}
	})
}

func TestADeletedUserIsDisconnectedAndNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "", "user alice on >pw ~* +@all")
	alice, other := s.dial(), s.dial()
	alice.expect("AUTH alice pw; PING", "+OK +PONG")
	other.expect("PING; ACL DELUSER alice", "+PONG :1")
	alice.expectNext(closed)
	other.expect("PING", "+PONG")
	s.dial().expect("AUTH alice pw", "-WRONGPASS")
}

// narrowUsers are config lines after which nobody but root may run INFO.
var narrowUsers = []string{"user default off", "user root on >pw ~* +@all", "user app on >pw ~* +@all -@dangerous", "user data on >pw ~app:* +@read +@write"}

func TestUsersWhoMayNotRunInfoShare(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "", narrowUsers...)
		s.admin.expect("AUTH root pw", "+OK")
		for range 20 {
			s.dial().expect("AUTH app pw; GET k; MULTI; EXEC; INFO", "+OK $-1 +OK *0 -NOPERM")
			s.dial().expect("AUTH data pw; RPUSH app:q 1; BLPOP app:q 0; GET k", "+OK :1 *2 $5 app:q $1 1 -NOPERM")
		}
		s.await("connected_clients", 3, 5)
		s.dial().expect("AUTH root pw; GET k; AUTH app pw; GET k", "+OK $-1 +OK $-1")
		s.dial().expect("AUTH app pw; GET k; AUTH root pw; GET k", "+OK $-1 +OK $-1")

		s.Check(s.server.Restart())
		s.Eventually(func() error { return s.dial().check("AUTH app pw; GET k; MULTI; EXEC", "+OK $-1 +OK *0") })
		s.admin = dial(t, s.server.Addr)
		s.admin.expect("AUTH root pw", "+OK")
		for range 20 {
			s.dial().expect("AUTH app pw; GET k", "+OK $-1")
		}
		s.await("connected_clients", 2, 5)
	})
}

func TestTLSToTheUpstreamIsVerified(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		tb := testbed.For(t)
		ca, addr := tb.CA(), tb.Addr()
		server, mine := tb.Cert(ca), tb.Cert(ca, "proxy")
		tb.Redis(flavor, fmt.Sprint("tls-port ", testbed.Port(addr)), "tls-cert-file "+server.File, "tls-key-file "+server.KeyFile, "tls-ca-cert-file "+ca.File)
		trust, identity := fmt.Sprintf("ca_file = %q\n", ca.File), fmt.Sprintf("cert_file = %q\nkey_file = %q\n", mine.File, mine.KeyFile)

		c := via(t, startProxy(tb, addr, trust+identity))
		c.expect("SET k "+big+"; MULTI; STRLEN k; EXEC", "+OK +OK +QUEUED *1 :300000")
		c.expect("GET k; PING", "$300000 "+big+" +PONG")
		for _, settings := range []string{identity, trust, trust + identity + `tls_server_name = "other.test"`, ""} {
			via(t, startProxy(tb, addr, settings)).expect("PING", "-HOOKPROXY")
		}
	})
}
