package logging

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Of each kind of warning or error, burst are written in a window. One more line then counts the rest.
const (
	burst  = 10
	window = 10 * time.Second
)

// kind is a message, which is fixed text, from one table and upstream. So one upstream's errors do not hide another's.
type kind struct{ message, listen, upstream string }

// maxKinds bounds the kinds that a forward proxy's clients can cause by calling ever new hosts.
const maxKinds = 64

type repeat struct{ count int }

// admit reports whether an entry is within its kind's limit. It needs the lock.
func (o *output) admit(entry zapcore.Entry, fields []zapcore.Field) bool {
	k := kind{message: entry.Message}
	for _, field := range fields {
		switch field.Key {
		case "listen":
			k.listen = field.String
		case "upstream":
			if k.upstream = field.String; field.Type == zapcore.StringerType {
				k.upstream = fmt.Sprint(field.Interface)
			}
		}
	}
	if o.repeats[k] == nil && len(o.repeats) >= maxKinds {
		k.upstream = ""
	}
	r := o.repeats[k]
	if r == nil {
		if o.repeats == nil {
			o.repeats = map[kind]*repeat{}
		}
		r = &repeat{}
		o.repeats[k] = r
		time.AfterFunc(window, func() { o.endWindow(k, entry) })
	}
	r.count++
	return r.count <= burst
}

func (o *output) endWindow(k kind, first zapcore.Entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if hidden := o.repeats[k].count - burst; hidden > 0 {
		first.Time = time.Now()
		fields := []zapcore.Field{zap.Int("repeats_not_logged", hidden)}
		if k.listen != "" {
			fields = append(fields, zap.String("listen", k.listen))
		}
		if k.upstream != "" {
			fields = append(fields, zap.String("upstream", k.upstream))
		}
		_ = o.write(first, fields) // there is nowhere else to report it
	}
	delete(o.repeats, k)
}
