// Package logging builds the process's zap logger. Its level and format follow
// reloads, it limits repeated errors, and each entry is one line of visible text.
package logging

import (
	"io"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/hookproxy/hookproxy/internal/printable"
)

// Logger is a zap logger that can be configured again.
type Logger struct {
	*zap.Logger
	output *output
}

// New returns a logger that writes to w. The format is "console" or "json".
func New(w io.Writer, level zapcore.Level, format string) *Logger {
	out := &output{w: w, level: zap.NewAtomicLevel()}
	l := &Logger{Logger: zap.New(&core{LevelEnabler: out.level, output: out}), output: out}
	l.Configure(level, format)
	return l
}

// Configure changes the level and format, also for loggers derived from l.
func (l *Logger) Configure(level zapcore.Level, format string) {
	settings := zap.NewProductionEncoderConfig()
	settings.EncodeTime, settings.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	l.output.level.SetLevel(level)
	l.output.mu.Lock()
	defer l.output.mu.Unlock()
	l.output.encoder = zapcore.NewConsoleEncoder(settings)
	if format == "json" {
		l.output.encoder = zapcore.NewJSONEncoder(settings)
	}
}

// output is what all derived loggers share.
type output struct {
	level zap.AtomicLevel

	mu      sync.Mutex
	w       io.Writer
	encoder zapcore.Encoder
	repeats map[kind]*repeat
}

// write needs the lock.
func (o *output) write(entry zapcore.Entry, fields []zapcore.Field) error {
	encoded, err := o.encoder.EncodeEntry(entry, fields)
	if err != nil {
		return err
	}
	defer encoded.Free()
	_, err = io.WriteString(o.w, printable.Escape(strings.TrimSuffix(encoded.String(), "\n"), "\t")+"\n")
	return err
}

// core keeps its fields unencoded, since the format may change, and most errors of a flood are never written.
type core struct {
	zapcore.LevelEnabler
	output *output
	fields []zapcore.Field
}

func (c *core) With(fields []zapcore.Field) zapcore.Core {
	return &core{c.LevelEnabler, c.output, slices.Concat(c.fields, fields)}
}

func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	fields = slices.Concat(c.fields, fields)
	c.output.mu.Lock()
	defer c.output.mu.Unlock()
	if entry.Level >= zapcore.WarnLevel && !c.output.admit(entry, fields) {
		return nil
	}
	return c.output.write(entry, fields)
}

func (c *core) Sync() error { return nil }
