package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/redistest"
)

const (
	fleetSize    = 4
	mostAdmitted = 1050
)

var monthlyQuota = core.Check{Name: "monthly", Key: "client", Limit: core.Quota{Max: 1000, Per: core.Month}}

// fleet is limiters that share one quota, on a Redis of their own.
type fleet struct {
	server             *redistest.Server
	limiters           []*core.Limiter
	admitted, degraded atomic.Int64
}

// quotaThroughFreezes shows how far an outage lets a client go past a quota.
func quotaThroughFreezes(b *bench) {
	fmt.Printf("Target: four limiters, at 100 calls a second, admit at most %s of a quota of 1,000.\n\n", short(mostAdmitted))
	fmt.Println("| | admitted | Redis holds | degraded calls | written back | unconfirmed | target |\n|---|--:|--:|--:|--:|--:|---|")
	b.quotaRow("one freeze of 5 s, at 990", func(f *fleet) {
		redistest.Eventually(b, "990 are admitted", func() bool { return f.admitted.Load() >= 990 })
		f.freeze(5 * time.Second)
	})
	b.quotaRow("ten freezes of 300 ms", func(f *fleet) {
		for range 10 {
			time.Sleep(700 * time.Millisecond)
			f.freeze(300 * time.Millisecond)
		}
	})
}

func (b *bench) quotaRow(name string, disturb func(*fleet)) {
	f := &fleet{server: redistest.Start(b)}
	defer f.server.Kill()
	for range fleetSize {
		limiter, err := core.New(f.server.Client(), core.Options{Logger: slog.New(slog.DiscardHandler)})
		b.must(err)
		defer func() { _ = limiter.Close() }()
		b.must(limiter.Ping(context.Background()))
		f.limiters = append(f.limiters, limiter)
	}
	stop := f.callSteadily()
	disturb(f)
	time.Sleep(3 * time.Second) // The callers go on, to take whatever the recovery lets them.
	stop()

	var total core.Stats
	for _, limiter := range f.limiters {
		redistest.Eventually(b, "nothing is owed", func() bool { return limiter.Stats().Owed == 0 })
		total.WrittenBack += limiter.Stats().WrittenBack
		total.Unconfirmed += limiter.Stats().Unconfirmed
	}
	held, err := f.limiters[0].Peek(context.Background(), monthlyQuota)
	b.must(err)
	fmt.Printf("| %s | %s | %s | %d | %d | %d | %s |\n", name, short(float64(f.admitted.Load())), short(float64(held.Used)),
		f.degraded.Load(), total.WrittenBack, total.Unconfirmed, b.verdict(f.admitted.Load() <= mostAdmitted))
}

func (f *fleet) freeze(length time.Duration) {
	f.server.Freeze()
	time.Sleep(length)
	f.server.Thaw()
}

// callSteadily asks the limiters in turn, for at most a minute. No call waits for
// another, so a freeze does not lower the rate.
func (f *fleet) callSteadily() (stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	var calls sync.WaitGroup
	calls.Go(func() {
		ticks := time.Tick(10 * time.Millisecond)
		for i := 0; ctx.Err() == nil; i++ {
			calls.Go(func() { f.call(f.limiters[i%fleetSize]) })
			<-ticks
		}
	})
	return func() {
		cancel()
		calls.Wait()
	}
}

func (f *fleet) call(limiter *core.Limiter) {
	d, _ := limiter.Allow(context.Background(), monthlyQuota)
	if d.Allowed {
		f.admitted.Add(1)
	}
	if d.Degraded {
		f.degraded.Add(1)
	}
}
