// Package view lays out the admin socket's answers for a terminal. All text passes
// through a table or a line, which make it safe to print.
package view

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/internal/printable"
)

// widestCell keeps one long URL from pushing the other columns off the screen. The last column has no limit.
const widestCell = 60

// Table is rows of cells under a heading.
type Table struct {
	rows  [][]string
	right []bool
}

// NewTable starts a table. A heading that begins with ">" is that of a column of figures.
func NewTable(headings ...string) *Table {
	t := &Table{rows: [][]string{nil}}
	for _, heading := range headings {
		name, right := strings.CutPrefix(heading, ">")
		t.rows[0], t.right = append(t.rows[0], name), append(t.right, right)
	}
	return t
}

// Add adds a row.
func (t *Table) Add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if drawn, ok := cell.(bar); ok {
			row[i] = string(drawn)
		} else if row[i] = printable.Line(fmt.Sprint(cell)); i < len(cells)-1 {
			row[i] = clip(row[i], widestCell)
		}
	}
	t.rows = append(t.rows, row)
}

func (t *Table) String() string {
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var out strings.Builder
	for _, row := range t.rows {
		var text strings.Builder
		for i, cell := range row {
			width := -widths[i]
			if t.right[i] {
				width = widths[i]
			}
			fmt.Fprintf(&text, "%*s  ", width, cell)
		}
		out.WriteString(strings.TrimRight(text.String(), " ") + "\n")
	}
	return out.String()
}

func line(format string, args ...any) string {
	return printable.Line(fmt.Sprintf(format, args...)) + "\n"
}

func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}

// fit cuts text to a screen.
func fit(text string, width, height int) string {
	var out strings.Builder
	for row := range strings.Lines(text) {
		if height--; height < 0 {
			break
		}
		out.WriteString(clip(strings.TrimSuffix(row, "\n"), width) + "\n")
	}
	return out.String()
}

func duration(ms admin.Millis) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%.1fms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.1fs", ms/1000)
	}
	return (time.Duration(ms/1000) * time.Second).String()
}

func mean(total admin.Millis, count int64) string {
	if count <= 0 {
		return "-"
	}
	return duration(total / admin.Millis(count))
}
