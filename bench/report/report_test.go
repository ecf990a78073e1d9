package report_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/bench/report"
)

func pageTimes() *report.Figure {
	return (&report.Figure{Name: "a <page> | b", Unit: report.Unit{Name: "ms"}}).Add("direct", 33, 27, 30).Add("hookproxy", 10)
}

func TestTargetsAreJudgedByTheMedians(t *testing.T) {
	f := pageTimes()
	rate := (&report.Figure{Unit: report.Unit{HigherIsBetter: true}}).Add("direct", 100).Add("peer", 200).Add("hookproxy", 250)
	for name, c := range map[string]struct {
		judge func() *report.Figure
		want  report.Verdict
	}{
		"speedup at its bound": {func() *report.Figure { return f.Speedup("hookproxy", "direct").AtLeast(3) }, report.Met},
		"speedup under it":     {func() *report.Figure { return f.Speedup("hookproxy", "direct").AtLeast(3.01) }, report.Missed},
		"ratio":                {func() *report.Figure { return f.Ratio("hookproxy", "direct").AtMost(0.3) }, report.Missed},
		"excess":               {func() *report.Figure { return f.Excess("direct", "hookproxy").AtMost(20) }, report.Met},
		"absent contender":     {func() *report.Figure { return f.Ratio("hookproxy", "absent").AtMost(9) }, report.NotRun},
		"against the best rate": {func() *report.Figure {
			return rate.Speedup("hookproxy", rate.Best("absent", "direct", "peer")).AtLeast(1.35)
		}, report.Missed},
	} {
		targets := c.judge().Targets
		if got := targets[len(targets)-1]; got.Verdict != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestTheReportShowsMissesAndFailures(t *testing.T) {
	r := report.Report{Scenarios: []*report.Scenario{
		{Name: "one", Figures: []*report.Figure{pageTimes().Of("hookproxy").AtMost(9.5)}},
		{Name: "two", Failure: "wrong output\nmore"},
	}}
	table := r.Markdown("plot.svg")
	for _, want := range []string{
		`| a <page> \| b: hookproxy | ≤ 9.5 ms | 10 ms | MISSED |`,
		"| direct 30 ±5%; hookproxy 10 |",
		"| `two` | `wrong output` |  |  | FAILED |",
		"0 met, 1 missed, 0 not run. Scenarios: 2 run, 1 failed.",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in:\n%s", want, table)
		}
	}

	var plot struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(r.SVG()), &plot); err != nil || len(plot.Bars) != 2 || plot.Bars[0].Width != 3*plot.Bars[1].Width {
		t.Errorf("the bars are %v, want two in the ratio 3:1 (%v)", plot.Bars, err)
	}
}
