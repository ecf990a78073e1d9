package server

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStateDirThatOthersCouldChangeIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		parent, dir os.FileMode
		stranger    bool // the proxy runs as someone other than the folders' owner
		want        string
	}{
		"our own":               {parent: 0o755, dir: 0o755},
		"below a sticky folder": {parent: 0o777 | os.ModeSticky, dir: 0o700},
		"itself sticky":         {parent: 0o755, dir: 0o777 | os.ModeSticky, want: "writable by other users"},
		"below an open folder":  {parent: 0o777, dir: 0o755, want: "writable by other users"},
		"another user's":        {parent: 0o755, dir: 0o755, stranger: true, want: "belongs to another user"},
	} {
		top, uid := shortTempDir(t), os.Geteuid()
		dir, link := filepath.Join(top, "parent", "state"), filepath.Join(top, "link")
		err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, c.dir), os.Chmod(filepath.Dir(dir), c.parent), os.Symlink(dir, link))
		if c.stranger && uid == 0 {
			err = errors.Join(err, os.Chown(dir, 12345, -1))
		} else if c.stranger {
			uid++
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{dir, link} {
			if err := CheckStateDir(path, uid); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s, as %s: got %v, want %q", name, filepath.Base(path), err, c.want)
			}
		}
	}
}

// shortTempDir leaves room for a socket's name, which t.TempDir may not.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "state-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
