//go:build long

package ops

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// shell runs a script in dir and returns its output.
func shell(tb *testbed.T, dir, script string, env ...string) string {
	out, err := tb.Run(testbed.Command{Args: []string{"sh", "-euc", script}, Dir: dir, Env: env})
	tb.Check(err)
	return strings.TrimSpace(out)
}

func checkout(tb *testbed.T) string {
	root, err := testbed.ModuleRoot()
	tb.Check(err)
	return root
}

func TestInstallByGoInstallRunsPages(t *testing.T) {
	s := newSite(t, sharedUpstreams(t))
	const module = "github.com/hookproxy/hookproxy"
	repository, bin := s.Path("repository"), s.Path("bin")
	shell(s.T, s.Dir, fmt.Sprintf("git clone -q %q %q; git -C %[2]q tag -f v0.99.0", checkout(s.T), repository))
	// The module cache is a scratch one, which is filled from the real one.
	tools := strings.Split(shell(s.T, checkout(s.T), "go mod download; go env GOROOT GOMODCACHE GOPROXY"), "\n")
	shell(s.T, s.Dir, tools[0]+"/bin/go install -trimpath -modcacherw "+module+"/cmd/hookproxy@v0.99.0",
		"GOBIN="+bin, "GOMODCACHE="+s.Path("modules"), "GOPROXY=file://"+tools[1]+"/cache/download,"+tools[2],
		"GOPRIVATE="+module, "GOSUMDB=off", "GOTOOLCHAIN=local", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	s.Check(os.RemoveAll(repository))

	mustHold(t, shell(s.T, s.Dir, bin+"/hookproxy --version"), "version 0.99.0")
	var err error
	s.proxy, err = s.NewProxy(s.config())
	s.Check(err)
	s.proxy.Command.Args[0] = bin + "/hookproxy"
	s.Check(s.proxy.Start())
	s.mustServe(s.fpm(1, true), allHooks+"&forward=1")
}

// privateSystem is a mount namespace in which changes to the system's folders go to a scratch folder.
const privateSystem = `
mount -t tmpfs scratch "$0"
for dir in etc usr var; do
	mkdir "$0/$dir" "$0/$dir.work"
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$0/$dir,workdir=$0/$dir.work" "/$dir"
done
mount -t tmpfs -o mode=755 run /run
echo private
exec sleep 3600`

func TestInstallOfTheDebRunsPagesForWWWData(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Fatal("this test needs root, for a mount namespace")
	}
	s := newSite(t, sharedUpstreams(t))
	dist := s.Path("dist")
	shell(s.T, checkout(s.T), "packaging/build.sh", "VERSION=1.2.3", "TARGETS=linux/"+runtime.GOARCH, "DIST="+dist)
	program, err := elf.Open(filepath.Join(dist, "hookproxy-linux-"+runtime.GOARCH))
	s.Check(err)
	if libraries, _ := program.ImportedLibraries(); len(libraries) > 0 {
		t.Errorf("the binary needs %q", libraries)
	}

	scratch, err := s.Folder("system", nil)
	s.Check(err)
	system, err := s.Start(testbed.Command{Args: []string{"unshare", "--mount", "--propagation=private", "sh", "-euc", privateSystem, scratch}}, nil)
	s.Check(err)
	s.Check(system.AwaitLog("private\n"))
	enter := []string{"nsenter", "--mount", "--target", fmt.Sprint(system.PID())}
	inside := func(script string) string {
		out, err := s.Run(testbed.Command{Args: append(enter, "sh", "-euc", script)})
		s.Check(err)
		return out
	}
	inside("dpkg -i " + dist + "/*.deb; systemd-analyze verify hookproxy.service; test -L /etc/systemd/system/multi-user.target.wants/hookproxy.service")
	mustHold(t, inside("hookproxy --version"), "1.2.3")
	for old, now := range map[string]string{
		"3306": s.mysql.Addr, "6379": s.redis.Addr, "3307": s.listen["MYSQL_TCP"], "6380": s.listen["REDIS_TCP"], "3128": s.listen["FORWARD"],
	} {
		inside(fmt.Sprintf(`sed -i 's/"127.0.0.1:%s"/"%s"/' /etc/hookproxy/config.toml`, old, now))
	}

	// No systemd runs here, so the unit's commands are run as its user.
	unit := func(key string) string {
		return "exec setpriv --reuid=hookproxy --regid=hookproxy --init-groups --no-new-privs $(sed -n 's/^" + key + "=//p' /lib/systemd/system/hookproxy.service)"
	}
	service, err := s.Start(testbed.Command{Args: append(enter, "sh", "-c", unit("ExecStart"))}, func() error { return testbed.Accepts(s.listen["FORWARD"]) })
	s.Check(err)
	fpm := s.FPM(testbed.FPMOptions{
		Files: pages(s.T), Pool: "user = www-data\n" + inside("hookproxy php-config"),
		Env: []string{"ORIGIN=http://" + s.originAddr, "MYSQL_UNIX=unix:/run/hookproxy/mysql.sock", "REDIS_UNIX=unix:/run/hookproxy/redis.sock"},
	})
	s.Check(fpm.Stop())
	fpm.Command.Args[0], err = testbed.Find(fpm.Command.Args[0])
	s.Check(err)
	fpm.Command.Args = append(enter, fpm.Command.Args...)
	s.Check(fpm.Start())
	s.mustServe(fpm, allHooks+"&forward=1")
	mustHold(t, inside("hookproxy check "+fpm.ConfigFile), "nothing conflicts")
	mustHold(t, inside("setpriv --reuid=www-data --regid=www-data --clear-groups hookproxy status 2>&1 || true"), "permission denied")

	inside(unit("ExecReload"))
	inside("dpkg -i " + dist + "/*.deb; hookproxy upgrade")
	s.Check(service.Wait())
	s.mustServe(fpm, allHooks+"&forward=1")
	service.Kill()
	inside("dpkg --purge hookproxy; test ! -e /usr/bin/hookproxy; test ! -e /etc/hookproxy; test ! -e /var/lib/hookproxy")
}
