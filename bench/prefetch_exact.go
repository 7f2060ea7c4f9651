package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
)

var contested = core.Check{Name: "api", Key: "all", Limit: core.FixedWindow{Max: contestedMax, Per: time.Second}, Prefetch: 5000}

const (
	contestedMax = 20_000
	contestants  = 8
	contestLasts = 6 * time.Second
)

// prefetchIsExact has eight limiters ask for more of one key than its windows allow.
func prefetchIsExact(b *bench) {
	fmt.Printf("Target: no window admits more than its Max of %s, and with no fault each admits at least 99%% of it.\n\n", short(contestedMax))
	fmt.Println("| | whole windows | fewest admitted | most | target |\n|---|--:|--:|--:|---|")
	row := func(name string, least int, fault func(kill func())) {
		admitted := b.contest(fault)
		whole := admitted[1 : len(admitted)-1]
		fmt.Printf("| %s | %d | %s | %s | %s |\n", name, len(whole), short(float64(slices.Min(whole))), short(float64(slices.Max(admitted))),
			b.verdict(slices.Min(whole) >= least && slices.Max(admitted) <= contestedMax))
	}
	row("No fault", contestedMax*99/100, func(func()) { time.Sleep(contestLasts) })
	row("Freezes of 300 ms, and one limiter cut off while it holds credit", 0, func(kill func()) {
		const freezes = 8
		for i := range freezes {
			time.Sleep(contestLasts/freezes - 300*time.Millisecond)
			if i == freezes/2 {
				time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 5*time.Millisecond))) // early in a window
				kill()
			}
			b.server.Freeze()
			time.Sleep(300 * time.Millisecond)
			b.server.Thaw()
		}
	})
}

// contest runs the limiters while fault does, and returns what each window admitted, in
// order. kill stops one limiter and cuts its connections, which is all that Redis sees of a
// killed process. Unlike a real one, it can still say what it had admitted.
func (b *bench) contest(fault func(kill func())) (admitted []int) {
	b.server.Do("flushall")
	var mu sync.Mutex
	var callers sync.WaitGroup
	byWindow := map[time.Time]int{}
	all, stop := context.WithCancel(context.Background())
	var kill func()
	for range contestants {
		rdb := redis.NewClient(&redis.Options{Addr: b.server.Addr})
		defer func() { _ = rdb.Close() }()
		limiter, err := core.New(rdb, core.Options{OnOutage: core.FailClosed, Logger: slog.New(slog.DiscardHandler)})
		b.must(err)
		defer func() { _ = limiter.Close() }() // The one that is cut off cannot give its credit back.
		alive, end := context.WithCancel(all)
		kill = func() {
			_ = rdb.Close()
			end()
		}
		for range 8 {
			callers.Go(func() {
				for ; alive.Err() == nil; runtime.Gosched() {
					if d, _ := limiter.Allow(alive, contested); d.Allowed {
						mu.Lock()
						byWindow[d.PeriodEnd]++
						mu.Unlock()
					}
				}
			})
		}
	}
	fault(kill)
	stop()
	callers.Wait()
	for _, end := range slices.SortedFunc(maps.Keys(byWindow), time.Time.Compare) {
		admitted = append(admitted, byWindow[end])
	}
	return admitted
}
