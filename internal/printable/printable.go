// Package printable keeps text from clients from breaking a line or controlling a terminal.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Escape writes each character that is not visible, nor a space, nor in keep, as a \u escape, which
// is also right inside a JSON string. Bytes that are not UTF-8 become U+FFFD.
func Escape(text, keep string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unicode.IsPrint(r) || strings.ContainsRune(keep, r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Line returns text as one line of visible characters, with each run of white space made one space.
func Line(text string) string { return Escape(strings.Join(strings.Fields(text), " "), "") }
