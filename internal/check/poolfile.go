package check

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxPoolFile = 1 << 20
	maxIncludes = 5 // deep, as in FPM
)

// pool is one section of an FPM config.
type pool struct {
	name  string
	lines []poolLine
	// phpINI holds the settings that the pool starts from.
	phpINI *pool
}

// poolLine is a setting such as "user" or "php_admin_value[open_basedir]".
type poolLine struct {
	place      string // file:line
	key, value string
}

// all returns the lines that set key, in the file's order.
func (p *pool) all(key string) []poolLine {
	return slices.DeleteFunc(slices.Clone(p.lines), func(l poolLine) bool { return l.key != key })
}

// get returns a setting of FPM's own, of which the last line counts.
func (p *pool) get(key string) poolLine {
	lines := append([]poolLine{{}}, p.all(key)...)
	return lines[len(lines)-1]
}

// ini returns the lines for a setting of PHP, the one that counts first.
func (p *pool) ini(name string) []poolLine {
	return append(p.all("php_admin_value["+name+"]"), p.all("php_value["+name+"]")...)
}

// effective is ini, followed by the line of php.ini if that sets a value.
func (p *pool) effective(name string) []poolLine {
	if line := p.phpINI.get(name); line.value != "" {
		return append(p.ini(name), line)
	}
	return p.ini(name)
}

// iniPatterns lead from the folder above a pool file's to PHP's settings: on Debian and Alpine, on Red Hat, and in PHP's image.
var iniPatterns = []string{"php.ini", "conf.d/*.ini", "php.d/*.ini", "php/php.ini", "php/conf.d/*.ini"}

// readPools reads a pool file, and the php.ini that lies beside its folder.
func readPools(path string) ([]*pool, error) {
	var reader poolReader
	err := reader.read(path, 0)
	settings := &pool{}
	for _, pattern := range iniPatterns {
		files, _ := filepath.Glob(filepath.Join(path, "../..", pattern))
		for _, file := range files {
			var ini poolReader
			_ = ini.read(file, 0) // what cannot be read is not checked
			for _, section := range ini.pools {
				if !strings.Contains(section.name, "=") { // [PATH=...] and [HOST=...] are not for every page
					settings.lines = append(settings.lines, section.lines...)
				}
			}
		}
	}
	for _, p := range reader.pools {
		p.phpINI = settings
	}
	return reader.pools, err
}

// poolReader reads FPM's dialect of ini.
type poolReader struct {
	pools   []*pool
	current *pool
}

func (r *poolReader) read(path string, depth int) error {
	if depth > maxIncludes {
		return fmt.Errorf("%s: includes are nested too deeply", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxPoolFile+1))
	if len(text) > maxPoolFile {
		return fmt.Errorf("%s is larger than 1 MiB; is it the right file?", path)
	}
	for _, pattern := range r.parse(path, string(text)) {
		included, _ := filepath.Glob(pattern) // a bad pattern includes nothing
		for _, next := range included {
			err = errors.Join(err, r.read(next, depth+1))
		}
	}
	return err
}

// parse adds a file's settings to their pools, and returns the patterns that it includes.
func (r *poolReader) parse(path, text string) (includes []string) {
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		key, value, isSetting := strings.Cut(line, "=")
		key = strings.NewReplacer(" ", "", "\t", "", `"`, "", "'", "").Replace(key)
		switch {
		case strings.HasPrefix(line, "["):
			name, _, _ := strings.Cut(line[1:], "]")
			r.enter(name)
		case strings.HasPrefix(line, ";") || !isSetting:
		case key == "include":
			includes = append(includes, iniValue(value))
		default:
			if r.current == nil {
				r.enter("")
			}
			value = strings.ReplaceAll(iniValue(value), "$pool", r.current.name)
			r.current.lines = append(r.current.lines, poolLine{fmt.Sprintf("%s:%d", path, i+1), key, value})
		}
	}
	return includes
}

func (r *poolReader) enter(name string) {
	if i := slices.IndexFunc(r.pools, func(p *pool) bool { return p.name == name }); i >= 0 {
		r.current = r.pools[i]
		return
	}
	r.current = &pool{name: name}
	if !strings.EqualFold(name, "global") {
		r.pools = append(r.pools, r.current)
	}
}

func iniValue(text string) string {
	text = strings.TrimSpace(text)
	for _, quote := range []string{`"`, "'"} {
		if rest, quoted := strings.CutPrefix(text, quote); quoted {
			value, _, _ := strings.Cut(rest, quote)
			return value
		}
	}
	value, _, _ := strings.Cut(text, ";")
	return strings.TrimSpace(value)
}
