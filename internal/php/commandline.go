package php

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Command-line PHP is hooked by ini files in directories that are added to PHP_INI_SCAN_DIR. Unlike -d
// options, that reaches PHP behind a shell script or a #! line, and its child processes.
const (
	prependDir = "cli/prepend"
	trustDir   = "cli/trust"
	mysqlDir   = "cli/mysql"

	scanVariable = "PHP_INI_SCAN_DIR"
)

func (s *Setup) commandLineFiles() map[string][]byte {
	files := map[string][]byte{}
	set := func(dir, name, value string) {
		file := dir + "/hookproxy.ini"
		files[file] = fmt.Appendf(files[file], "%s = \"%s\"\n", name, value)
	}
	set(prependDir, "hookproxy.site_prepend", "${auto_prepend_file}")
	set(prependDir, "auto_prepend_file", s.Prepend())
	set(trustDir, "curl.cainfo", s.curlTrust())
	if s.MySQLSocket != "" {
		for _, name := range mysqlSocketSettings {
			set(mysqlDir, name, s.MySQLSocket)
		}
	}
	return files
}

// Environment returns this process's environment, changed so that any PHP that the command runs is hooked.
func (s *Setup) Environment(ctx context.Context, command []string, mysqlSocket bool) ([]string, error) {
	if err := s.checkPaths(); err != nil {
		return nil, err
	}
	wanted := []string{prependDir}
	if len(s.Forward.Intercept) > 0 && s.keepsRoots(ctx, command) {
		wanted = append(wanted, trustDir)
	}
	if mysqlSocket {
		if s.MySQLSocket == "" {
			return nil, errNoMySQLSocket
		}
		wanted = append(wanted, mysqlDir)
	}
	scan, isSet := os.LookupEnv(scanVariable)
	dirs := filepath.SplitList(scan)
	if !isSet {
		dirs = []string{""} // stands for the directory that PHP was built with
	}
	for _, dir := range wanted {
		// Read twice, the prepend's file would take itself for the site's.
		if !slices.Contains(dirs, s.path(dir)) {
			dirs = append(dirs, s.path(dir))
		}
	}
	others := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, scanVariable+"=") })
	return append(others, scanVariable+"="+strings.Join(dirs, ":")), nil
}

// keepsRoots asks the command's PHP for its curl.cainfo, and reports whether that can be replaced with no roots lost.
func (s *Setup) keepsRoots(ctx context.Context, command []string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	php := interpreter(command)
	args := append(php[1:], "-r", `echo "\n", ini_get("curl.cainfo");`)
	out, err := exec.CommandContext(ctx, php[0], args...).Output()
	file := out[bytes.LastIndexByte(out, '\n')+1:] // warnings of PHP's start come first
	return err == nil && !s.LacksRoots(string(file))
}

var phpProgram = regexp.MustCompile(`^php[0-9.]*$`)

// interpreter returns the PHP that a command runs, as far as its words tell, with the option that names a php.ini.
func interpreter(command []string) []string {
	if !phpProgram.MatchString(filepath.Base(command[0])) {
		return []string{"php"}
	}
	for i := 1; i < len(command) && strings.HasPrefix(command[i], "-"); i++ {
		switch word := command[i]; {
		case (word == "-c" || word == "--php-ini") && i+1 < len(command):
			return []string{command[0], word, command[i+1]}
		case strings.HasPrefix(word, "-c") || strings.HasPrefix(word, "--php-ini="):
			return []string{command[0], word}
		case word == "-d" || word == "--define":
			i++
		}
	}
	return []string{command[0]}
}
