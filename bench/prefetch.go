package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/bench/internal/workload"
	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/redistest"
)

// ample is a Prefetch of about a twentieth of a second at full speed.
const ample = 100_000

// prefetching returns the contender with a Prefetch on its check.
func (c contender) prefetching(units int64) contender {
	c.setUp = func(b *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
		limiter, err := core.New(rdb, core.Options{Observe: p.observe})
		b.must(err)
		limit := c.limit(p)
		return func(ctx context.Context, key string) (bool, error) {
			d, err := limiter.Allow(ctx, core.Check{Name: workload.LimitNames[0], Key: key, Limit: limit, Prefetch: units})
			if d.Degraded {
				err = workload.ErrDegraded
			}
			return d.Allowed, err
		}, func() { b.must(limiter.Close()) }
	}
	return c.noting("with Prefetch")
}

func withPrefetch() (contenders []contender) {
	for _, c := range append(mainTypes[:len(mainTypes):len(mainTypes)], quota) {
		contenders = append(contenders, c.prefetching(ample))
	}
	return contenders
}

var hotKey = load{callers: 256, keys: 1, policy: vast, yields: true}

func oneKeyWithPrefetch(b *bench) {
	l := b.direct(hotKey)
	b.compare(l, faster(30), baselines, withPrefetch())
	b.printShareAsked(entry{withPrefetch()[0], l}, func(e *core.Event) bool { return e.Prefetched })
}

func distantKeyWithPrefetch(b *bench) {
	const roundTrip = time.Millisecond
	share := func(f workload.Figures, _ peers) float64 { return f.P99 / float64(roundTrip.Microseconds()) }
	b.compare(hotKey.on(b.server, b.startLink(b.server.Addr, roundTrip)), goal{
		text: "p99 under a tenth of the round trip", ratio: share,
		met: func(f workload.Figures, p peers) bool { return share(f, p) < 0.1 },
	}, baselines, withPrefetch())
}

// quietKeysWithPrefetch has one caller, so that no two calls share a round trip by chance.
func quietKeysWithPrefetch(b *bench) {
	const passes = 3
	keys := workload.ClientKeys(busy.keys)
	scripts := func(c contender) int64 {
		b.server.Do("flushall")
		rdb := b.direct(load{}).connect()
		defer func() { _ = rdb.Close() }()
		var sent atomic.Int64
		rdb.AddHook(redistest.Hook(func(cmd redis.Cmder) {
			if cmd.Name() == "evalsha" {
				sent.Add(1)
			}
		}))
		decide, done := c.setUp(b, rdb, roomy)
		for i := range passes * len(keys) {
			_, err := decide(context.Background(), keys[i%len(keys)])
			b.must(err)
		}
		done() // Any credit goes back now.
		return sent.Load()
	}
	without, with := scripts(mainTypes[0]), scripts(mainTypes[0].prefetching(ample))
	fmt.Printf("Round trips for %d calls on each of %s keys: %s without Prefetch, and %s with it. Target: no more, %s.\n",
		passes, short(float64(len(keys))), short(float64(without)), short(float64(with)), b.verdict(with <= without))
}
