package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/throttled/throttled/v2"
	throttledstore "github.com/throttled/throttled/v2/store/goredisstore.v9"
	ulule "github.com/ulule/limiter/v3"
	ululestore "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/weir/weir/core"
)

// decide is one request's worth of limiting.
type decide func(ctx context.Context, key string) (allowed bool, err error)

// policy is `limits` separate limits on each client, each of max units a period.
type policy struct {
	max       int64
	per       time.Duration
	limits    int
	denyCache time.Duration
	observe   func(context.Context, core.Event)
}

var limitNames = [...]string{"api", "bpi", "cpi"}

type role int

const (
	baseline role = iota // weir is held against the faster of these
	shown                // for comparison only
	targeted             // a weir type that the targets apply to
	reported             // another weir type
)

type contender struct {
	name  string
	role  role
	setUp setUp
}

type setUp func(b *bench, rdb redis.UniversalClient, p policy) (d decide, done func())

var (
	baselines = []contender{{"ulule/limiter", baseline, newUlule}, {"redis_rate", baseline, newRedisRate}}
	others    = []contender{
		{"throttled", shown, newThrottled},
		{"ulule/limiter on AutoPipeline", shown, autoPipelined(newUlule)},
		{"pipelined INCR (ceiling)", shown, autoPipelined(newIncr)},
	}
	mainTypes = []contender{
		weir("FixedWindow", targeted, func(p policy) core.Limit { return core.FixedWindow{Max: p.max, Per: p.per} }),
		weir("SlidingWindow", targeted, func(p policy) core.Limit { return core.SlidingWindow{Max: p.max, Per: p.per} }),
		weir("TokenBucket", targeted, func(p policy) core.Limit { return core.TokenBucket{Rate: p.max, Per: p.per} }),
	}
	slidingLog = weir("SlidingLog", reported, func(p policy) core.Limit { return logOf(p) })
	otherTypes = []contender{
		weir("Quota", reported, func(p policy) core.Limit { return core.Quota{Max: p.max, Per: core.Month} }),
		slidingLog,
		weir("Lockout", reported, func(p policy) core.Limit {
			return core.Lockout{Max: logOf(p).Max, Per: logOf(p).Per, LockFor: p.per}
		}),
	}
	inFlight = weir("InFlight, with Release", reported, func(p policy) core.Limit { return core.InFlight{Max: p.max} })
)

// logOf keeps the policy's rate, in a log of a supported size.
func logOf(p policy) core.SlidingLog {
	shrink := (p.max + 99_999) / 100_000
	return core.SlidingLog{Max: p.max / shrink, Per: p.per / time.Duration(shrink)}
}

var errDegraded = errors.New("degraded decision")

func weir(name string, role role, limitOf func(policy) core.Limit) contender {
	return contender{"weir " + name, role, func(b *bench, rdb redis.UniversalClient, p policy) (decide, func()) {
		limiter, err := core.New(rdb, core.Options{DenyCache: p.denyCache, Observe: p.observe})
		b.must(err)
		limit := limitOf(p)
		_, holdsSlots := limit.(core.InFlight)
		return func(ctx context.Context, key string) (bool, error) {
			var checks [len(limitNames)]core.Check
			for i := range p.limits {
				checks[i] = core.Check{Name: limitNames[i], Key: key, Limit: limit}
			}
			d, err := limiter.Allow(ctx, checks[:p.limits]...)
			if d.Degraded {
				err = errDegraded
			} else if holdsSlots && err == nil {
				err = limiter.Release(ctx, d)
			}
			return d.Allowed, err
		}, func() { b.must(limiter.Close()) }
	}}
}

// eachLimit asks a peer once for each limit, as an application would have to.
func eachLimit(p policy, one decide) (decide, func()) {
	if p.limits == 1 {
		return one, func() {}
	}
	return func(ctx context.Context, key string) (bool, error) {
		for _, name := range limitNames[:p.limits] {
			if allowed, err := one(ctx, name+key); !allowed || err != nil {
				return allowed, err
			}
		}
		return true, nil
	}, func() {}
}

func ululeLimiter(b *bench, rdb redis.UniversalClient, p policy) *ulule.Limiter {
	store, err := ululestore.NewStore(rdb)
	b.must(err)
	return ulule.New(store, ulule.Rate{Limit: p.max, Period: p.per})
}

func newUlule(b *bench, rdb redis.UniversalClient, p policy) (decide, func()) {
	limiter := ululeLimiter(b, rdb, p)
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		result, err := limiter.Get(ctx, key)
		return !result.Reached, err
	})
}

func newRedisRate(_ *bench, rdb redis.UniversalClient, p policy) (decide, func()) {
	limiter, limit := redis_rate.NewLimiter(rdb), redis_rate.Limit{Rate: int(p.max), Burst: int(p.max), Period: p.per}
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		result, err := limiter.Allow(ctx, key, limit)
		return err == nil && result.Allowed > 0, err
	})
}

func newThrottled(b *bench, rdb redis.UniversalClient, p policy) (decide, func()) {
	store, err := throttledstore.NewCtx(rdb, "throttled:")
	b.must(err)
	limiter, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{
		MaxRate: throttled.PerDuration(int(p.max), p.per), MaxBurst: int(p.max) - 1,
	})
	b.must(err)
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		limited, _, err := limiter.RateLimitCtx(ctx, key, 1)
		return !limited, err
	})
}

func newIncr(_ *bench, rdb redis.UniversalClient, p policy) (decide, func()) {
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		count, err := rdb.Incr(ctx, key).Result()
		return count <= p.max, err
	})
}

func autoPipelined(peer setUp) setUp {
	return func(b *bench, rdb redis.UniversalClient, p policy) (decide, func()) {
		pipelined, err := rdb.AutoPipeline()
		if err != nil {
			b.must(fmt.Errorf("AutoPipeline: %w", err))
		}
		return peer(b, pipelined, p)
	}
}

// handedOff runs one caller's calls on a second goroutine, which is the least that
// it takes to stop waiting for go-redis on time.
func handedOff(peer setUp) setUp {
	return func(b *bench, rdb redis.UniversalClient, p policy) (decide, func()) {
		direct, done := peer(b, rdb, p)
		jobs, finished := make(chan func(), 1), make(chan struct{}, 1)
		go func() {
			for job := range jobs {
				job()
				finished <- struct{}{}
			}
			done()
		}()
		return func(ctx context.Context, key string) (allowed bool, err error) {
			jobs <- func() { allowed, err = direct(ctx, key) }
			<-finished
			return allowed, err
		}, func() { close(jobs) }
	}
}
