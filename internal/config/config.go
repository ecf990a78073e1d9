// Package config reads the config file, and explains its mistakes by file,
// line, cause and fix. It knows no protocol: each brings its own table type.
package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/hookproxy/hookproxy/internal/php"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Config is a config file that has been read and validated.
type Config struct {
	StateDir  multiplex.Path `toml:"state_dir"`
	LogLevel  zapcore.Level  `toml:"log_level"`
	LogFormat string         `toml:"log_format"`
	SlowCall  time.Duration  `toml:"slow_call"`

	MetricsListen []socket.Address `toml:"metrics_listen"`
	MetricsAllow  []socket.Network `toml:"metrics_allow"`
	DrainTimeout  time.Duration    `toml:"drain_timeout"`
	RetireTimeout time.Duration    `toml:"retire_timeout"`
	PHP           php.Settings     `toml:"php"`

	// Tables are the hooks' tables, in the file's order.
	Tables []Table

	file *file
}

// Table is one [[protocol]] table.
type Table struct {
	Protocol string
	multiplex.Table

	file *file
	key  string // such as "mysql.0"
}

// Load reads and validates the file at path. It reports every mistake that it finds.
func Load(path string, protocols []multiplex.Protocol) (*Config, error) {
	f, document, err := read(path)
	if err != nil {
		return nil, err
	}
	config := &Config{
		StateDir:      f.defaultStateDir(),
		LogFormat:     "console",
		SlowCall:      5 * time.Second,
		DrainTimeout:  30 * time.Second,
		RetireTimeout: time.Hour,
		PHP:           php.DefaultSettings(),
		file:          f,
	}
	d := decoder{file: f, top: reflect.TypeFor[Config](), protocols: protocols}
	for _, protocol := range protocols {
		config.Tables = append(config.Tables, d.tables(protocol, document[protocol.Name])...)
		delete(document, protocol.Name)
	}
	slices.SortStableFunc(config.Tables, func(a, b Table) int { return f.line(a.key) - f.line(b.key) })
	d.fields("", document, reflect.ValueOf(config).Elem())
	if len(d.mistakes) == 0 {
		d.mistakes = config.validate()
	}
	if len(d.mistakes) > 0 {
		slices.SortStableFunc(d.mistakes, func(a, b error) int { return lineOf(a) - lineOf(b) })
		return nil, errors.Join(d.mistakes...)
	}
	return config, nil
}

// PHPSetup returns what the PHP side needs to know of this config.
func (c *Config) PHPSetup() *php.Setup {
	setup := php.NewSetup(string(c.StateDir), c.PHP)
	for _, table := range c.Tables {
		setup.AddTable(table.Protocol, table.Table)
	}
	return setup
}

// StateDir reads that setting alone, so that a running proxy can be reached while the rest of its file is wrong.
func StateDir(path string) (string, error) {
	f, document, err := read(path)
	if err != nil {
		return "", err
	}
	dir := f.defaultStateDir()
	if value, ok := document["state_dir"]; ok {
		if err := (&decoder{file: f}).value("state_dir", value, reflect.ValueOf(&dir).Elem()); err != nil {
			return "", f.locate("", multiplex.BadSetting("state_dir", "%w", err))
		}
	}
	return string(dir), nil
}

func (f *file) defaultStateDir() multiplex.Path {
	return multiplex.Path(filepath.Join(f.folder, strings.TrimSuffix(filepath.Base(f.name), ".toml")+".state"))
}

// Locate puts the file and line on an error about a top-level setting. The
// setting is the one named by a multiplex.SettingError in err.
func (c *Config) Locate(err error) error { return c.file.locate("", err) }

// Locate puts the file and line on an error about this table: the line of the
// setting named by a multiplex.SettingError in err, or else the table's own.
func (t Table) Locate(err error) error { return t.file.locate(t.key, err) }

// Same reports whether two tables, of two readings, have the same settings.
func (t Table) Same(other Table) bool {
	return t.Protocol == other.Protocol && reflect.DeepEqual(t.Table, other.Table)
}

func (c *Config) validate() []error {
	var mistakes []error
	if c.StateDir == "" {
		mistakes = append(mistakes, c.Locate(multiplex.BadSetting("state_dir", "is empty; name a folder, or remove the line")))
	}
	if c.LogFormat != "console" && c.LogFormat != "json" {
		mistakes = append(mistakes, c.Locate(multiplex.BadSetting("log_format", `%q is not a format; use "console" or "json"`, c.LogFormat)))
	}
	taken := map[socket.Address]Table{}
	for _, table := range c.Tables {
		err := table.Common().Check()
		if err == nil {
			err = table.Validate()
		}
		for _, address := range table.Common().Listen {
			if first, twice := taken[address]; twice && err == nil {
				err = multiplex.BadSetting("listen", "%q is already taken on line %d; give each listener its own address",
					address, c.file.line(first.key+".listen"))
			}
			taken[address] = table
		}
		if err != nil {
			mistakes = append(mistakes, table.Locate(err))
		}
	}
	for _, address := range c.MetricsListen {
		if table, twice := taken[address]; twice {
			mistakes = append(mistakes, c.Locate(multiplex.BadSetting("metrics_listen",
				"%q is already taken on line %d; give each listener its own address", address, c.file.line(table.key+".listen"))))
		} else if !address.IsLocal() && len(c.MetricsAllow) == 0 {
			mistakes = append(mistakes, c.Locate(multiplex.BadSetting("metrics_listen",
				`%q can be reached from other hosts; listen on 127.0.0.1, or name their networks with metrics_allow = ["10.0.0.0/8"]`, address)))
		}
	}
	return mistakes
}

// tables decodes a protocol's tables. One pair of brackets is as good as two.
func (d *decoder) tables(protocol multiplex.Protocol, value any) []Table {
	var tables []Table
	for i, item := range asList(value) {
		table := Table{Protocol: protocol.Name, Table: protocol.NewTable(), file: d.file, key: protocol.Name}
		if _, isList := value.([]any); isList {
			table.key = fmt.Sprintf("%s.%d", protocol.Name, i)
		}
		settings, ok := item.(map[string]any)
		if !ok {
			d.fail(table.key, fmt.Errorf("%s must be a table; write [[%[1]s]] on a line of its own, with its settings below", protocol.Name))
			continue
		}
		d.fields(table.key, settings, reflect.ValueOf(table.Table).Elem())
		tables = append(tables, table)
	}
	return tables
}

// fields decodes the settings of the table at key into a struct.
func (d *decoder) fields(key string, settings map[string]any, target reflect.Value) {
	known := fieldsOf(target.Type())
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		at := join(key, name)
		field, ok := known[name]
		if !ok {
			d.fail(at, d.unknown(name, target.Type()))
		} else if err := d.value(at, settings[name], target.FieldByIndex(field.Index)); err != nil {
			d.fail(at, &multiplex.SettingError{Key: name, Err: err})
		}
	}
}
