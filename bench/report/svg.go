package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The plot is a grid of panels, one for each figure. Sizes are in pixels.
const (
	columns     = 2
	panelWidth  = 480
	titleHeight = 44
	barPitch    = 19
	labelWidth  = 170
	barWidth    = 240
	margin      = 16
)

// SVG draws each figure that compares contenders and has a target.
func (r *Report) SVG() string {
	var figures []*Figure
	for _, scenario := range r.Scenarios {
		for _, figure := range scenario.Figures {
			if len(figure.Values) > 1 && len(figure.Targets) > 0 {
				figures = append(figures, figure)
			}
		}
	}
	var body string
	top := margin
	for line := range slices.Chunk(figures, columns) {
		bars := 0
		for column, figure := range line {
			body += fmt.Sprintf("<g transform=\"translate(%d %d)\">\n%s</g>\n", margin+column*panelWidth, top, figure.panel())
			bars = max(bars, len(figure.Values))
		}
		top += titleHeight + bars*barPitch + margin
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" `+
		`font-family="sans-serif" font-size="12" fill="#222">`+"\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%[3]s</svg>\n",
		2*margin+columns*panelWidth, top, body)
}

func (f *Figure) panel() string {
	note := f.Unit.Name + ", lower is better"
	if f.Unit.HigherIsBetter {
		note = f.Unit.Name + ", higher is better"
	}
	note = html.EscapeString(note)
	if slices.ContainsFunc(f.Targets, func(t Target) bool { return t.Verdict == Missed }) {
		note += ` <tspan fill="#b3261e">(target missed)</tspan>`
	}
	panel := fmt.Sprintf("<text y=\"14\" font-weight=\"bold\">%s</text>\n<text y=\"31\" fill=\"#666\">%s</text>\n", html.EscapeString(f.Name), note)

	longest := 1e-9
	for _, value := range f.Values {
		longest = max(longest, value.Median)
	}
	for i, value := range f.Values {
		color := "#b4b9c0"
		if strings.HasPrefix(value.Contender, "hookproxy") {
			color = "#1f6fd0"
		}
		y, width := titleHeight+i*barPitch, barWidth*max(value.Median, 0)/longest
		panel += fmt.Sprintf(`<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-6, y+7, html.EscapeString(value.Contender)) +
			fmt.Sprintf(`<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, labelWidth, y-4, width, color) +
			fmt.Sprintf(`<text x="%.1f" y="%d">%s</text>`+"\n", labelWidth+width+5, y+7, Number(value.Median))
	}
	return panel
}
