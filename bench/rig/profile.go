package rig

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// profile starts a CPU and an allocation profile of each hookproxy, if the run asks for them, and returns a wait for their end.
func (r *Run) profile(contenders []*Contender, length time.Duration) (wait func()) {
	var group sync.WaitGroup
	started := map[*testbed.Proxy]bool{nil: true}
	for _, c := range contenders {
		if r.options.ProfileDir == "" || started[c.Proxy] {
			continue
		}
		started[c.Proxy] = true
		r.profiles++
		path := filepath.Join(r.options.ProfileDir, fmt.Sprintf("%s-%d.prof", r.outcome.result.Name, r.profiles))
		group.Go(func() {
			r.Check(os.WriteFile(path, r.pprof(c, fmt.Sprintf("profile?seconds=%.0f", max(1, length.Seconds()))), 0o644))
			r.Check(os.WriteFile(path+".allocs", r.pprof(c, "allocs"), 0o644))
		})
	}
	return group.Wait
}

var mallocs = regexp.MustCompile(`# Mallocs = (\d+)`)

// Allocations returns how many heap objects a hookproxy has allocated so far. Asking allocates too.
func (r *Run) Allocations(c *Contender) int {
	match := mallocs.FindSubmatch(r.pprof(c, "heap?debug=1"))
	if match == nil {
		r.Fatalf("the heap profile has no Mallocs line")
	}
	count, err := strconv.Atoi(string(match[1]))
	r.Check(err)
	return count
}

// pprof fetches a profile from a hookproxy's admin socket.
func (r *Run) pprof(c *Contender, profile string) []byte {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return testbed.Dial("unix:" + filepath.Join(c.Proxy.StateDir, "admin.sock"))
		},
	}}
	response, err := client.Get("http://admin/debug/pprof/" + profile)
	r.Check(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	r.Check(err)
	if response.StatusCode != http.StatusOK {
		r.Fatalf("%s: %s: %s", profile, response.Status, body)
	}
	return body
}
