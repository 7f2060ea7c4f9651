package core_test

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

var roomy = check(core.TokenBucket{Rate: 1e7, Per: sec})

// BenchmarkFreeze freezes Redis for a second under 64 callers, with the default
// client and Timeout, and reports the longest waits.
func BenchmarkFreeze(b *testing.B) {
	server := redistest.Start(b)
	l := newLimiter(b, server.Client(), core.Options{Timeout: 100 * ms})
	var longest, comeback time.Duration
	for b.Loop() {
		assert.OK(b, l.Ping(b.Context()))
		server.Freeze()
		frozen, waits := time.Now(), make([]time.Duration, 64)
		var callers sync.WaitGroup
		for i := range waits {
			callers.Go(func() {
				for ; time.Since(frozen) < sec; time.Sleep(ms) {
					start := time.Now()
					allow(b, l, keyed(roomy, strconv.Itoa(i)))
					waits[i] = max(waits[i], time.Since(start))
				}
			})
		}
		callers.Wait()
		server.Thaw()
		thawed := time.Now()
		redistest.Eventually(b, "Redis is used again", func() bool { return !allow(b, l, roomy).Degraded })
		longest, comeback = max(longest, slices.Max(waits)), max(comeback, time.Since(thawed))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(longest.Seconds()*1000, "ms-longest-wait")
	b.ReportMetric(comeback.Seconds()*1000, "ms-until-Redis-is-used")
}

// BenchmarkInProcess sets a decision behind an open breaker beside NewLocal's.
func BenchmarkInProcess(b *testing.B) {
	decide := func(b *testing.B, l *core.Limiter, degraded bool) {
		b.ReportAllocs()
		for b.Loop() {
			if d, err := l.Allow(b.Context(), roomy); err != nil || d.Degraded != degraded {
				b.Fatalf("got %+v, %v", d, err)
			}
		}
	}
	b.Run("NewLocal", func(b *testing.B) { decide(b, newLocal(b, core.Options{}), false) })
	b.Run("frozen Redis", func(b *testing.B) {
		server := redistest.Start(b)
		l := newLimiter(b, server.Client(), core.Options{Timeout: 100 * ms})
		server.Freeze()
		for range 3 {
			allow(b, l, roomy)
		}
		decide(b, l, true)
	})
}
