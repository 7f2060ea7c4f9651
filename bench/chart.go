package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"strings"

	"github.com/weir/weir/bench/internal/workload"
)

// panel is one table's part of the chart.
type panel struct {
	title   string
	entries []entry
	results []workload.Figures
}

// drawChart writes a bar chart of decisions a second. Each panel has its own scale.
func drawChart(file string, panels []panel) error {
	const width, heading, row, left, longest = 840, 48, 26, 300, 460
	if len(panels) == 0 {
		return errors.New("-chart needs the table of the fleet, or that of 256 callers on 10,000 keys")
	}
	var bars strings.Builder
	y := 0
	for _, p := range panels {
		fmt.Fprintf(&bars, `<text x="16" y="%d" font-size="15" font-weight="bold">%s: decisions a second</text>`+"\n", y+32, p.title)
		y += heading
		var most float64
		for _, f := range p.results {
			most = max(most, f.PerSecond)
		}
		for i, e := range p.entries {
			length, colour := p.results[i].PerSecond/most*longest, "#9aa0a6"
			if e.role >= targeted {
				colour = "#1a66c2"
			}
			fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="18" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
				left-8, y+14, html.EscapeString(e.name), left, y, length, colour, left+length+6, y+14, short(p.results[i].PerSecond))
			y += row
		}
	}
	return os.WriteFile(file, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+12, &bars), 0o644)
}
