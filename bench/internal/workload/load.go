// Package workload is the load that the bench and its driver program share. It is
// also built against earlier commits, so it keeps to weir's released API.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Decide is one request's worth of limiting.
type Decide func(ctx context.Context, key string) (allowed bool, err error)

// Load is callers in closed loops, each asking about random keys.
type Load struct {
	Callers int
	Keys    []string
	// Denied says that the decisions must be denials. Otherwise they must all pass.
	Denied bool
	// Yields lets other callers run now and then. An answer from memory never blocks, as a request's own I/O would.
	Yields bool
}

// Figures are one turn's, or the medians of several. Times are in microseconds.
type Figures struct {
	PerSecond, P50, P99, RedisCPU float64
}

// Measure warms up and then runs the load for length, on the given Redis servers. The
// callers are shared out among the limiters.
func (l Load) Measure(limiters []Decide, length time.Duration, servers ...*redis.Client) (Figures, error) {
	if _, _, err := l.drive(limiters, length/5); err != nil {
		return Figures{}, err
	}
	runtime.GC()

	cpuBefore, err := RedisCPU(servers...)
	if err != nil {
		return Figures{}, err
	}
	start := time.Now()
	count, latencies, err := l.drive(limiters, length)
	if err != nil {
		return Figures{}, err
	}
	elapsed := time.Since(start)
	cpuAfter, err := RedisCPU(servers...)
	slices.Sort(latencies)
	return Figures{
		PerSecond: float64(count) / elapsed.Seconds(),
		P50:       latencies[len(latencies)/2].Seconds() * 1e6,
		P99:       latencies[len(latencies)*99/100].Seconds() * 1e6,
		RedisCPU:  (cpuAfter - cpuBefore) * 1e6 / float64(count),
	}, err
}

// drive runs the callers for a while, and returns their count of decisions and a
// sample of their latencies.
func (l Load) drive(limiters []Decide, length time.Duration) (count int, latencies []time.Duration, err error) {
	var stop atomic.Bool
	var mu sync.Mutex
	var wg sync.WaitGroup
	time.AfterFunc(length, func() { stop.Store(true) })
	for caller := range l.Callers {
		d := limiters[caller%len(limiters)]
		wg.Go(func() {
			ctx, cancel := context.WithCancel(context.Background()) // as a request has
			defer cancel()
			var sample []time.Duration
			var failure error
			n := 0
			for ; failure == nil && (n == 0 || !stop.Load()); n++ {
				var start time.Time
				if n%8 == 0 {
					start = time.Now()
				}
				allowed, err := d(ctx, l.Keys[rand.IntN(len(l.Keys))])
				if failure = err; err == nil && allowed == l.Denied {
					failure = fmt.Errorf("a decision had allowed = %v", allowed)
				}
				if n%8 == 0 {
					sample = append(sample, time.Since(start))
				}
				if (l.Denied || l.Yields) && n%16 == 0 {
					runtime.Gosched()
				}
			}
			mu.Lock()
			defer mu.Unlock()
			count, latencies, err = count+n, append(latencies, sample...), cmp.Or(err, failure)
		})
	}
	wg.Wait()
	return count, latencies, err
}

// ClientKeys returns n different IP addresses.
func ClientKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
	}
	return keys
}
