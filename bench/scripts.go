package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir/weir/bench/internal/workload"
	"github.com/weir/weir/core"
)

func scriptsInRedis(b *bench) {
	const million = 1_000_000
	one, many := b.scriptsFor(1), b.scriptsFor(million)
	fmt.Printf("Scripts loaded for one limit: %v. For a million different limits: %v. Target: no more, %s.\n", one, many, b.verdict(many <= one))
	flushes, err := b.flushUnderLoad()
	fmt.Printf("\nSCRIPT FLUSH %d times under 256 callers. Target: no call is degraded, %s.\n", flushes, b.verdictUnless(err, flushes > 0))
}

// scriptsFor returns how many scripts Redis holds after a million calls with a number of different limits.
func (b *bench) scriptsFor(limits int64) float64 {
	t := b.startTrial(0, core.Options{Timeout: 10 * time.Second})
	defer t.end()
	var calls atomic.Int64
	b.must(spend(func(_ context.Context, key string) (bool, error) {
		limit := core.FixedWindow{Max: 1000 + calls.Add(1)%limits, Per: time.Minute}
		_, err := t.charge(core.Check{Name: "api", Key: key, Limit: limit}, 1)
		return true, err
	}, preparers, workload.ClientKeys(10_000), 100))
	return info(t.server, "number_of_cached_scripts")
}

func (b *bench) flushUnderLoad() (flushes int, err error) {
	finished := make(chan error)
	go func() {
		_, err := b.turn(entry{mainTypes[0], b.direct(busy)})
		finished <- err
	}()
	for ; ; flushes++ {
		select {
		case err := <-finished:
			return flushes, err
		case <-time.After(20 * time.Millisecond):
			b.server.Do("script", "flush")
		}
	}
}
