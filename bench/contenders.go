package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/throttled/throttled/v2"
	throttledstore "github.com/throttled/throttled/v2/store/goredisstore.v9"
	ulule "github.com/ulule/limiter/v3"
	ululestore "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/weir/weir/bench/internal/workload"
	"github.com/weir/weir/core"
)

// policy is `limits` separate limits on each client, each of max units a period.
type policy struct {
	max       int64
	per       time.Duration
	limits    int
	denyCache time.Duration
	timeout   time.Duration
	observe   func(context.Context, core.Event)
}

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
	// limitType is the name of one of weir's types. A peer has none.
	limitType string
}

func (c contender) limit(p policy) core.Limit { return workload.Limit(c.limitType, p.max, p.per) }

// chosen leaves out those of weir's types that -types does not match.
func (b *bench) chosen(groups ...[]contender) []contender {
	return slices.DeleteFunc(slices.Concat(groups...), func(c contender) bool { return !b.wants(c) })
}

func (b *bench) wants(c contender) bool { return c.limitType == "" || b.types.MatchString(c.limitType) }

type setUp func(b *bench, rdb redis.UniversalClient, p policy) (d workload.Decide, done func())

var (
	baselines = []contender{peer("ulule/limiter", baseline, newUlule), peer("redis_rate", baseline, newRedisRate)}
	others    = []contender{
		peer("throttled", shown, newThrottled),
		peer("ulule/limiter on AutoPipeline", shown, autoPipelined(newUlule)),
	}
	mainTypes  = []contender{weir("FixedWindow", targeted), weir("SlidingWindow", targeted), weir("TokenBucket", targeted)}
	slidingLog = weir("SlidingLog", reported)
	lockout    = weir("Lockout", reported)
	quota      = weir("Quota", reported)
	otherTypes = []contender{quota, slidingLog, lockout}
	inFlight   = weir("InFlight", reported).noting("with Release")
)

func peer(name string, role role, setUp setUp) contender {
	return contender{name: name, role: role, setUp: setUp}
}

func weir(limitType string, role role) contender {
	c := contender{name: "weir " + limitType, role: role, limitType: limitType}
	c.setUp = func(b *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
		limiter, err := core.New(rdb, core.Options{Timeout: p.timeout, DenyCache: p.denyCache, Observe: p.observe})
		b.must(err)
		var limits []core.Limit
		for range p.limits {
			limits = append(limits, c.limit(p))
			p.max++ // Equal limits would share their arguments, which real ones seldom do.
		}
		return workload.Weir(limiter, limits...), func() { b.must(limiter.Close()) }
	}
	return c
}

// largeBucket has numbers that do not fit the record's 12 bytes.
func largeBucket() contender {
	return bucketOf(10_000_000, 10*24*time.Hour).noting("10 million in 10 days")
}

// slowBucket takes so long to fill again that its key needs a new TTL with each call.
func slowBucket() contender { return bucketOf(1000, 24*time.Hour).noting("1,000 a day") }

func bucketOf(rate int64, per time.Duration) contender {
	c := weir("TokenBucket", targeted)
	plain := c.setUp
	c.setUp = func(b *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
		p.max, p.per = rate, per
		return plain(b, rdb, p)
	}
	return c
}

// noting adds a remark to the contender's name.
func (c contender) noting(remark string) contender {
	c.name += ", " + remark
	return c
}

// eachLimit asks a peer once for each limit, as an application would have to.
func eachLimit(p policy, one workload.Decide) (workload.Decide, func()) {
	if p.limits == 1 {
		return one, func() {}
	}
	return func(ctx context.Context, key string) (bool, error) {
		for _, name := range workload.LimitNames[:p.limits] {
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

func newUlule(b *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
	limiter := ululeLimiter(b, rdb, p)
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		result, err := limiter.Get(ctx, key)
		return !result.Reached, err
	})
}

func newRedisRate(_ *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
	limiter, limit := redis_rate.NewLimiter(rdb), redis_rate.Limit{Rate: int(p.max), Burst: int(p.max), Period: p.per}
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		result, err := limiter.Allow(ctx, key, limit)
		return err == nil && result.Allowed > 0, err
	})
}

func newThrottled(b *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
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

func newIncr(_ *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		count, err := rdb.Incr(ctx, key).Result()
		return count <= p.max, err
	})
}

// newIncrex is a fixed window in one native command, which Redis has since 8.8.
func newIncrex(_ *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
	return eachLimit(p, func(ctx context.Context, key string) (bool, error) {
		count := redis.NewIntSliceCmd(ctx, "increx", key, "byint", 1, "ubound", p.max, "px", p.per.Milliseconds(), "enx")
		err := rdb.Process(ctx, count)
		return err == nil && count.Val()[1] > 0, err
	})
}

// ceilings are native commands, pipelined: the most that any limiter could make of the server.
func (b *bench) ceilings() []contender {
	all := []contender{peer("pipelined INCR (ceiling)", shown, autoPipelined(newIncr))}
	if b.server.Admin.Do(context.Background(), "increx", "probe").Err() == nil {
		all = append(all, peer("pipelined INCREX (ceiling)", shown, autoPipelined(newIncrex)))
	}
	return all
}

func autoPipelined(plain setUp) setUp {
	return func(b *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
		pipelined, err := rdb.AutoPipeline()
		if err != nil {
			b.must(fmt.Errorf("AutoPipeline: %w", err))
		}
		return plain(b, pipelined, p)
	}
}

// handedOff runs one caller's calls on a second goroutine, which is the least that
// it takes to stop waiting for go-redis on time.
func handedOff(plain setUp) setUp {
	return func(b *bench, rdb redis.UniversalClient, p policy) (workload.Decide, func()) {
		direct, done := plain(b, rdb, p)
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
