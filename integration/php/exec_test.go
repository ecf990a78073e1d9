package php_test

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func expectExec(t *testing.T, proxy *testbed.Proxy, want string, args ...string) {
	t.Helper()
	if got, err := proxy.Run("exec", args...); err != nil || got != want {
		t.Errorf("exec %q printed %q (%v), want %q", args, got, err, want)
	}
}

func TestExecHooksCommandLinePHP(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	job := tb.File("job.php", fmt.Sprintf(`<?php curl_exec(curl_init(%q)); echo file_get_contents(%[1]q), $argv[1] ?? '', $ran ?? '';`,
		intercepted(w.secure)+"/ok"))
	ini := tb.File("php.ini", "auto_prepend_file = "+tb.File("own.php", `<?php $ran = ($ran ?? '') . ' own';`))
	expectExec(t, w.proxy, "okok--help", "--", "php", job, "--help")
	expectExec(t, w.proxy, "okok", "sh", "-c", "php "+job)
	expectExec(t, w.proxy, "okok own", "php", "-c", ini, job)
	expectExec(t, w.proxy, "okok own", w.proxy.Command.Args[0], "exec", "--config", w.proxy.ConfigFile, "php", "-c", ini, job)
	expectExec(t, w.proxy, "okok", "php", tb.File("parent.php", `<?php passthru('php `+job+`');`))

	_, err := w.proxy.Run("exec", "php", tb.File("fail.php", "<?php exit(7);"))
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 7 {
		t.Errorf("got %v, want the script's exit status 7", err)
	}
}

func TestExecKeepsTheSitesOwnRoots(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	job := tb.File("job.php", fmt.Sprintf(`<?php curl_exec(curl_init(%q));`, w.secure.URL+"/ok"))
	withOtherRoots := tb.Proxy(forwardTable+"[php]\nca_files = [%q]", tb.Addr(), w.ca.File, tb.CA().File)
	for _, proxy := range []*testbed.Proxy{w.proxy, withOtherRoots} {
		expectExec(t, proxy, "ok", "php", "-c", tb.File("php.ini", "curl.cainfo = "+w.ca.File), job)
	}
}

func TestPHP74IsHookedAndOlderPHPIsLeftAlone(t *testing.T) {
	t.Parallel()
	w, tb := theWorld(t), testbed.For(t)
	ini := tb.File("php.ini", "error_reporting = -1\nauto_prepend_file = "+tb.File("own.php", "own "))
	job := tb.File("job.php", fmt.Sprintf(`<?php
		@eval('function __autoload($class) { echo "$class "; }');
		class_exists('Legacy');
		echo @file_get_contents(%q) ?: 'direct';`, intercepted(w.secure)+"/ok"))
	for version, want := range map[string]string{"7.4": "own Legacy ok", "7.3": "own Legacy direct"} {
		php, err := testbed.OldPHP(version)
		tb.Check(err)
		// These builds lack curl, and so its setting; the default PHP is asked in their place.
		expectExec(t, w.proxy, want, "env", php, "-c", ini, job)
	}

	php, err := testbed.OldPHP("7.4")
	tb.Check(err)
	for _, pattern := range []string{"php/*.php", "php/helper/*.php"} {
		files, _ := filepath.Glob(filepath.Join(w.proxy.StateDir, pattern))
		if len(files) == 0 {
			t.Errorf("no %s is installed", pattern)
		}
		for _, file := range files {
			_, err := tb.Run(testbed.Command{Args: []string{php, "-l", file}})
			tb.Check(err)
		}
	}
}
