// Package mysql_test checks that real clients and programs cannot tell the MySQL hook from a direct connection.
package mysql_test

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestMain(m *testing.M) {
	// Several tests mostly wait, so more run at once than a small machine has cores, unless -parallel says otherwise.
	_ = flag.Set("test.parallel", "6") // the flag exists, and takes a number
	testbed.Main(m)
}

// onEachServer runs a test in parallel on MariaDB and on MySQL.
func onEachServer(t *testing.T, test func(*testing.T, testbed.MySQLFlavor)) {
	t.Parallel()
	for _, flavor := range testbed.MySQLFlavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, flavor)
		})
	}
}

// proxied is a proxy before one server.
type proxied struct {
	*testbed.Proxy
	tcp, unix string
}

func startProxy(tb *testbed.T, db *testbed.MySQL, poolSize int) proxied {
	p := proxied{tcp: tb.Addr(), unix: "unix:" + tb.Path("mysql.sock")}
	p.Proxy = tb.Proxy("[[mysql]]\nlisten = [%q, %q]\nupstream = %q\npool_size = %d", p.tcp, p.unix, db.Addr, poolSize)
	return p
}

func (p proxied) admin() string { return filepath.Join(p.StateDir, "admin.sock") }
