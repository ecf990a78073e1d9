// Bench measures hookproxy beside its peers, and writes a table and a plot. docs/performance.md has the method.
// It fails if a scenario does; a missed target is a result, and is reported as one.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/bench/scenario"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

var (
	only     = flag.String("only", "", "run the scenarios whose whole name matches this `regexp`, such as 'orm|redis-.*'")
	proxySQL = flag.String("proxysql", "", "the `path` of a ProxySQL binary, to measure it too")
	quick    = flag.Bool("quick", false, "take one round: shows that scenarios work, and gives no figure to rely on")
	profile  = flag.Bool("profile", false, "write CPU profiles of hookproxy to build/bench")
	publish  = flag.Bool("publish", false, "put the table and the plot into docs/performance.md")
)

func main() {
	flag.Usage = func() {
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "\nScenarios:", strings.Join(scenario.Names(), " "))
	}
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if *publish && (*only != "" || *quick || *profile) {
		return errors.New("-publish needs a whole, plain run: leave out -only, -quick and -profile")
	}
	names, err := selected()
	if err != nil {
		return err
	}
	root, err := testbed.ModuleRoot()
	if err != nil {
		return err
	}
	out := filepath.Join(root, "build", "bench")
	options := rig.Options{Quick: *quick}
	if *profile {
		options.ProfileDir = out
	}
	if *proxySQL != "" {
		if options.ProxySQL, err = filepath.Abs(*proxySQL); err != nil {
			return err
		}
	}
	fmt.Println("Building hookproxy")
	if _, err := testbed.Binary(); err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}

	results := report.Report{Setup: setup()}
	var failed []string
	for i, name := range names {
		fmt.Printf("[%d/%d] %s", i+1, len(names), name)
		result := rig.Execute(name, options, scenario.All[name])
		fmt.Printf(" (%.0f s)\n%s", result.Took.Seconds(), result.Text())
		results.Scenarios = append(results.Scenarios, result)
		if result.Failure != "" {
			failed = append(failed, name)
		}
	}
	fmt.Printf("\n%s\nThe table and the plot are in %s\n", results.Summary(), out)

	err = write(&results, out, "", "")
	if *publish && err == nil {
		err = writeDocs(&results, filepath.Join(root, "docs"))
	}
	if len(failed) > 0 {
		err = errors.Join(err, fmt.Errorf("failed: %s", strings.Join(failed, " ")))
	}
	return err
}

func selected() ([]string, error) {
	all := scenario.Names()
	if *only == "" {
		return all, nil
	}
	pattern, err := regexp.Compile("^(?:" + *only + ")$")
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !pattern.MatchString(name) })
	if len(names) == 0 {
		return nil, fmt.Errorf("no scenario matches %q; there are: %s", *only, strings.Join(all, " "))
	}
	return names, nil
}

// write writes performance.md, with the results between before and after, and its plot.
func write(results *report.Report, dir, before, after string) error {
	const plot = "performance.svg"
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "performance.md"), []byte(before+results.Markdown(plot)+after), 0o644),
		os.WriteFile(filepath.Join(dir, plot), []byte(results.SVG()), 0o644),
	)
}

// writeDocs replaces the generated part of the page in dir.
func writeDocs(results *report.Report, dir string) error {
	const begin, end = "<!-- begin generated results -->\n", "<!-- end generated results -->\n"
	page, err := os.ReadFile(filepath.Join(dir, "performance.md"))
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("docs/performance.md lacks the lines %q and %q", begin, end)
	}
	return write(results, dir, before+begin+"\n", "\n"+end+after)
}
