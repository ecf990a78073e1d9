package rig

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hookproxy/hookproxy/bench/report"
)

// The units of figures.
var (
	Millis      = report.Unit{Name: "ms"}
	P99         = report.Unit{Name: "ms at p99"}
	Rate        = report.Unit{Name: "per second", HigherIsBetter: true}
	Bandwidth   = report.Unit{Name: "MiB/s", HigherIsBetter: true}
	CPU         = report.Unit{Name: "µs of CPU per call"}
	KiB         = report.Unit{Name: "KiB"}
	MiB         = report.Unit{Name: "MiB"}
	Connections = report.Unit{Name: "connections"}
)

// Sample is what one turn measured.
type Sample map[report.Unit]float64

// Samples holds every turn of a comparison.
type Samples struct {
	run        *Run
	contenders []*Contender
	turns      map[*Contender][]Sample
}

// Turns gives each contender one turn to warm up. It then measures rounds of one turn each, in a new order
// every round so that noise hits all alike, until it has three rounds and has spent three seconds.
// Contenders that are nil are left out.
func (r *Run) Turns(contenders []*Contender, turn func(*Contender) Sample) *Samples {
	rounds, budget := 3, 3*time.Second
	if r.options.Quick {
		rounds, budget = 1, 0
	}
	s := &Samples{run: r, contenders: present(contenders), turns: map[*Contender][]Sample{}}
	warmUp := time.Now()
	for _, c := range s.contenders {
		turn(c)
	}
	expected := max(budget, time.Duration(rounds)*time.Since(warmUp))
	defer r.profile(s.contenders, expected)()
	order := slices.Clone(s.contenders)
	for round, start := 0, time.Now(); round < rounds || time.Since(start) < budget; round++ {
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, c := range order {
			s.turns[c] = append(s.turns[c], turn(c))
		}
	}
	return s
}

func present(contenders []*Contender) []*Contender {
	return slices.DeleteFunc(slices.Clone(contenders), func(c *Contender) bool { return c == nil })
}

// Figure reports the samples in one unit, for each contender that has them.
func (s *Samples) Figure(name string, unit report.Unit) *report.Figure {
	figure := s.run.Figure(name, unit)
	for _, c := range s.contenders {
		var values []float64
		for _, sample := range s.turns[c] {
			if value, ok := sample[unit]; ok {
				values = append(values, value)
			}
		}
		if len(values) > 0 {
			figure.Add(c.Name, values...)
		}
	}
	return figure
}

// Timed is a turn of one action, in Millis.
func Timed(action func()) Sample {
	start := time.Now()
	action()
	return Sample{Millis: millis(time.Since(start))}
}

// Metered is a turn of work that returns how many calls it made. It gives their Rate, and the CPU that the
// contender's process spent on each.
func (r *Run) Metered(c *Contender, work func() (calls int)) Sample {
	var before time.Duration
	if c.Process != nil {
		before = r.Usage(c).CPU
	}
	start := time.Now()
	calls := float64(work())
	sample := Sample{Rate: calls / time.Since(start).Seconds()}
	if c.Process != nil {
		sample[CPU] = 1000 * millis(r.Usage(c).CPU-before) / calls
	}
	return sample
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
