package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/multiplex"
)

// The marks of a bar. They differ by shape, so that they survive a pipe and a paste.
const (
	markUpstream = '█'
	markQueued   = '▒'
	markEarly    = '░'
	markLocal    = '·'
	markFailed   = 'x'
)

// manyAlike is how often a call must come with other arguments to be pointed out as a loop.
const manyAlike = 5

// bar is a cell that we drew, whose spaces count.
type bar string

// Waterfall shows a page's calls against its time.
func Waterfall(page admin.Page, width int) string {
	cells := min(max(width/4, 10), 30)
	t := NewTable(">#", ">AT", ">TOOK", "", "HOOK", "NOTE", "CALL")
	for i, call := range page.Calls {
		t.Add(i+1, fmt.Sprintf("%.1f", call.Start), fmt.Sprintf("%.1f", call.Took), draw(call, page.Took, cells), call.Hook, note(call), call.Call)
	}
	legend := fmt.Sprintf("times in ms   %c upstream   %c no free connection   %c sent early   %c local\n", markUpstream, markQueued, markEarly, markLocal)
	text := line("%s took %s (pid %d)", page.Script, duration(page.Took), page.PID) + section(t) + "\n" + summary(page)
	if len(page.Calls) > 0 {
		text += legend
	}
	return fit(text, width, math.MaxInt)
}

func draw(call admin.Call, total admin.Millis, width int) bar {
	cells := slices.Repeat([]rune{' '}, width)
	cell := func(at admin.Millis) int { return min(max(int(at/max(total, 0.001)*admin.Millis(width)), 0), width-1) }
	paint := func(from, to admin.Millis, mark rune) {
		for i := cell(from); i <= cell(to); i++ {
			cells[i] = mark
		}
	}
	mark := markUpstream
	switch call.Outcome {
	case multiplex.Local:
		mark = markLocal
	case multiplex.Failed:
		mark = markFailed
	case multiplex.Overlapped:
		paint(call.Start-call.Ahead, call.Start, markEarly)
		if cell(call.Start) == cell(call.Start+call.Took) {
			mark = markEarly
		}
	}
	paint(call.Start, call.Start+call.Waited, markQueued)
	paint(call.Start+min(call.Waited, call.Took), call.Start+call.Took, mark)
	return bar("|" + string(cells) + "|")
}

func note(call admin.Call) string {
	var notes []string
	if call.Outcome != multiplex.Relayed {
		notes = append(notes, string(call.Outcome))
	}
	if call.Repeats > 0 {
		notes = append(notes, fmt.Sprint("repeats #", call.Repeats))
	}
	if call.Pin != "" {
		notes = append(notes, "pin: "+call.Pin)
	}
	return strings.Join(notes, ", ")
}

func summary(page admin.Page) string {
	outcomes, alike := map[multiplex.Outcome]int{}, map[string]int{}
	repeated := 0
	for _, call := range page.Calls {
		outcomes[call.Outcome]++
		if call.Repeats > 0 {
			repeated++
		} else if call.Outcome != multiplex.Local {
			alike[call.Call]++
		}
	}
	text := line("%d calls: %d upstream, %d local, %d overlapped, %d failed; %d repeated", len(page.Calls),
		outcomes[multiplex.Relayed], outcomes[multiplex.Local], outcomes[multiplex.Overlapped], outcomes[multiplex.Failed], repeated)
	for _, call := range page.Calls {
		if n := alike[call.Call]; n >= manyAlike {
			text += line("%d times with other values: %s", n, cmp.Or(call.Call, call.Hook))
			delete(alike, call.Call)
		}
	}
	if page.Omitted > 0 {
		text += line("%d more calls were not recorded", page.Omitted)
	}
	if page.Untied > 0 {
		text += line("%d calls of no known script ran meanwhile; MySQL and Redis calls are tied to a page only on unix listeners", page.Untied)
	}
	return text
}
