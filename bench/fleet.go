package main

import "github.com/weir/weir/bench/internal/workload"

// spread is how most fleets call: many processes, each with one call under way, so that nothing is batched.
var spread = load{callers: 64, apart: true, keys: 10_000, spend: 1, policy: roomy}

func againstUlule(f workload.Figures, p peers) float64 { return f.PerSecond / p.ulule.PerSecond }

func fleetWithOneLimit(b *bench) {
	window := func(f workload.Figures, p peers) bool {
		return againstUlule(f, p) >= 0.7 && f.RedisCPU <= 1.4*p.ulule.RedisCPU
	}
	bucket := func(f workload.Figures, p peers) bool {
		return f.PerSecond > p.redisRate.PerSecond && f.RedisCPU < p.redisRate.RedisCPU
	}
	entries, results := b.compare(b.direct(spread), goal{
		text:  "a window makes 0.7x the decisions of ulule/limiter on 1.4x its Redis CPU; a bucket is ahead of redis_rate in both",
		ratio: againstUlule, met: window, metBy: map[string]criterion{"TokenBucket": bucket},
	}, baselines, others[:1], mainTypes, otherTypes, []contender{inFlight})
	b.panels = append(b.panels, panel{"64 limiters with one call at a time", entries, results})
}

func fleetWithThreeLimits(b *bench) {
	l := b.direct(spread)
	l.policy.limits = 3
	b.compare(l, goal{
		text: "1.5x the decisions of three calls of ulule/limiter's", ratio: againstUlule,
		met: func(f workload.Figures, p peers) bool { return againstUlule(f, p) >= 1.5 },
	}, baselines, mainTypes, otherTypes)
}
