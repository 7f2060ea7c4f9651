package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/redistest"
)

// load is callers in closed loops, each asking about random keys.
type load struct {
	callers, keys int
	policy        policy
	// spend is what every key has used when a turn starts.
	spend int64
	// filled is the same for weir's SlidingLog, spent in one call for speed.
	filled int64
	// denied says that the decisions must be denials. Otherwise they must all pass.
	denied bool

	servers []*redistest.Server
	connect func() redis.UniversalClient
}

// on points a load at one server, reached at addr with go-redis's default options.
func (l load) on(server *redistest.Server, addr string) load {
	l.servers = []*redistest.Server{server}
	l.connect = func() redis.UniversalClient { return redis.NewClient(&redis.Options{Addr: addr}) }
	return l
}

// figures are one turn's, or the medians of several. Times are in microseconds.
type figures struct {
	perSecond, p50, p99, redisCPU float64
}

// entry is a contender under a load.
type entry struct {
	contender
	load load
}

// alternate gives each entry a turn in each round, and returns their medians.
func (b *bench) alternate(entries []entry, turn func(entry) (figures, error)) []figures {
	turns := make([][]figures, len(entries))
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
	medians := make([]figures, len(entries))
	for i, all := range turns {
		medians[i] = figures{
			perSecond: median(all, func(f figures) float64 { return f.perSecond }),
			p50:       median(all, func(f figures) float64 { return f.p50 }),
			p99:       median(all, func(f figures) float64 { return f.p99 }),
			redisCPU:  median(all, func(f figures) float64 { return f.redisCPU }),
		}
	}
	return medians
}

func median[T any](all []T, value func(T) float64) float64 {
	sorted := slices.SortedFunc(slices.Values(all), func(a, b T) int { return cmp.Compare(value(a), value(b)) })
	return value(sorted[len(sorted)/2])
}

// turn measures one entry on empty servers and a new client, after a warm-up.
func (b *bench) turn(e entry) (figures, error) {
	l := e.load
	for _, server := range l.servers {
		server.Do("flushall")
	}
	rdb := l.connect()
	defer func() { _ = rdb.Close() }()
	d, done := e.setUp(b, rdb, l.policy)
	defer done()
	keys := clientKeys(l.keys)
	if err := cmp.Or(spend(d, keys, l.spend), l.fill(rdb, keys)); err != nil {
		return figures{}, err
	}
	if _, _, err := l.drive(d, keys, *span/5); err != nil {
		return figures{}, err
	}
	runtime.GC()

	cpu, start := redisCPU(l.servers), time.Now()
	count, latencies, err := l.drive(d, keys, *span)
	if err != nil {
		return figures{}, err
	}
	elapsed := time.Since(start)
	slices.Sort(latencies)
	return figures{
		perSecond: float64(count) / elapsed.Seconds(),
		p50:       latencies[len(latencies)/2].Seconds() * 1e6,
		p99:       latencies[len(latencies)*99/100].Seconds() * 1e6,
		redisCPU:  (redisCPU(l.servers) - cpu) * 1e6 / float64(count),
	}, nil
}

// drive runs the callers for a while, and returns their count of decisions and a
// sample of their latencies.
func (l load) drive(d decide, keys []string, length time.Duration) (count int, latencies []time.Duration, err error) {
	var stop atomic.Bool
	var mu sync.Mutex
	var wg sync.WaitGroup
	time.AfterFunc(length, func() { stop.Store(true) })
	for range l.callers {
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
				allowed, err := d(ctx, keys[rand.IntN(len(keys))])
				if failure = err; err == nil && allowed == l.denied {
					failure = fmt.Errorf("a decision had allowed = %v", allowed)
				}
				if n%8 == 0 {
					sample = append(sample, time.Since(start))
				}
				if l.denied && n%16 == 0 {
					runtime.Gosched() // a cached denial never blocks, as a request's own I/O would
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

// spend makes a number of decisions for each key.
func spend(d decide, keys []string, each int64) error {
	var next atomic.Int64
	var wg sync.WaitGroup
	errs := make([]error, 128)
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

func (l load) fill(rdb redis.UniversalClient, keys []string) error {
	if l.filled == 0 {
		return nil
	}
	limiter, err := core.New(rdb, core.Options{Timeout: time.Minute})
	if err != nil {
		return err
	}
	return cmp.Or(spend(func(ctx context.Context, key string) (bool, error) {
		d, err := limiter.Allow(ctx, core.Check{Name: limitNames[0], Key: key, Limit: logOf(l.policy), Cost: l.filled})
		return d.Allowed, err
	}, keys, 1), limiter.Close())
}

func clientKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
	}
	return keys
}

func info(server *redistest.Server, field string) float64 {
	value, _ := strconv.ParseFloat(server.Info(field), 64)
	return value
}

// redisCPU returns the seconds of CPU that the servers have used.
func redisCPU(servers []*redistest.Server) (seconds float64) {
	for _, server := range servers {
		seconds += info(server, "used_cpu_user") + info(server, "used_cpu_sys")
	}
	return seconds
}
