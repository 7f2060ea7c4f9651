package main

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/redistest"
)

const defaultMaxLocalKeys = 100_000

// manyClientsInAnOutage shows what an outage costs in memory, and its write-back in latency.
// Each client spends one unit, so the units that are owed are also the counters.
func manyClientsInAnOutage(b *bench) {
	var calls, degraded atomic.Int64
	t := b.startTrial(0, core.Options{Observe: func(_ context.Context, e core.Event) {
		if calls.Add(1); e.Err != nil {
			degraded.Add(1)
		}
	}})
	defer t.end()
	b.must(t.ping())
	t.server.Freeze()

	fmt.Print("Target: at most MaxLocalKeys (100,000) counters are owed, in at most 60 MB, and the heap grows by at most a quarter after 200,000 clients.\n\n")
	fmt.Println("| clients in the outage | heap MB | counters owed | units dropped | target |\n|--:|--:|--:|--:|---|")
	empty, client, full := liveHeap(), 0, 0.0
	for _, clients := range []int{2 * defaultMaxLocalKeys, 500_000, 1_000_000} {
		for ; client < clients; client++ {
			check := monthlyQuota
			check.Key = "outage" + strconv.Itoa(client)
			_, err := t.limiter.Allow(context.Background(), check)
			b.must(err)
		}
		heap, stats := liveHeap()-empty, t.limiter.Stats()
		if full == 0 {
			full = heap
		}
		fmt.Printf("| %s | %s | %s | %s | %s |\n", short(float64(clients)), short(heap/1e6), short(float64(stats.Owed)),
			short(float64(stats.Dropped)), b.verdict(stats.Owed <= defaultMaxLocalKeys && heap <= 1.25*full && heap <= 60e6))
	}

	owed := t.limiter.Stats().Owed
	t.server.Thaw()
	redistest.Eventually(b, "the write-back begins", func() bool { return t.limiter.Stats().Owed < owed })
	calls.Store(0)
	degraded.Store(0)
	start, longest := time.Now(), time.Duration(0)
	for t.limiter.Stats().Owed > 0 && time.Since(start) < time.Minute {
		longest = max(longest, runCrowds(t.limiter, 100*time.Millisecond, scatteredClients()))
	}
	written := t.limiter.Stats().WrittenBack
	fmt.Print("\nTarget: all of them are written back, and no call of 32 callers is degraded meanwhile.\n\n")
	fmt.Println("| counters written back | in ms | calls meanwhile | degraded | longest call in ms | target |\n|--:|--:|--:|--:|--:|---|")
	fmt.Printf("| %s | %s | %s | %d | %s | %s |\n", short(float64(written)), milliseconds(time.Since(start)), short(float64(calls.Load())),
		degraded.Load(), milliseconds(longest), b.verdict(written == owed && calls.Load() > 0 && degraded.Load() == 0))
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
