package server

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/internal/admin"
)

func TestAStateDirThatOthersCouldChangeIsClosedOrNamed(t *testing.T) {
	const sticky = 0o777 | os.ModeSticky
	for name, c := range map[string]struct {
		parent, dir, after os.FileMode
		exposed            string
	}{
		"our own":               {parent: 0o755, dir: 0o755, after: 0o755},
		"below a sticky folder": {parent: sticky, dir: 0o700, after: 0o711},
		"itself open":           {parent: 0o755, dir: 0o777, after: 0o755},
		"itself sticky":         {parent: 0o755, dir: sticky, after: sticky, exposed: "state is writable by other users"},
		"below an open folder":  {parent: 0o777, dir: 0o755, after: 0o755, exposed: "parent is writable by other users"},
	} {
		top := shortTempDir(t)
		dir, link := filepath.Join(top, "parent", "state"), filepath.Join(top, "link")
		must(t, errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, c.dir), os.Chmod(filepath.Dir(dir), c.parent), os.Symlink(dir, link)))
		for _, path := range []string{link, dir} {
			if got := Exposure(path, os.Geteuid()); (got == "") != (c.exposed == "") || !strings.Contains(got, c.exposed) {
				t.Errorf("%s, as %s: got %q, want %q", name, filepath.Base(path), got, c.exposed)
			}
			must(t, makeSafeDir(path))
			if info, _ := os.Stat(dir); info.Mode()&^os.ModeDir != c.after {
				t.Errorf("%s: the mode is now %v, want %v", name, info.Mode(), c.after)
			}
		}
	}
}

func TestAStateDirThatAnotherUserHasPreparedIsRefused(t *testing.T) {
	for _, theirs := range []string{"state", "link", "state/ca-key.pem", "state/123.old"} {
		top, uid := shortTempDir(t), os.Geteuid()
		dir, link := filepath.Join(top, "state"), filepath.Join(top, "link")
		must(t, errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777), os.Symlink(dir, link), os.WriteFile(dir+"/ca-key.pem", nil, 0o600)))
		old, err := net.Listen("unix", admin.OldSocketPath(dir, 123))
		must(t, err)
		t.Cleanup(func() { _ = old.Close() })
		must(t, CheckStateDir(link, uid))
		if uid == 0 {
			must(t, os.Lchown(filepath.Join(top, theirs), 12345, -1))
		} else {
			uid++ // only root can give a file away
		}
		if err := CheckStateDir(link, uid); err == nil || !strings.Contains(err.Error(), "belongs to another user") {
			t.Errorf("%s: got %v", theirs, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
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
