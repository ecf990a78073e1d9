package php

import (
	"bytes"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

//go:embed files
var sources embed.FS

// Install writes the files that PHP reads into s.Dir, where every user can read them. Nothing ever removes
// them: PHP fails every page whose prepend is missing.
func (s *Setup) Install() error {
	if err := s.checkPaths(); err != nil {
		return err
	}
	files, err := s.trustFiles(findSystemRoots())
	if err != nil {
		return err
	}
	maps.Copy(files, s.commandLineFiles())
	if err := s.addSources(files); err != nil {
		return err
	}
	// In this order Hook.php precedes prepend.php, which loads it.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := publish(s.path(name), files[name]); err != nil {
			return fmt.Errorf("write the PHP files: %w", err)
		}
	}
	return nil
}

// InstallIfMissing makes sure that PoolLines name files that exist, before the proxy has first run.
func (s *Setup) InstallIfMissing() error {
	if exists(s.Prepend()) && exists(s.curlTrust()) {
		return nil
	}
	return s.Install()
}

func (s *Setup) addSources(files map[string][]byte) error {
	socket := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s.SocketPath())
	return fs.WalkDir(sources, "files", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := sources.ReadFile(path)
		files[strings.TrimPrefix(path, "files/")] = bytes.ReplaceAll(source, []byte("{{socket}}"), []byte(socket))
		return err
	})
}

// publish replaces a file in one step, since pages read it all the time. A file that is already right keeps
// its time, and so its place in PHP's opcode cache.
func publish(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	draft, err := os.OpenFile(path+"."+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(0o644), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// makeDir makes directories that all can enter, whatever the umask. Root gives each to the owner of its
// parent, so that "sudo hookproxy php-config" leaves nothing that the proxy's own user cannot replace.
func makeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	parent, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	if owner, ok := parent.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		err = dir.Chown(int(owner.Uid), int(owner.Gid))
	}
	return errors.Join(err, dir.Chmod(0o755), dir.Close())
}
