package ops

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

const nobody = 65534

func TestAMistakeStopsTheStartWithFileLineCauseAndFix(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	busy := func(network, address string) string {
		listener, err := net.Listen(network, address)
		tb.Check(err)
		tb.OnClose(listener.Close)
		return address
	}
	port, live, plain := busy("tcp", tb.Addr()), busy("unix", tb.Path("live.sock")), tb.File("notes.txt", "keep me")
	table := fmt.Sprintf("\n[[http]]\nlisten = %q\n", tb.Addr())
	listen := func(address string) string { return fmt.Sprintf("\n[[http]]\nlisten = %q", address) }
	stateDir := func(path string) string { return fmt.Sprintf("state_dir = %q", path) + table }

	for name, c := range map[string]struct{ config, line, cause, fix string }{
		"unknown setting": {table + "poolsize = 3", "4", `unknown setting "poolsize"`, `did you mean "pool_size"`},
		"wrong type":      {table + `pool_size = "many"`, "4", `not "many"`, "whole number"},
		"bad address":     {listen("3128"), "3", "not an address", "host:port"},
		"port in use":     {listen(port), "3", "already in use", "another port"},
		"path too long":   {listen("unix:/" + strings.Repeat("x", 120)), "3", "too long", "shorter path"},
		"live socket":     {listen("unix:" + live), "3", "in use by a running process", "another path"},
		"not a socket":    {listen("unix:" + plain), "3", "not a socket", "move it away"},
		"metrics in use":  {fmt.Sprintf("metrics_listen = %q", port), "1", "already in use", "another port"},
		"metrics for all": {`metrics_listen = "0.0.0.0:9470"`, "1", "other hosts", "metrics_allow"},
		"state too long":  {stateDir(tb.Path(strings.Repeat("x", 100))), "1", "too long", "shorter path"},
		"state is a file": {stateDir(plain), "1", "not a directory", "choose another"},
	} {
		t.Run(name, func(t *testing.T) {
			file := testbed.For(t).File("config.toml", c.config)
			_, err := tb.Run(testbed.Command{Args: []string{binary(tb), "run", "--config", file}})
			mustFail(t, err, "exit status 1", file+":"+c.line+": ", c.cause, c.fix)
		})
	}
	tb.Check(testbed.Accepts("unix:" + live))
	if text, _ := os.ReadFile(plain); string(text) != "keep me" {
		t.Errorf("a file in a socket's place now holds %q", text)
	}
}

func TestAStateDirServesOneInstance(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	first := tb.Proxy("[[http]]\nlisten = [%q]", tb.Addr())
	run(tb, first, "upgrade")
	tb.Check(first.Wait())
	_, err := tb.StartProxy(fmt.Sprintf("state_dir = %q\n[[http]]\nlisten = [%q]", first.StateDir, tb.Addr()))
	mustFail(t, err, fmt.Sprintf("in use by a running hookproxy (pid %d)", runJSON[status](tb, first, "status").PID))
}

func TestPHPCanReachItsFilesWhateverTheUmask(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	top := tb.Path("new")
	p, err := tb.NewProxy(fmt.Sprintf("state_dir = %q\n[[http]]\nlisten = [%q]", top+"/state", "unix:"+top+"/run/http.sock"))
	tb.Check(err)
	p.Command.Args = append([]string{"sh", "-c", `umask 077; exec "$@"`, "sh"}, p.Command.Args...)
	tb.Check(p.Start())
	for path, want := range map[string]fs.FileMode{
		".": 0o755, "run": 0o755, "run/http.sock": 0o660, "state": 0o755, "state/php": 0o755,
		"state/php/prepend.php": 0o644, "state/script.sock": 0o666, "state/admin.sock": 0o600,
	} {
		info, err := os.Stat(filepath.Join(top, path))
		tb.Check(err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", path, got, want)
		}
	}
}

func TestTheShippedConfigStartsWithoutRootOrUpstreams(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	text, err := os.ReadFile("../../config.toml")
	tb.Check(err)
	// Only the ports and the folder's parent change, so that the test meets nothing else on this machine.
	scratch := tb.Path("tmp")
	tb.Check(os.Mkdir(scratch, 0o755))
	tb.Check(os.Chmod(scratch, 0o777|os.ModeSticky))
	config := strings.Replace(string(text), `"/var/tmp/`, `"`+scratch+"/", 1)
	for _, port := range []string{"3306", "3307", "6379", "6380", "3128"} {
		config = strings.ReplaceAll(config, `"127.0.0.1:`+port+`"`, `"`+tb.Addr()+`"`)
	}
	p, err := tb.NewProxy(config)
	tb.Check(err)
	startWithoutRoot(tb, p)
	if hooks := runJSON[status](tb, p, "status").Hooks; len(hooks) != 3 {
		t.Errorf("it runs %+v", hooks)
	}
	tb.Check(p.Stop())
	_, err = p.Run("status")
	mustFail(t, err, "not running")
}

// A pod's emptyDir is root's, and open to all.
func TestAVolumeThatIsOpenToAllServesAsStateDirOrHoldsIt(t *testing.T) {
	t.Parallel()
	tb := testbed.For(t)
	volume := tb.Path("volume")
	tb.Check(os.Mkdir(volume, 0o755))
	tb.Check(os.Chmod(volume, 0o777))
	for _, dir := range []string{volume + "/state", volume} {
		p, err := tb.NewProxy(fmt.Sprintf("state_dir = %q\n[[http]]\nlisten = [%q]\nintercept = [\"a.test\"]", dir, tb.Addr()))
		tb.Check(err)
		startWithoutRoot(tb, p)
		run(tb, p, "reload")
		if dir != volume || os.Geteuid() == 0 { // its owner closes it instead
			tb.Check(p.AwaitLog(volume + " is writable by other users"))
			mustHold(t, run(tb, p, "check"), volume+" is writable by other users")
		}
		tb.Check(p.Stop())
	}
}

func startWithoutRoot(tb *testbed.T, p *testbed.Proxy) {
	p.Command.Args[0] = tb.Path("hookproxy") // the checkout may be closed to other users
	_, err := tb.Run(testbed.Command{Args: []string{"install", binary(tb), p.Command.Args[0]}})
	tb.Check(err)
	if os.Geteuid() == 0 {
		p.Command.User = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	tb.Check(p.Start())
}
