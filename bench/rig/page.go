package rig

import (
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// Page is a PHP page, and the output that it must give.
type Page struct {
	// FPM holds the page's files and settings. Each contender gets a pool of its own, in which the variable
	// UPSTREAM is the contender's address and CONTENDER is its name.
	FPM testbed.FPMOptions
	// Next returns a request's URI, and the exact output that it must have.
	Next func() (uri, want string)
}

// LearningRuns is how often overlap may need to see a page.
const LearningRuns = 3

// Serve starts a pool for the page and one contender, and returns an action that requests the page and checks it.
func (r *Run) Serve(page Page, c *Contender) (request func()) {
	options := page.FPM
	options.Env = append([]string{"UPSTREAM=" + c.Addr, "CONTENDER=" + c.Name}, options.Env...)
	options.Pool += "\n" + c.PoolLines
	fpm := r.FPM(options)
	return func() {
		uri, want := page.Next()
		got, err := fpm.Get(uri)
		if err != nil || got != want {
			r.Fatalf("%s through %s gave %.500q, want %.200q (error: %v)", uri, c.Name, got, want, err)
		}
	}
}

// Pages measures the time of single requests, in Millis, with the contenders taking turns page by page.
func (r *Run) Pages(page Page, contenders ...*Contender) *Samples {
	return r.Requests(contenders, func(c *Contender) func() { return r.Serve(page, c) })
}

// Requests is Pages for a site that the caller serves.
func (r *Run) Requests(contenders []*Contender, serve func(*Contender) (request func())) *Samples {
	requests := map[*Contender]func(){}
	for _, c := range present(contenders) {
		requests[c] = serve(c)
		for range LearningRuns - 1 { // Turns adds one more
			requests[c]()
		}
	}
	return r.Turns(contenders, func(c *Contender) Sample { return Timed(requests[c]) })
}

// Traffic keeps all of the page's workers busy, and measures as Drive does.
func (r *Run) Traffic(page Page, turn time.Duration, contenders ...*Contender) *Samples {
	requests := map[*Contender]func(){}
	for _, c := range present(contenders) {
		requests[c] = r.Serve(page, c)
	}
	load := Load{Clients: page.FPM.Workers, Turn: turn, Connect: func(c *Contender, _ int) func() { return requests[c] }}
	return r.Drive(load, contenders...)
}
