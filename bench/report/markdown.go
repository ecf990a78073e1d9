package report

import (
	"fmt"
	"strings"
)

// Summary counts the verdicts in one line.
func (r *Report) Summary() string {
	count, failed := map[Verdict]int{}, 0
	for _, scenario := range r.Scenarios {
		if scenario.Failure != "" {
			failed++
		}
		for _, figure := range scenario.Figures {
			for _, target := range figure.Targets {
				count[target.Verdict]++
			}
		}
	}
	return fmt.Sprintf("Targets: %d met, %d missed, %d not run. Scenarios: %d run, %d failed.",
		count[Met], count[Missed], count[NotRun], len(r.Scenarios), failed)
}

// Markdown returns the set-up, the plot (by its file name), a table of targets and a table of figures.
func (r *Report) Markdown(plot string) string {
	var targets, figures string
	for _, scenario := range r.Scenarios {
		name := "`" + scenario.Name + "`"
		for _, figure := range scenario.Figures {
			figures += row(name, figure.Name, figure.Unit.Name, figure.values())
			for _, target := range figure.Targets {
				targets += row(name, figure.Name+": "+target.What, target.Bound, target.Measured, string(target.Verdict))
			}
		}
		if cause, _, _ := strings.Cut(scenario.Failure, "\n"); cause != "" {
			targets += row(name, fmt.Sprintf("`%.200s`", strings.ReplaceAll(cause, "`", "'")), "", "", "FAILED")
		}
	}
	return "- " + strings.Join(r.Setup, "\n- ") + "\n\n" + r.Summary() + "\n\n" +
		"![A bar chart of each figure that has a target](" + plot + ")\n\n" +
		"### Targets\n\n" + header("scenario", "what", "target", "measured", "result") + targets + "\n" +
		"### Figures\n\n" + header("scenario", "figure", "unit", "median of each contender") + figures
}

// Text returns the scenario's results for a terminal.
func (s *Scenario) Text() string {
	var text string
	for _, figure := range s.Figures {
		text += fmt.Sprintf("    %s (%s): %s\n", figure.Name, figure.Unit.Name, figure.values())
		for _, target := range figure.Targets {
			text += fmt.Sprintf("      %-7s %s: %s (target %s)\n", target.Verdict, target.What, target.Measured, target.Bound)
		}
	}
	if s.Failure != "" {
		text += "    FAILED: " + s.Failure + "\n"
	}
	return text
}

func (f *Figure) values() string {
	parts := make([]string, len(f.Values))
	for i, value := range f.Values {
		parts[i] = value.Contender + " " + value.String()
	}
	return strings.Join(parts, "; ")
}

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func row(cells ...string) string {
	var line string
	for _, cell := range cells {
		line += "| " + strings.ReplaceAll(cell, "|", `\|`) + " "
	}
	return line + "|\n"
}
