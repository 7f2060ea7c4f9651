// Package fleettest takes a fleet of limiters through outages, for tests and benchmarks.
package fleettest

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/redistest"
)

// Config describes a fleet and its Redis.
type Config struct {
	Size int
	// Lopsided gives the first limiter half of the requests. Otherwise they take turns.
	Lopsided bool
	// Connect returns a new limiter, with a client of its own.
	Connect func() *core.Limiter
	// Kill takes Redis away, and Revive brings it back with its data.
	Kill, Revive func()
}

// Fleet is limiters that keep serving other clients.
type Fleet struct {
	Config
	Limiters []*core.Limiter
	t        redistest.TB
	turn     int
	stop     func()
}

// otherClient leaves nothing to write back.
var otherClient = core.Check{Name: "others", Key: "other", Limit: core.Blocklist{}}

// Start returns a fleet whose limiters have counted each other. The caller stops it.
func Start(t redistest.TB, cfg Config) *Fleet {
	f := &Fleet{Config: cfg, t: t}
	f.launch()
	f.awaitEach("the limiters have counted each other", func(l *core.Limiter) bool { return l.Stats().Processes == int64(f.Size) })
	return f
}

func (f *Fleet) launch() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	var serving sync.WaitGroup
	f.Limiters = make([]*core.Limiter, f.Size)
	for i := range f.Limiters {
		l := f.Connect()
		f.Limiters[i] = l
		serving.Go(func() {
			for ticks := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticks {
				_, _ = l.Allow(ctx, otherClient)
			}
		})
	}
	f.stop = func() {
		cancel()
		serving.Wait()
	}
}

// Stop ends the traffic, and leaves the limiters open.
func (f *Fleet) Stop() { f.stop() }

func (f *Fleet) awaitEach(what string, condition func(*core.Limiter) bool) {
	for _, l := range f.Limiters {
		redistest.Eventually(f.t, what, func() bool { return condition(l) })
	}
}

// Recover revives Redis, and waits until all is written back.
func (f *Fleet) Recover() {
	f.Revive()
	f.awaitEach("the outage is over", func(l *core.Limiter) bool {
		d, _ := l.Allow(context.Background(), otherClient)
		return !d.Degraded && l.Stats().Owed == 0
	})
}

// Spread sends calls through the balancer, and returns how many passed.
func (f *Fleet) Spread(calls int, c core.Check) (passed int) {
	for range calls {
		i := f.turn % f.Size
		if f.Lopsided {
			i = f.turn % 2 * (1 + f.turn/2%(f.Size-1))
		}
		f.turn++
		passed += f.Send(i, 1, c)
	}
	return passed
}

// Send sends calls to one limiter, and returns how many passed.
func (f *Fleet) Send(limiter, calls int, c core.Check) (passed int) {
	for range calls {
		d, err := f.Limiters[limiter].Allow(context.Background(), c)
		if err != nil {
			f.t.Fatalf("%v", err)
		}
		if d.Allowed {
			passed++
		}
	}
	return passed
}
