package ops

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestInitWritesAConfigThatChecksAndRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedUpstreams(t))
	var err error
	s.proxy, err = s.NewProxy(s.config()) // its file is replaced below
	s.Check(err)
	flags := []string{
		"--mysql", s.mysql.Addr, "--mysql-listen", s.listen["MYSQL_TCP"], "--redis", s.redis.Socket, "--redis-listen", s.listen["REDIS_TCP"],
		"--http", "--http-listen", s.listen["FORWARD"], "--socket-dir", s.Dir, "--state-dir", s.proxy.StateDir,
	}
	_, err = s.proxy.Run("init", flags...)
	mustFail(t, err, "exists", "--force")
	run(s.T, s.proxy, "init", append(flags, "--force")...)
	_, err = s.proxy.Run("init", "--force", "--mysql", "db:http")
	mustFail(t, err, "bad port", "nothing was written")

	mustHold(t, run(s.T, s.proxy, "check"), "is free", "MariaDB")
	if _, err := os.Stat(s.proxy.StateDir); err == nil {
		t.Error("check made state_dir")
	}
	s.listen["MYSQL_UNIX"], s.listen["REDIS_UNIX"] = "unix:"+s.Dir+"/mysql.sock", "unix:"+s.Dir+"/redis.sock"
	s.proxy.Listen = map[string][]string{"last": {s.listen["FORWARD"]}}
	s.Check(s.proxy.Start())
	fpm := s.fpm(1, true)
	s.mustServe(fpm, allHooks+"&forward=1")
	s.mustServe(fpm, allHooks+"&forward=1&tcp=1")
	mustHold(t, run(s.T, s.proxy, "check", fpm.ConfigFile), "is served", "nothing conflicts")
}

func TestCheckExplainsWhatIsWrong(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	down := tb.Addr()
	p := tb.Proxy("[[http]]\nlisten = [%q]\nintercept = [\"api.example.com\"]\n[[redis]]\nlisten = [%q]\nupstream = %q",
		tb.Addr(), "unix:"+tb.Path("redis.sock"), down)
	_, err := p.Run("check")
	mustFail(t, err, "config.toml:7: upstream:", "connection refused", "start the server")

	ours := run(tb, p, "php-config")
	for line, want := range map[string]string{
		"php_value[auto_prepend_file] = /srv/waf.php ; firewall": "env[HOOKPROXY_SITE_PREPEND] = /srv/waf.php,",
		`php_admin_value[open_basedir] = "/srv:/usr/share"`:      "open_basedir shuts out the prepend",
		"php_admin_value[disable_functions] = exec, putenv":      "disable_functions has putenv",
		"php_admin_value[curl.cainfo] = /srv/ca.pem":             "ca_files",
		"php_admin_value[openssl.cafile] = /srv/ca.pem":          "overrides curl.cainfo",
		"chroot = /srv": "inside this chroot",
		"user = nobody": "set socket_group",
	} {
		pool := tb.File("www.conf", "[www]\n"+line+"\n"+ours)
		_, err := p.Run("check", "--offline", "--fpm-pool", pool)
		mustFail(t, err, pool+":2: ", want, "problems found: 1")
	}
	harmless := fmt.Sprintf("[www]\n;php_value[auto_prepend_file] = x\nphp_value[open_basedir] = /srv:%s\n%s[other]\nuser = root\n", p.StateDir, ours)
	mustHold(t, run(tb, p, "check", "--offline", tb.File("www.conf", harmless)), "[www] is hooked", "[other] is not hooked")
}

func TestPHPConfigAndCheckNameWhatPHPIniWouldBreak(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	p := tb.Proxy("[[http]]\nlisten = [%q]\nintercept = [\"a.test\"]\n[php]\nca_files = [%q]", tb.Addr(), tb.CA().File)
	fpm, err := tb.Folder("fpm", map[string]string{
		"php.ini":          "[PHP]\nopen_basedir = /srv\n",
		"conf.d/20-ca.ini": "curl.cainfo = /srv/ca.pem\n",
		"pool.d/www.conf":  "[www]\n",
	})
	tb.Check(err)
	pool := fpm + "/pool.d/www.conf"
	wants := []string{"php.ini:2: open_basedir shuts out the prepend", "add :" + p.StateDir + "/php to it", `20-ca.ini:1: `, `add "/srv/ca.pem" to [php] ca_files`}
	advice, err := tb.Run(testbed.Command{Args: []string{"sh", "-c", `"$0" php-config -c "$1" --fpm-pool "$2" 2>&1 >>"$2"`, binary(tb), p.ConfigFile, pool}})
	tb.Check(err)
	mustHold(t, advice, wants...)
	_, err = p.Run("check", pool)
	mustFail(t, err, append(wants, "problems found: 2")...)
	lines, err := os.ReadFile(pool)
	tb.Check(err)
	mustHold(t, string(lines), "[curl.cainfo${curl.cainfo}]") // which leaves php.ini's in force
}

func TestHelpVersionAndCompletionNeedNoConfig(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	for args, want := range map[string]string{"--version": "hookproxy version ", "--help": "trace", "run --help": "SIGUSR2", "completion bash": "complete "} {
		out, err := tb.Run(testbed.Command{Args: append([]string{binary(tb)}, strings.Fields(args)...)})
		tb.Check(err)
		mustHold(t, out, want)
	}
}
