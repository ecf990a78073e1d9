package ops

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestASignalDuringAnUpgradeReachesTheNewProcess(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]struct {
		word  string
		count int
	}{syscall.SIGTERM: {"\tstopped", 2}, syscall.SIGHUP: {"\treloaded", 1}} {
		tb := testbed.For(t)
		installed, gate := tb.Path("hookproxy"), tb.Path("gate")
		p, err := tb.NewProxy(fmt.Sprintf("[[http]]\nlisten = [%q]", tb.Addr()))
		tb.Check(err)
		tb.Check(os.Symlink(binary(tb), installed))
		p.Command.Args[0] = installed
		tb.Check(p.Start())

		slow := tb.File("slow", fmt.Sprintf("#!/bin/sh\necho at the gate >&2\nuntil [ -e %s ]; do sleep 0.05; done\nexec %s \"$@\"\n", gate, binary(tb)))
		tb.Check(os.Chmod(slow, 0o755))
		tb.Check(os.Rename(slow, installed))
		tb.Check(syscall.Kill(p.PID(), syscall.SIGUSR2))
		tb.Check(p.AwaitLog("at the gate"))
		tb.Check(syscall.Kill(p.PID(), signal))
		time.Sleep(100 * time.Millisecond)
		tb.Check(os.WriteFile(gate, nil, 0o644))
		awaitCount(tb, p, want.word, want.count)
	}
}
