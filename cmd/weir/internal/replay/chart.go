package replay

import (
	"bytes"
	"fmt"
	"time"
)

const (
	chartWidth, chartHeight = 900, 340
	plotLeft, plotRight     = 76.0, 856.0
	plotTop, plotBottom     = 72.0, 290.0
	allowedColour           = "#1a66c2"
	deniedColour            = "#d9822b"
)

// Chart draws the allowed and denied requests over time, as SVG. It shows only numbers
// and times, so no text from a log can get into it.
func (r *Report) Chart() []byte {
	c := chart{Timeline: r.Timeline}
	fmt.Fprintf(&c.svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">%d of %d requests would have been denied</text>
<rect x="16" y="41" width="12" height="12" fill="%s"/><text x="33" y="52">allowed</text>
<rect x="100" y="41" width="12" height="12" fill="%s"/><text x="117" y="52">denied</text>
<text x="%.0f" y="52" text-anchor="end">Requests in each %s; times are UTC</text>
`, chartWidth, chartHeight, r.Denied, r.Requests, allowedColour, deniedColour, plotRight, stepName(c.step))
	if len(r.NotReplayed) > 0 {
		fmt.Fprintf(&c.svg, `<text x="%.0f" y="26" text-anchor="end">Rules not replayed: %d</text>`+"\n", plotRight, len(r.NotReplayed))
	}
	c.drawCounts()
	c.drawTimes()
	c.drawBars()
	c.svg.WriteString("</svg>\n")
	return c.svg.Bytes()
}

type chart struct {
	Timeline
	svg bytes.Buffer
	// ceiling is the count at the top of the plot.
	ceiling int64
}

func (c *chart) x(bar int) float64 {
	return plotLeft + (plotRight-plotLeft)*float64(bar)/float64(len(c.bars))
}

func (c *chart) height(count int64) float64 {
	return (plotBottom - plotTop) * float64(count) / float64(c.ceiling)
}

// drawCounts chooses the scale, and draws a line at each round count.
func (c *chart) drawCounts() {
	var tallest int64
	for _, b := range c.bars {
		tallest = max(tallest, b.allowed+b.denied)
	}
	gap := roundAtLeast((tallest + 4) / 5)
	c.ceiling = (tallest + gap - 1) / gap * gap
	for count := int64(0); count <= c.ceiling; count += gap {
		y := plotBottom - c.height(count)
		fmt.Fprintf(&c.svg, `<path d="M%.0f %.1fH%.0f" stroke="#d5d8dc"/><text x="%.0f" y="%.1f" text-anchor="end">%d</text>`+"\n",
			plotLeft, y, plotRight, plotLeft-8, y+4, count)
	}
}

// drawTimes labels round times, each with its date where that changes.
func (c *chart) drawTimes() {
	const mostLabels = 9
	gap, layout, lastDate := c.step, "15:04", ""
	for len(c.bars) > mostLabels*int(gap/c.step) {
		gap = widerThan(gap)
	}
	if gap < time.Minute {
		layout = time.TimeOnly
	}
	for i := range c.bars {
		at := c.timeOf(i)
		if !at.Truncate(gap).Equal(at) {
			continue
		}
		fmt.Fprintf(&c.svg, `<path d="M%.1f %.0fv5" stroke="#555"/><text x="%.1[1]f" y="%.0[3]f" text-anchor="middle">%s</text>`+"\n",
			c.x(i), plotBottom, plotBottom+20, at.Format(layout))
		if date := at.Format(time.DateOnly); date != lastDate {
			lastDate = date
			fmt.Fprintf(&c.svg, `<text x="%.1f" y="%.0f" text-anchor="middle">%s</text>`+"\n", c.x(i), plotBottom+37, date)
		}
	}
}

func (c *chart) drawBars() {
	width := 0.85 * (c.x(1) - c.x(0))
	for i, b := range c.bars {
		top := plotBottom
		stack := func(count int64, colour string) {
			if count > 0 {
				height := max(c.height(count), 1) // One denial among thousands should still show.
				top -= height
				fmt.Fprintf(&c.svg, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", c.x(i), top, width, height, colour)
			}
		}
		stack(b.allowed, allowedColour)
		stack(b.denied, deniedColour)
	}
}

// roundAtLeast returns the first of 1, 2, 5, 10, 20 and so on that is at least n.
func roundAtLeast(n int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, digit := range [...]int64{1, 2, 5} {
			if digit*power >= n {
				return digit * power
			}
		}
	}
}

func stepName(step time.Duration) string {
	unit, name := time.Second, "second"
	switch {
	case step >= day:
		unit, name = day, "day"
	case step >= time.Hour:
		unit, name = time.Hour, "hour"
	case step >= time.Minute:
		unit, name = time.Minute, "minute"
	}
	if step == unit {
		return name
	}
	return fmt.Sprintf("%d %ss", step/unit, name)
}
