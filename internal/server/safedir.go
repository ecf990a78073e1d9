package server

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// PHP runs the proxy's files with the site's rights, so it matters who else could replace them.
const risk = "could replace the files that PHP runs"

// ownNames match what the proxy keeps in state_dir and in the folder of the PHP files.
var ownNames = []string{
	"lock", "hookproxy.pid*", "admin.sock", "[0-9]*.old", "script.sock", "ca.pem", "ca-key.pem",
	"prepend.php", "Hook.php", "Streams.php", "Symfony.php", "WordPress.php", "trust*.pem", "cli", "helper",
}

// makeSafeDir makes a folder that all can enter and, if it is ours to close, only we can change.
func makeSafeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("%w; create the folder for this user, or choose another", err)
	}
	uid := os.Geteuid()
	if err := checkOwners(dir, uid); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil || ownerOf(info) != uid {
		return err
	}
	mode := info.Mode() | 0o011
	if closable(info, uid) {
		mode &^= 0o022
	}
	if mode == info.Mode() {
		return nil
	}
	return os.Chmod(dir, mode)
}

// closable reports whether uid may take others' right to write to a folder. A sticky one, such as /tmp, is shared on purpose.
func closable(dir fs.FileInfo, uid int) bool {
	return isOpen(dir) && ownerOf(dir) == uid && dir.Mode()&fs.ModeSticky == 0
}

// checkOwners refuses a folder that is another user's, or in which one has put something under a name of ours.
func checkOwners(dir string, uid int) error {
	paths := []string{dir, resolve(dir)}
	if info, err := os.Stat(dir); err == nil && isOpen(info) {
		for _, pattern := range ownNames {
			names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are sound
			for _, name := range names {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	for _, path := range paths {
		// What is yet to be made has no owner, and making it will name any other cause.
		if info, err := os.Lstat(path); err == nil && isStrangers(info, uid) {
			return fmt.Errorf("%s belongs to another user (uid %d), who %s; run the proxy as that user, or choose another folder", path, ownerOf(info), risk)
		}
	}
	return nil
}

// Exposure says how others could still replace the files in dir once the user uid has made it safe, or is "".
// That is no reason to refuse it: a pod's volume is open to all, and the pod has no other users.
func Exposure(dir string, uid int) string {
	resolved := resolve(dir)
	if info, err := os.Stat(resolved); err == nil && isOpen(info) && !closable(info, uid) {
		return fmt.Sprintf("%s is writable by other users, who %s; on a shared host, use a folder of the proxy's own", resolved, risk)
	}
	for _, path := range slices.Concat(ancestors(dir), ancestors(resolved)) {
		switch info, err := os.Lstat(path); {
		case err != nil:
		case isStrangers(info, uid):
			return fmt.Sprintf("%s belongs to another user (uid %d), who %s; on a shared host, choose a folder elsewhere", path, ownerOf(info), risk)
		case info.IsDir() && isOpen(info) && info.Mode()&fs.ModeSticky == 0:
			return fmt.Sprintf("%s is writable by other users, who %s; on a shared host, run chmod +t on it", path, risk)
		}
	}
	return ""
}

func ancestors(path string) (all []string) {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		all = append(all, parent)
	}
	return all
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func ownerOf(file fs.FileInfo) int { return int(file.Sys().(*syscall.Stat_t).Uid) }

func isStrangers(file fs.FileInfo, uid int) bool { return ownerOf(file) != 0 && ownerOf(file) != uid }

// isOpen reports whether users other than its owner and root can write to a folder.
func isOpen(dir fs.FileInfo) bool {
	return dir.Mode()&0o002 != 0 || dir.Mode()&0o020 != 0 && !isPrivateGroup(dir.Sys().(*syscall.Stat_t))
}

// isPrivateGroup reports whether a file's group is root's, or its owner's own, as with Ubuntu's umask of 002.
func isPrivateGroup(file *syscall.Stat_t) bool {
	owner, userErr := user.LookupId(strconv.Itoa(int(file.Uid)))
	group, groupErr := user.LookupGroupId(strconv.Itoa(int(file.Gid)))
	return file.Gid == 0 || userErr == nil && groupErr == nil && owner.Username == group.Name
}
