package promises

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

const (
	figure = root + "/docs/limits.svg"
	period = 10 * time.Second
)

var drawn = []struct {
	label string
	limit core.Limit
}{
	{"FixedWindow", core.FixedWindow{Max: 10, Per: period}},
	{"FixedWindow, FromFirstHit", core.FixedWindow{Max: 10, Per: period, FromFirstHit: true}},
	{"SlidingLog", core.SlidingLog{Max: 10, Per: period}},
	{"SlidingWindow", core.SlidingWindow{Max: 10, Per: period}},
	{"TokenBucket", core.TokenBucket{Rate: 10, Per: period}},
	{"Lockout, LockFor 15 s", core.Lockout{Max: 10, Per: period, LockFor: 15 * time.Second}},
}

// traffic is one early request, a burst across a window's end, and then a steady excess.
func traffic() []time.Duration {
	times := []time.Duration{2 * time.Second}
	for at := 7500 * time.Millisecond; at < 14*time.Second; at += 250 * time.Millisecond {
		times = append(times, at)
	}
	for at := 24 * time.Second; at < 50*time.Second; at += 500 * time.Millisecond {
		times = append(times, at)
	}
	return times
}

// admitted returns the times at which the Lua lets the traffic pass.
func admitted(t *testing.T, limit core.Limit) map[time.Duration]bool {
	store, passed := redistest.Mini(t), map[time.Duration]bool{}
	limiter, err := core.New(store.Client, core.Options{Timeout: time.Minute, OnOutage: core.FailClosed})
	assert.OK(t, err)
	for _, at := range traffic() {
		store.Advance(redistest.Epoch.Add(at).Sub(store.Now()))
		d, err := limiter.Allow(t.Context(), core.Check{Name: "figure", Key: "client", Limit: limit})
		if assert.OK(t, err); d.Allowed {
			passed[at] = true
		}
	}
	assert.OK(t, limiter.Close())
	return passed
}

// peak returns the most that passed in any one period.
func peak(passed map[time.Duration]bool) (most int) {
	for start := range passed {
		count := 0
		for at := range passed {
			if start <= at && at < start+period {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

func TestTheFigureShowsWhatTheLimiterAdmits(t *testing.T) {
	const top, row, admittedColour, deniedColour = 76, 38, "#1a66c2", "#d9822b"
	x := func(at time.Duration) float64 { return 200 + at.Seconds()*12 }
	bottom := top + row*len(drawn)
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="950" height="%d" font-family="sans-serif" font-size="13">`, bottom+34)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="16" y="26" font-size="15" font-weight="bold">The same %d requests, under 10 in 10 seconds</text>`, len(traffic()))
	draw(`<path d="M18 40v18" stroke="%s" stroke-width="2"/><text x="26" y="54">admitted</text>`, admittedColour)
	draw(`<path d="M102 47v6" stroke="%s" stroke-width="2"/><text x="110" y="54">denied</text>`, deniedColour)
	draw(`<g text-anchor="end"><text x="865" y="70">in all</text><text x="936" y="55">most in</text><text x="936" y="70">any 10 s</text></g>`)
	for at := time.Duration(0); at <= 5*period; at += period {
		draw(`<path d="M%v %dV%d" stroke="#d5d8dc"/><text x="%[1]v" y="%[4]d" text-anchor="middle">%v s</text>`, x(at), top, bottom, bottom+18, at.Seconds())
	}
	for i, d := range drawn {
		y, passed := top+row*i+row/2, admitted(t, d.limit)
		var tall, short string
		for _, at := range traffic() {
			if passed[at] {
				tall += fmt.Sprintf("M%v %dv22", x(at), y-11)
			} else {
				short += fmt.Sprintf("M%v %dv6", x(at), y-3)
			}
		}
		draw(`<g stroke-width="2"><path d="%s" stroke="%s"/><path d="%s" stroke="%s"/></g>`, tall, admittedColour, short, deniedColour)
		draw(`<text x="16" y="%d">%s</text><g text-anchor="end"><text x="865" y="%[1]d">%[3]d</text><text x="936" y="%[1]d">%[4]d</text></g>`,
			y+4, d.label, len(passed), peak(passed))
	}
	draw(`</svg>`)
	if *update {
		assert.OK(t, os.WriteFile(figure, []byte(svg.String()), 0o644))
	}
	if read(t, figure) != svg.String() {
		t.Error("the figure is out of date; run go test ./internal/promises -update")
	}
}
