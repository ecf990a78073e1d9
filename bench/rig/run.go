// Package rig is the frame in which the benchmark's scenarios run. It starts upstreams and the contenders in
// front of them, gives the contenders turns, and records figures. It knows no particular page or target.
package rig

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// Options are the same for every scenario of a run.
type Options struct {
	// Quick gives each contender one short turn: enough to show that a scenario works, and no more.
	Quick bool
	// ProxySQL is the path of its binary, or empty to leave it out.
	ProxySQL string
	// ProfileDir, if set, receives a CPU profile of each hookproxy over its turns.
	ProfileDir string
}

// Run is one scenario at work, in a bed of its own. As in a test, a step that fails ends the scenario.
type Run struct {
	*testbed.T
	options  Options
	outcome  *outcome
	profiles int // how many were taken, to number their files
}

// timeLimit ends a scenario that hangs, so that the others still run.
const timeLimit = 2 * time.Minute

// Execute runs a scenario and cleans up after it.
func Execute(name string, options Options, scenario func(*Run)) *report.Scenario {
	o := &outcome{result: report.Scenario{Name: name}}
	start, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		scenario(&Run{T: testbed.For(o), options: options, outcome: o})
	}()
	select {
	case <-done:
	case <-time.After(timeLimit):
		o.Error("not finished after ", timeLimit)
	}

	for _, cleanup := range slices.Backward(o.allCleanups()) {
		cleanup()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	result := o.result
	result.Took = time.Since(start)
	return &result
}

// Fatalf fails the scenario and ends the calling goroutine.
func (r *Run) Fatalf(format string, args ...any) { r.outcome.Fatal(fmt.Sprintf(format, args...)) }

// Together calls f(0) to f(n-1), each in its own goroutine, and waits for them. If one fails, so does the caller.
func (r *Run) Together(n int, f func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { f(i) })
	}
	group.Wait()
	if r.outcome.Failed() {
		runtime.Goexit()
	}
}

// Figure adds an empty figure to the report.
func (r *Run) Figure(name string, unit report.Unit) *report.Figure {
	r.outcome.mu.Lock()
	defer r.outcome.mu.Unlock()
	figure := &report.Figure{Name: name, Unit: unit}
	r.outcome.result.Figures = append(r.outcome.result.Figures, figure)
	return figure
}

// Usage returns what a contender's processes use now.
func (r *Run) Usage(c *Contender) testbed.Usage {
	usage, err := c.Process.Usage()
	r.Check(err)
	return usage
}

// outcome collects a scenario's results. It is a [testbed.Test] that keeps the first failure.
type outcome struct {
	mu       sync.Mutex
	result   report.Scenario
	cleanups []func()
}

func (o *outcome) Helper()          {}
func (o *outcome) Skip(args ...any) { o.Fatal(args...) }

func (o *outcome) Fatal(args ...any) {
	o.Error(args...)
	runtime.Goexit()
}

func (o *outcome) Error(args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.result.Failure == "" {
		o.result.Failure = fmt.Sprint(args...)
	}
}

// Logf adds detail to a failure.
func (o *outcome) Logf(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.result.Failure != "" {
		o.result.Failure += "\n" + fmt.Sprintf(format, args...)
	}
}

func (o *outcome) Failed() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.result.Failure != ""
}

func (o *outcome) Cleanup(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cleanups = append(o.cleanups, f)
}

func (o *outcome) allCleanups() []func() {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cleanups
}
