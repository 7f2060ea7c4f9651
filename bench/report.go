package main

import (
	"fmt"
	"slices"
)

// peers are the figures that weir is held against.
type peers struct{ fastest, redisRate figures }

// goal is a table's target for FixedWindow, SlidingWindow and TokenBucket.
type goal struct {
	text  string
	ratio func(figures, peers) float64
	met   func(figures, peers) bool
}

func faster(times float64) goal {
	ratio := func(f figures, p peers) float64 { return f.perSecond / p.fastest.perSecond }
	return goal{
		text:  fmt.Sprintf("%vx the rate of the faster of ulule/limiter and redis_rate", times),
		ratio: ratio,
		met:   func(f figures, p peers) bool { return ratio(f, p) >= times },
	}
}

var asQuick = goal{
	text:  "p50 within 1.2x of redis_rate's",
	ratio: func(f figures, p peers) float64 { return f.p50 / p.redisRate.p50 },
	met:   func(f figures, p peers) bool { return f.p50 <= 1.2*p.redisRate.p50 },
}

// compare measures groups of contenders under one load, and prints their table.
func (b *bench) compare(l load, g goal, groups ...[]contender) ([]entry, []figures) {
	var entries []entry
	for _, c := range slices.Concat(groups...) {
		if *profile == "" || c.role == targeted {
			entries = append(entries, entry{c, l})
		}
	}
	results := b.alternate(entries, b.turn)
	b.print(g, entries, results)
	return entries, results
}

func (b *bench) print(g goal, entries []entry, results []figures) {
	var p peers
	for i, e := range entries {
		if e.role == baseline && results[i].perSecond > p.fastest.perSecond {
			p.fastest = results[i]
		}
		if e.name == "redis_rate" {
			p.redisRate = results[i]
		}
	}
	fmt.Printf("Target: %s.\n\n", g.text)
	fmt.Println("| | a second | p50 µs | p99 µs | Redis CPU µs | ratio | target |\n|---|--:|--:|--:|--:|--:|---|")
	for i, e := range entries {
		f, verdict := results[i], ""
		if e.role == targeted && g.met != nil {
			verdict = b.verdict(g.met(f, p))
		}
		fmt.Printf("| %s | %s | %s | %s | %.1f | %.2fx | %s |\n",
			e.name, short(f.perSecond), short(f.p50), short(f.p99), f.redisCPU, g.ratio(f, p), verdict)
	}
}

func (b *bench) verdict(met bool) string {
	if met {
		return "met"
	}
	b.missed++
	return "**missed**"
}

// short writes a figure with a decimal if it is small, and with commas if it is large.
func short(n float64) string {
	if n < 10 {
		return fmt.Sprintf("%.1f", n)
	}
	text := fmt.Sprintf("%.0f", n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
