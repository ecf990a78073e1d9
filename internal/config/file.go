package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hookproxy/hookproxy/multiplex"
)

// maxFileSize is far above any real config, and stops a wrong path from filling memory.
const maxFileSize = 1 << 20

// file is where settings came from.
type file struct {
	name   string
	folder string         // absolute; relative paths start here
	lines  map[string]int // by dotted key, such as "mysql.0.listen"
}

// mistake is an error at a line of the file.
type mistake struct {
	name string
	line int // 0 if no line is to blame
	err  error
}

func (m *mistake) Error() string {
	if m.line == 0 {
		return fmt.Sprintf("%s: %v", m.name, m.err)
	}
	return fmt.Sprintf("%s:%d: %v", m.name, m.line, m.err)
}

func (m *mistake) Unwrap() error { return m.err }

func lineOf(err error) int {
	if m, ok := errors.AsType[*mistake](err); ok {
		return m.line
	}
	return 0
}

// read parses the file at path into plain values.
func read(path string) (*file, map[string]any, error) {
	text, err := readText(path)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the config: %w", err)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, err
	}
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		return nil, nil, syntaxMistake(path, text, err)
	}
	return &file{name: path, folder: filepath.Dir(absolute), lines: keyLines(text)}, document, nil
}

// readText reads UTF-8, or what a byte order mark announces.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB; is it the right file?", path)
	}
	return text, err
}

func syntaxMistake(path string, text []byte, err error) error {
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return &mistake{name: path, err: err}
	}
	row, _ := located.Position()
	cause := strings.TrimPrefix(located.Error(), "toml: ")
	lines := bytes.Split(text, []byte("\n"))
	fix := syntaxFix(cause, string(lines[min(max(row, 1), len(lines))-1]))
	return &mistake{name: path, line: row, err: fmt.Errorf("%s; %s", cause, fix)}
}

// syntaxFix guesses what the author of a line that is not TOML meant.
func syntaxFix(cause, line string) string {
	line = strings.TrimSpace(line)
	switch {
	case strings.Contains(cause, "UTF-8") || strings.ContainsRune(line, 0):
		return "save the file as UTF-8"
	case strings.ContainsAny(line, "“”‘’"):
		return `replace the curly quotes with straight ones (")`
	case strings.ContainsRune(line, '\u00a0'):
		return "replace the no-break spaces on this line with plain ones"
	case strings.Contains(line, "\r"):
		return "save the file with Unix or Windows line ends"
	case strings.Contains(cause, "already") && strings.HasPrefix(line, "["):
		return "write a table that is repeated in double brackets each time, like [[mysql]]"
	case strings.Contains(cause, "already"):
		return "keep one of the two lines"
	case strings.HasPrefix(line, ";") || strings.HasPrefix(line, "//"):
		return "start a comment with #"
	}
	return `write each setting as name = value, with text in quotes, lists in [brackets], and true or false in lower case`
}

// keyLines finds the line of each table and setting in valid TOML.
func keyLines(text []byte) map[string]int {
	lines, counts := map[string]int{}, map[string]int{}
	var parser unstable.Parser
	parser.Reset(text)
	table, line, counted := "", 1, uint32(0)
	for parser.NextExpression() {
		expression := parser.Expression()
		key := ""
		if expression.Kind == unstable.KeyValue {
			key = table
		}
		for parts := expression.Key(); parts.Next(); {
			offset := parts.Node().Raw.Offset
			line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
			key = join(key, string(parts.Node().Data))
			if _, seen := lines[key]; !seen {
				lines[key] = line
			}
			if expression.Kind == unstable.ArrayTable && parts.IsLast() {
				counts[key]++
			}
			if count := counts[key]; count > 0 {
				key = join(key, strconv.Itoa(count-1))
			}
		}
		lines[key] = line
		if expression.Kind != unstable.KeyValue {
			table = key
		}
	}
	return lines
}

// line returns the line of key, or of the nearest table around it that has one.
func (f *file) line(key string) int {
	for {
		if line, ok := f.lines[key]; ok || key == "" {
			return line
		}
		key = key[:max(strings.LastIndexByte(key, '.'), 0)]
	}
}

func (f *file) locate(table string, err error) error {
	if err == nil {
		return nil
	}
	if setting, ok := errors.AsType[*multiplex.SettingError](err); ok {
		table = join(table, setting.Key)
	}
	return &mistake{name: f.name, line: f.line(table), err: err}
}

func join(table, name string) string {
	if table == "" {
		return name
	}
	return table + "." + name
}
