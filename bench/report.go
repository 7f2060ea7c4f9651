package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/bench/internal/workload"
)

// peers are the figures that weir is held against.
type peers struct{ fastest, ulule, redisRate workload.Figures }

// criterion reports whether a target is met.
type criterion func(workload.Figures, peers) bool

// goal is a table's target for FixedWindow, SlidingWindow and TokenBucket.
type goal struct {
	text  string
	ratio func(workload.Figures, peers) float64
	met   criterion
	// metBy has the targets of the limit types whose own differ.
	metBy map[string]criterion
}

func faster(times float64) goal {
	ratio := func(f workload.Figures, p peers) float64 { return f.PerSecond / p.fastest.PerSecond }
	return goal{
		text:  fmt.Sprintf("%vx the rate of the faster of ulule/limiter and redis_rate", times),
		ratio: ratio,
		met:   func(f workload.Figures, p peers) bool { return ratio(f, p) >= times },
	}
}

func waitsWithin(times float64) goal {
	return goal{
		text:  fmt.Sprintf("p50 within %vx of redis_rate's", times),
		ratio: func(f workload.Figures, p peers) float64 { return f.P50 / p.redisRate.P50 },
		met:   func(f workload.Figures, p peers) bool { return f.P50 <= times*p.redisRate.P50 },
	}
}

// compare measures groups of contenders under one load, and prints their table.
func (b *bench) compare(l load, g goal, groups ...[]contender) ([]entry, []workload.Figures) {
	var entries []entry
	for _, c := range b.chosen(groups...) {
		if *profile == "" || c.role == targeted {
			entries = append(entries, entry{c, l})
		}
	}
	results := b.alternate(entries, b.turn)
	b.print(g, entries, results)
	return entries, results
}

func (b *bench) print(g goal, entries []entry, results []workload.Figures) {
	var p peers
	for i, e := range entries {
		if e.role == baseline && results[i].PerSecond > p.fastest.PerSecond {
			p.fastest = results[i]
		}
		switch e.name {
		case "ulule/limiter":
			p.ulule = results[i]
		case "redis_rate":
			p.redisRate = results[i]
		}
	}
	fmt.Printf("Target: %s.\n\n", g.text)
	fmt.Println("| | a second | p50 µs | p99 µs | Redis CPU µs | ratio | target |\n|---|--:|--:|--:|--:|--:|---|")
	for i, e := range entries {
		f, ratio, verdict := results[i], "", ""
		if *profile == "" { // A profile has no peers to compare with.
			ratio, verdict = fmt.Sprintf("%.2fx", g.ratio(f, p)), b.judge(g, e, f, p)
		}
		fmt.Printf("| %s | %s | %s | %s | %.1f | %s | %s |\n", e.name, short(f.PerSecond), short(f.P50), short(f.P99), f.RedisCPU, ratio, verdict)
	}
}

// judge returns an entry's verdict, or "" if it has no target.
func (b *bench) judge(g goal, e entry, f workload.Figures, p peers) string {
	if met := g.metBy[e.limitType]; met != nil {
		return b.verdict(met(f, p))
	}
	if e.role == targeted && g.met != nil {
		return b.verdict(g.met(f, p))
	}
	return ""
}

func (b *bench) verdict(met bool) string {
	if met {
		return "met"
	}
	b.missed++
	return "**missed**"
}

// verdictUnless is a miss that gives its reason if the measurement itself went wrong.
func (b *bench) verdictUnless(failure error, met bool) string {
	if failure != nil {
		return fmt.Sprintf("%s: %v", b.verdict(false), failure)
	}
	return b.verdict(met)
}

func milliseconds(d time.Duration) string { return short(d.Seconds() * 1000) }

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
