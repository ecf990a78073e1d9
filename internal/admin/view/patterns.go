package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

// Patterns shows each run of reads that overlap has learned.
func Patterns(patterns []pattern.Pattern) string {
	var blocks []string
	for _, p := range patterns {
		reads := NewTable(">HITS", "ARGUMENTS", "SENT EARLY")
		for _, read := range p.Reads {
			origins := slices.Compact(slices.Sorted(slices.Values(read.Arguments)))
			reads.Add(fmt.Sprintf("%.0f%%", 100*read.HitRate), cmp.Or(strings.Join(origins, ", "), "-"), read.Call)
		}
		blocks = append(blocks, line("%s, %d runs, after %s", p.Page, p.Runs, p.After)+reads.String())
	}
	return cmp.Or(strings.Join(blocks, "\n"), line("Nothing is learned yet. That takes overlap in a table, php-config's lines in the FPM pool, and two runs of a page."))
}
