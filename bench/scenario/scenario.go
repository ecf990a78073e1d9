// Package scenario holds the benchmark's scenarios and the workloads that they share with the demo.
//
// A scenario is a function that starts an upstream, puts contenders in front of it, lets them take turns, and
// sets targets on the figures. Its file registers it by name. PHP pages are in pages/.
package scenario

import (
	"cmp"
	"embed"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// All holds every scenario by name.
var All = map[string]func(*rig.Run){}

// Names lists the scenarios in the report's order: what users ask first comes first, by the name's first word.
func Names() []string {
	first := []string{"page", "hook", "overlap", "workers", "cpu", "local", "crowd", "memory"}
	rank := func(name string) int {
		word, _, _ := strings.Cut(name, "-")
		return slices.Index(append(first, word), word)
	}
	return slices.SortedFunc(maps.Keys(All), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
}

// Round trips to an upstream that is "away".
const (
	sameHost   time.Duration = 0
	sameCenter               = time.Millisecond
	internet                 = 20 * time.Millisecond
)

//go:embed pages
var pageFiles embed.FS

// pool describes an FPM pool that serves pages/, with the given "NAME=value" variables.
func pool(r *rig.Run, env ...string) testbed.FPMOptions {
	entries, err := fs.ReadDir(pageFiles, "pages")
	r.Check(err)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := pageFiles.ReadFile("pages/" + entry.Name())
		r.Check(err)
		files[entry.Name()] = string(content)
	}
	return testbed.FPMOptions{Files: files, Env: env, INI: production()}
}

// production returns PHP settings under which the opcode cache does not look at a file again.
func production() map[string]string { return map[string]string{"opcache.validate_timestamps": "0"} }

// fixed is a Page's Next for a page that is always the same.
func fixed(uri, want string) func() (string, string) {
	return func() (string, string) { return uri, want }
}
