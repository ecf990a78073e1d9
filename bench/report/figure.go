// Package report holds what the benchmark measured, judges it against targets, and writes it as Markdown and SVG.
// It knows nothing of how a figure was measured.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// Report is the result of one run.
type Report struct {
	// Setup has a line each on the command, the hardware and the versions.
	Setup     []string
	Scenarios []*Scenario
}

// Scenario is what one scenario measured. One that failed keeps the figures that it had by then.
type Scenario struct {
	Name    string
	Took    time.Duration
	Figures []*Figure
	Failure string
}

// Unit is what a figure is counted in.
type Unit struct {
	Name           string
	HigherIsBetter bool
}

// Figure is one quantity, for each contender.
type Figure struct {
	Name    string
	Unit    Unit
	Values  []Value
	Targets []Target
}

// Value sums up one contender's samples.
type Value struct {
	Contender string
	Median    float64
	// Spread is half the distance between the quartiles, as a share of the median.
	Spread float64
}

// Add records a contender's samples, of which there must be at least one.
func (f *Figure) Add(contender string, samples ...float64) *Figure {
	value := Value{Contender: contender, Median: Quantile(samples, 0.5)}
	if value.Median != 0 {
		value.Spread = math.Abs((Quantile(samples, 0.75) - Quantile(samples, 0.25)) / 2 / value.Median)
	}
	f.Values = append(f.Values, value)
	return f
}

// Median returns a contender's value, or NaN if it did not run.
func (f *Figure) Median(contender string) float64 {
	for _, value := range f.Values {
		if value.Contender == contender {
			return value.Median
		}
	}
	return math.NaN()
}

// Best returns the best of those contenders that ran.
func (f *Figure) Best(contenders ...string) string {
	best := contenders[0]
	for _, contender := range contenders[1:] {
		if f.speedup(contender, best) > 1 || math.IsNaN(f.Median(best)) {
			best = contender
		}
	}
	return best
}

func (f *Figure) speedup(contender, over string) float64 {
	if f.Unit.HigherIsBetter {
		return f.Median(contender) / f.Median(over)
	}
	return f.Median(over) / f.Median(contender)
}

// Quantile interpolates the q-quantile of samples, which it sorts.
func Quantile(samples []float64, q float64) float64 {
	slices.Sort(samples)
	low, share := math.Modf(q * float64(len(samples)-1))
	i := int(low)
	return samples[i] + share*(samples[min(i+1, len(samples)-1)]-samples[i])
}

// Number formats x to three significant digits, and keeps all the digits of its whole part.
func Number(x float64) string {
	if math.Abs(x) >= 100 || x == math.Trunc(x) {
		return humanize.Comma(int64(math.Round(x)))
	}
	return strconv.FormatFloat(x, 'f', min(4, 2-int(math.Floor(math.Log10(math.Abs(x))))), 64)
}

func (v Value) String() string {
	if v.Spread < 0.005 {
		return Number(v.Median)
	}
	return fmt.Sprintf("%s ±%.0f%%", Number(v.Median), 100*v.Spread)
}
