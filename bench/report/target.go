package report

import (
	"math"

	"github.com/dustin/go-humanize"
)

// Verdict says whether a target was met.
type Verdict string

// A target is not run when a contender that it names is absent.
const (
	Met    Verdict = "met"
	Missed Verdict = "MISSED"
	NotRun Verdict = "not run"
)

// Target is a bound on a figure, and how the run compared.
type Target struct {
	What, Bound, Measured string
	Verdict               Verdict
}

// Quantity is a number derived from a figure, on which a target can be set.
type Quantity struct {
	figure *Figure
	what   string
	value  float64
	suffix string
}

// Of is a contender's own value.
func (f *Figure) Of(contender string) Quantity {
	return Quantity{f, contender, f.Median(contender), " " + f.Unit.Name}
}

// Ratio is a contender's value divided by another's.
func (f *Figure) Ratio(contender, to string) Quantity {
	return Quantity{f, contender + " ÷ " + to, f.Median(contender) / f.Median(to), "×"}
}

// Speedup is how many times better a contender is than another, whichever way the unit runs.
func (f *Figure) Speedup(contender, over string) Quantity {
	return Quantity{f, contender + ", speed against " + over, f.speedup(contender, over), "×"}
}

// Excess is a contender's value less another's.
func (f *Figure) Excess(contender, over string) Quantity {
	return Quantity{f, contender + " − " + over, f.Median(contender) - f.Median(over), " " + f.Unit.Name}
}

// AtLeast sets a target, and returns the figure for more.
func (q Quantity) AtLeast(bound float64) *Figure { return q.judge("≥ ", bound, q.value >= bound) }

// AtMost sets a target, and returns the figure for more.
func (q Quantity) AtMost(bound float64) *Figure { return q.judge("≤ ", bound, q.value <= bound) }

func (q Quantity) judge(relation string, bound float64, met bool) *Figure {
	target := Target{What: q.what, Bound: relation + humanize.Commaf(bound) + q.suffix, Verdict: NotRun}
	if !math.IsNaN(q.value) {
		target.Measured, target.Verdict = Number(q.value)+q.suffix, Missed
		if met {
			target.Verdict = Met
		}
	}
	q.figure.Targets = append(q.figure.Targets, target)
	return q.figure
}
