package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

var variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// decoder gives settings their types, and collects the mistakes.
type decoder struct {
	file      *file
	top       reflect.Type
	protocols []multiplex.Protocol
	mistakes  []error
}

func (d *decoder) fail(key string, err error) {
	d.mistakes = append(d.mistakes, &mistake{name: d.file.name, line: d.file.line(key), err: err})
}

// fieldsOf returns a struct's settings by name, embedded ones included.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" && name != "-" {
			fields[name] = field
		}
	}
	return fields
}

// asList takes a single value for a list of one.
func asList(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	}
	return []any{value}
}

// value stores the setting at key in target. It converts only where the
// meaning is certain, as with a number in quotes.
func (d *decoder) value(key string, value any, target reflect.Value) (err error) {
	if text, ok := value.(string); ok && target.Kind() != reflect.Slice && target.Kind() != reflect.Pointer {
		if value, err = expand(strings.TrimSpace(text)); err != nil {
			return err
		}
	}
	switch field := target.Addr().Interface().(type) {
	case *time.Duration:
		return decodeDuration(value, field)
	case *multiplex.Path:
		text, err := asText(value)
		*field = multiplex.Path(d.absolute(text))
		return err
	case *multiplex.FileMode:
		if _, isText := value.(string); !isText {
			return errors.New(`a bare number could be octal or decimal; write the mode in quotes, like "0660"`)
		}
		return decodeText(value, field)
	case *socket.Address:
		if path, isUnix := strings.CutPrefix(fmt.Sprint(value), "unix:"); isUnix {
			value = "unix:" + d.absolute(path)
		}
		return decodeText(value, field)
	case encoding.TextUnmarshaler:
		return decodeText(value, field)
	}
	return d.plain(key, value, target)
}

func (d *decoder) plain(key string, value any, target reflect.Value) error {
	switch target.Kind() {
	case reflect.String:
		text, err := asText(value)
		target.SetString(text)
		return err
	case reflect.Bool:
		text := strings.ToLower(fmt.Sprint(value))
		if text != "true" && text != "false" {
			return fmt.Errorf("must be true or false, not %s", describe(value))
		}
		target.SetBool(text == "true")
	case reflect.Int, reflect.Int64:
		n, err := strconv.ParseInt(fmt.Sprint(value), 10, 32)
		if err != nil || n < 0 {
			return fmt.Errorf("must be a whole number from 0 to %d, not %s", math.MaxInt32, describe(value))
		}
		target.SetInt(n)
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return d.value(key, value, target.Elem())
	case reflect.Slice:
		items := asList(value)
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			if err := d.value(join(key, strconv.Itoa(i)), item, target.Index(i)); err != nil {
				return err
			}
		}
	case reflect.Struct:
		settings, ok := value.(map[string]any)
		if !ok {
			return fmt.Errorf("must be a table of settings, not %s", describe(value))
		}
		d.fields(key, settings, target)
	default:
		panic("config: a setting of type " + target.Type().String())
	}
	return nil
}

func decodeText(value any, target encoding.TextUnmarshaler) error {
	text, err := asText(value)
	if err != nil {
		return err
	}
	return target.UnmarshalText([]byte(text))
}

func decodeDuration(value any, target *time.Duration) error {
	duration, err := time.ParseDuration(strings.ReplaceAll(fmt.Sprint(value), " ", ""))
	if err != nil || duration < 0 {
		return fmt.Errorf(`must be a time with its unit, like "500ms", "30s" or "5m", not %s`, describe(value))
	}
	*target = duration
	return nil
}

func asText(value any) (string, error) {
	switch value.(type) {
	case string, int64:
		return fmt.Sprint(value), nil
	}
	return "", fmt.Errorf("must be text in quotes, not %s", describe(value))
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return fmt.Sprint(value)
}

// absolute resolves a path against the config's folder, so that it does not depend on where the proxy is started.
func (d *decoder) absolute(path string) string {
	switch {
	case path == "" || path[0] == '@':
		return path
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return filepath.Join(d.file.folder, path)
}

// expand replaces ${NAME} and ${NAME:-default} from the environment. Shells do
// not export UID, so it is supplied.
func expand(text string) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(text, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		value, set := os.LookupEnv(parts[1])
		switch {
		case value == "" && parts[2] != "":
			return parts[2][len(":-"):]
		case !set && parts[1] == "UID":
			return strconv.Itoa(os.Getuid())
		case !set:
			err = fmt.Errorf("the environment variable %s is not set; set it, or give a default with ${%[1]s:-value}", parts[1])
		}
		return value
	})
	return expanded, err
}
