package logging

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"go.uber.org/zap"
)

const hostile = "a\nforged\r\x1b[2J\x7f\u009b\u2028\u202e\U000e0001 é"

func TestAnEntryIsOneLineOfVisibleText(t *testing.T) {
	for _, format := range []string{"console", "json"} {
		var out strings.Builder
		New(&out, zap.InfoLevel, format).With(zap.String("script", hostile)).Info(hostile+"\xff", zap.ByteString("call", []byte("\x9b")))
		line, _ := strings.CutSuffix(out.String(), "\n")
		if strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && !unicode.IsPrint(r) }) {
			t.Errorf("%s: %q", format, line)
		}
		var entry struct{ Script string }
		if err := json.Unmarshal([]byte(line), &entry); format == "json" && (err != nil || entry.Script != hostile) {
			t.Errorf("%q reads back as %q, %v", line, entry.Script, err)
		}
	}
}

func TestRepeatsAreCountedAndHideNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := New(&out, zap.InfoLevel, "console")
		count := func(text string) int {
			log.output.mu.Lock()
			defer log.output.mu.Unlock()
			return strings.Count(out.String(), text)
		}
		noisy := log.With(zap.String("listen", "noisy"))
		for range 1000 {
			noisy.Error("down")
		}
		noisy.Error("another message")
		log.With(zap.String("listen", "quiet")).Error("down")
		if count("down") != burst+1 || count("another") != 1 {
			t.Fatal(out.String())
		}
		time.Sleep(window + time.Second)
		noisy.Error("down")
		if count(`"repeats_not_logged": 990`) != 1 || count("down") != burst+3 {
			t.Fatal(out.String())
		}
	})
}

func TestOneUpstreamsErrorsDoNotHideAnothers(t *testing.T) {
	for name, field := range map[string]func(string) zap.Field{
		"text":     func(address string) zap.Field { return zap.String("upstream", address) },
		"Stringer": func(address string) zap.Field { return zap.Stringer("upstream", netip.MustParseAddr(address)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			log := New(&out, zap.InfoLevel, "console")
			for range 2 * burst {
				log.Error("down", field("192.0.2.1"))
			}
			log.Error("down", field("192.0.2.2"))
			if got := out.String(); strings.Count(got, "192.0.2.1") != burst || strings.Count(got, "192.0.2.2") != 1 {
				t.Errorf("as %s:\n%s", name, got)
			}
		})
	}
}
