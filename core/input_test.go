package core_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

var hourly = core.SlidingLog{Max: 5, Per: time.Hour}

func TestBadOptionsAreNamed(t *testing.T) {
	for field, opts := range map[string]core.Options{
		"Prefix": {Prefix: "{app}"}, "Timeout": {Timeout: -1}, "MaxWait": {MaxWait: -1}, "OnOutage": {OnOutage: 4},
		"Instances": {Instances: -1}, "DenyCache": {DenyCache: -1}, "MaxLocalKeys": {MaxLocalKeys: -1},
	} {
		_, err := core.NewLocal(opts)
		assert.Error(t, err, core.ErrInvalid, field)
	}
	for _, rdb := range []redis.UniversalClient{nil, (*redis.Client)(nil)} {
		_, err := core.New(rdb, core.Options{})
		assert.Error(t, err, core.ErrInvalid, "NewLocal")
	}
}

func TestBadChecksAreNamedAndChargeNothing(t *testing.T) {
	r, good := newRig(t, redistest.Mini(t), core.Options{}), named("rule.ok", hourly)
	for mention, bad := range map[string]core.Check{
		"FixedWindow.Max":   check(core.FixedWindow{Per: sec}),
		"FixedWindow.Per":   check(core.FixedWindow{Max: 1, Per: ms - 1}),
		"SlidingWindow.Max": check(core.SlidingWindow{Max: 1e12 + 1, Per: sec}),
		"SlidingWindow.Per": check(core.SlidingWindow{Max: 1, Per: 366*day + 1}),
		"SlidingLog.Max":    check(core.SlidingLog{Max: 100_001, Per: sec}),
		"SlidingLog.Per":    check(core.SlidingLog{Max: 1, Per: math.MinInt64}),
		"TokenBucket.Burst": check(core.TokenBucket{Rate: 1, Per: sec, Burst: -1}),
		"10,000,000":        check(core.TokenBucket{Rate: 1e7 + 1, Per: sec}),
		"Lockout.LockFor":   check(core.Lockout{Max: 1, Per: sec}),
		"Quota.Per":         check(core.Quota{Max: 1}),
		"Quota.StartDay":    check(core.Quota{Max: 1, Per: core.Month, StartDay: 32}),
		"only to a month":   check(core.Quota{Max: 1, Per: core.Week, StartDay: 2}),
		"InFlight.Lease":    check(core.InFlight{Max: 1, Lease: -sec}),
		"Limit is nil":      check(nil),
		"pointer":           check((*core.Quota)(nil)),
		"embeds":            check(struct{ core.Limit }{}),
		"Key is empty":      keyed(check(hourly), ""),
		"Prefetch is -1":    {Name: "rule", Key: "client", Limit: hourly, Prefetch: -1},
		"Prefetch is set":   {Name: "rule", Key: "client", Limit: hourly, Prefetch: 1},
		"Cost":              costing(check(hourly), -1),
		"Name must be 1":    named("rule\r\nSet-Cookie: x", hourly),
		"to 64":             named("rule"+strings.Repeat("x", 61), hourly),
		"twice":             named("rule.ok", core.SlidingLog{Max: 9, Per: time.Hour}),
	} {
		_, allowErr := r.Allow(t.Context(), good, bad)
		_, peekErr := r.Peek(t.Context(), good, bad)
		_, waitErr := r.Wait(t.Context(), good, bad)
		_, resetErr := r.Reset(t.Context(), good, bad)
		for _, err := range []error{allowErr, peekErr, waitErr, resetErr} {
			assert.Error(t, err, core.ErrInvalid, `"rule`, mention)
			assert.Equal(t, "one line", strings.Contains(err.Error(), "\n"), false)
		}
	}
	_, err := r.Allow(t.Context(), make([]core.Check, 33)...)
	assert.Error(t, err, core.ErrInvalid, "32")
	_, err = r.Allow(t.Context(), good, costing(check(hourly), math.MaxInt64))
	assert.Error(t, err, core.ErrCostTooHigh, `"rule"`)
	assert.Error(t, r.Block(t.Context(), "rule", "client", 0), core.ErrInvalid, "duration")
	assert.Equal(t, "keys", len(allKeys(t, r.Client)), 0)
}

func TestKeysReachRedisOnlyAsDigests(t *testing.T) {
	onEachRedis(t, func(t *testing.T, r *rig) {
		r.Client.AddHook(redistest.Hook(func(cmd redis.Cmder) {
			if strings.Contains(fmt.Sprint(cmd.Args()), "secret") {
				t.Errorf("sent %v", cmd.Args())
			}
		}))
		for _, key := range []string{"secret", "Secret", "secret\x00\xff\r\n{}", strings.Repeat("secret", 1<<20)} {
			r.passes(4, keyed(check(hourly), key))
		}
		for _, key := range allKeys(t, r.Client) {
			assert.Equal(t, key, len(key), len("weir:1l1h{0123456789abcdef}rule"))
		}
	})
}

func TestPrefixesKeepLimitersApart(t *testing.T) {
	store := redistest.Mini(t)
	first, second := newRig(t, store, core.Options{Prefix: "a"}), newRig(t, store, core.Options{Prefix: "b"})
	d := first.passes(4, check(hourly))
	second.passes(4, check(hourly))
	assert.Error(t, second.Refund(t.Context(), d), core.ErrInvalid, "another limiter")
}

func TestACancelledOrClosedCallChargesNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, r *rig) {
		gone, cancel := context.WithCancel(t.Context())
		d := r.passes(4, check(hourly))
		cancel()
		_, err := r.Allow(gone, check(hourly))
		assert.Error(t, err, context.Canceled)
		assert.OK(t, r.Refund(gone, d))
		assert.Equal(t, "left", r.left(check(hourly)), 5)

		assert.OK(t, r.Ping(t.Context()))
		assert.OK(t, r.Close())
		_, allowErr := r.Allow(t.Context(), check(hourly))
		_, peekErr := r.Peek(t.Context(), check(hourly))
		for _, err := range []error{allowErr, peekErr, r.Ping(t.Context()), r.Release(t.Context(), d), r.Block(t.Context(), "a", "b", sec)} {
			assert.Error(t, err, core.ErrClosed)
		}
	})
}
