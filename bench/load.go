package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/bench/internal/workload"
	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/redistest"
)

// load is callers in closed loops, each asking about random keys.
type load struct {
	callers, keys int
	policy        policy
	// apart gives each caller a limiter and a client of its own, as the processes of a fleet have.
	apart bool
	// spend is what every key has used when a turn starts.
	spend int64
	// filled is the same for weir's SlidingLog, spent in one call for speed.
	filled int64
	// denied says that the decisions must be denials. Otherwise they must all pass.
	denied bool
	// yields is as in workload.Load.
	yields bool

	servers []*redistest.Server
	connect func() redis.UniversalClient
}

// on points a load at one server, reached at addr with go-redis's default options.
func (l load) on(server *redistest.Server, addr string) load {
	l.servers = []*redistest.Server{server}
	l.connect = func() redis.UniversalClient { return redis.NewClient(&redis.Options{Addr: addr}) }
	return l
}

// entry is a contender under a load.
type entry struct {
	contender
	load load
}

// takeTurns gives each entry a turn in each round, and returns the figures by entry and round.
func (b *bench) takeTurns(entries []entry, turn func(entry) (workload.Figures, error)) [][]workload.Figures {
	turns := make([][]workload.Figures, len(entries))
	for range *rounds {
		for i, e := range entries {
			f, err := turn(e)
			for tries := 1; err != nil && e.role >= targeted && tries < 3; tries++ {
				b.discarded++
				f, err = turn(e)
			}
			if err != nil {
				b.Fatalf("%s: %v", e.name, err)
			}
			turns[i] = append(turns[i], f)
		}
	}
	return turns
}

// alternate lets the entries take turns, and returns their medians.
func (b *bench) alternate(entries []entry, turn func(entry) (workload.Figures, error)) []workload.Figures {
	results := make([]workload.Figures, len(entries))
	for i, turns := range b.takeTurns(entries, turn) {
		results[i] = medianFigures(turns)
	}
	return results
}

func medianFigures(turns []workload.Figures) workload.Figures {
	var perSecond, p50, p99, redisCPU []float64
	for _, f := range turns {
		perSecond, redisCPU = append(perSecond, f.PerSecond), append(redisCPU, f.RedisCPU)
		p50, p99 = append(p50, f.P50), append(p99, f.P99)
	}
	return workload.Figures{PerSecond: median(perSecond), P50: median(p50), P99: median(p99), RedisCPU: median(redisCPU)}
}

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// turn measures one entry on empty servers and a new client, after a warm-up.
func (b *bench) turn(e entry) (workload.Figures, error) {
	l := e.load
	for _, server := range l.servers {
		server.Do("flushall")
	}
	var limiters []workload.Decide
	for len(limiters) == 0 || l.apart && len(limiters) < l.callers {
		rdb := l.connect()
		defer func() { _ = rdb.Close() }()
		d, done := e.setUp(b, rdb, l.policy)
		defer done()
		limiters = append(limiters, d)
	}
	keys := workload.ClientKeys(l.keys)
	if err := cmp.Or(spend(limiters[0], preparers, keys, l.spend), l.fill(keys)); err != nil {
		return workload.Figures{}, err
	}
	var admins []*redis.Client
	for _, server := range l.servers {
		admins = append(admins, server.Admin)
	}
	return workload.Load{Callers: l.callers, Keys: keys, Denied: l.denied, Yields: l.yields}.Measure(limiters, *span, admins...)
}

// preparers are enough callers to prepare keys quickly.
const preparers = 128

// spend makes a number of decisions for each key.
func spend(d workload.Decide, callers int, keys []string, each int64) error {
	var next atomic.Int64
	var wg sync.WaitGroup
	errs := make([]error, callers)
	for i := range errs {
		wg.Go(func() {
			for n := next.Add(1); n <= each*int64(len(keys)) && errs[i] == nil; n = next.Add(1) {
				_, errs[i] = d(context.Background(), keys[n%int64(len(keys))])
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (l load) fill(keys []string) error {
	if l.filled == 0 {
		return nil
	}
	rdb := l.connect()
	defer func() { _ = rdb.Close() }()
	limiter, err := core.New(rdb, core.Options{Timeout: time.Minute})
	if err != nil {
		return err
	}
	return cmp.Or(spend(func(ctx context.Context, key string) (bool, error) {
		d, err := limiter.Allow(ctx, core.Check{Name: workload.LimitNames[0], Key: key, Limit: slidingLog.limit(l.policy), Cost: l.filled})
		return d.Allowed, err
	}, preparers, keys, 1), limiter.Close())
}

func info(server *redistest.Server, field string) float64 {
	value, _ := strconv.ParseFloat(server.Info(field), 64)
	return value
}
