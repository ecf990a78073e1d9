package testbed

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// ModuleRoot returns the root of the checkout that holds the working directory.
func ModuleRoot() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
}

// Binary returns the path of hookproxy, built from this checkout once per run, and with the race detector
// if this program has it.
func Binary() (string, error) { return binaryOnce() }

var binaryOnce = sync.OnceValues(func() (string, error) { return Build("cmd/hookproxy") })

// Build builds the command in the given folder of the checkout as Binary does, and returns its path.
func Build(folder string) (string, error) {
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	// `go test` keeps a result until a file that the test looked at changes, and cannot see into a build.
	for _, dir := range []string{"cmd", "hooks", "internal", "multiplex"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(path string, _ fs.DirEntry, _ error) error {
			_, _ = os.Stat(path)
			return nil
		})
	}
	race := "false"
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		race = "true"
	}
	path := filepath.Join(root, "build", "testbed", "race-"+race, filepath.Base(folder))
	return path, exclusively(path, func() error {
		build := exec.Command("go", "build", "-race="+race, "-buildvcs=false", "-o", path, "./"+folder)
		build.Dir = root
		if race == "false" {
			build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is shipped
		}
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", folder, err, out)
		}
		return nil
	})
}
