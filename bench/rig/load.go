package rig

import (
	"cmp"
	"slices"
	"time"

	"github.com/hookproxy/hookproxy/bench/report"
)

// Load is a set of clients that each repeat one action as fast as they can.
type Load struct {
	// Clients is 1 if zero.
	Clients int
	// Connect makes client n, and returns its action. An action checks its answers.
	Connect func(c *Contender, n int) (action func())
	// Calls is how many calls one action makes; 1 if zero.
	Calls int
	// Bytes is how much payload one action moves, for Bandwidth.
	Bytes int
	// Turn is how long a turn lasts; a quarter of a second if zero. Every client acts at least once.
	Turn time.Duration
}

// Drive gives the contenders turns under a load. The samples have Rate, CPU, Bandwidth, and each action's
// time in Millis and at P99. Clients stay connected from one turn to the next.
func (r *Run) Drive(load Load, contenders ...*Contender) *Samples {
	actions := map[*Contender][]func(){}
	for _, c := range present(contenders) {
		actions[c] = r.Connect(c, load)
	}
	return r.Turns(contenders, func(c *Contender) Sample { return r.Turn(c, load, actions[c]) })
}

// Connect makes a load's clients, a few at a time, and returns their actions.
func (r *Run) Connect(c *Contender, load Load) []func() {
	const atOnce = 8
	actions := make([]func(), cmp.Or(load.Clients, 1))
	r.Together(atOnce, func(first int) {
		for n := first; n < len(actions); n += atOnce {
			actions[n] = load.Connect(c, n)
		}
	})
	return actions
}

// Turn is one turn of Drive, for the actions that Connect returned.
func (r *Run) Turn(c *Contender, load Load, actions []func()) Sample {
	callsEach, length := cmp.Or(load.Calls, 1), cmp.Or(load.Turn, 250*time.Millisecond)
	times := make([][]float64, len(actions))
	sample := r.Metered(c, func() (calls int) {
		end := time.Now().Add(length)
		r.Together(len(actions), func(n int) {
			for start := time.Now(); times[n] == nil || start.Before(end); {
				actions[n]()
				now := time.Now()
				times[n], start = append(times[n], millis(now.Sub(start))), now
			}
		})
		for _, client := range times {
			calls += len(client) * callsEach
		}
		return calls
	})
	all := slices.Concat(times...)
	sample[Millis], sample[P99] = report.Quantile(all, 0.5), report.Quantile(all, 0.99)
	sample[Bandwidth] = sample[Rate] / float64(callsEach) * float64(load.Bytes) / (1 << 20)
	return sample
}
