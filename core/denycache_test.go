package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
)

var caching = core.Options{DenyCache: 250 * ms}

// asks returns how many scripts something sends.
func (g *gated) asks(do func()) int64 {
	before := g.scripts.Load()
	do()
	return g.scripts.Load() - before
}

func (g *gated) pass(d time.Duration) {
	time.Sleep(d)
	g.Advance(d)
}

func TestADenialIsRepeatedForTheShorterOfItsWaitAndTheCache(t *testing.T) {
	onGatedRedis(t, caching, func(t *testing.T, g *gated) {
		c := check(core.SlidingLog{Max: 1, Per: 400 * ms})
		assert.Equal(t, "a flood", g.asks(func() { g.admits(100, c) }), 2)
		g.pass(249 * ms)
		assert.Equal(t, "still cached", g.asks(func() { g.waits(151*ms, c) }), 0)
		g.pass(ms)
		assert.Equal(t, "asked again", g.asks(func() { g.waits(150*ms, c) }), 1)
		g.pass(150 * ms)
		g.passes(0, c)
	})
}

func TestOnlyTheSameCallIsRepeated(t *testing.T) {
	onGatedRedis(t, caching, func(_ *testing.T, g *gated) {
		c, other := costing(check(hourly), 3), named("other", counting(9)["TokenBucket"])
		g.passes(2, c)
		g.waits(time.Hour, c, other)
		g.waits(time.Hour, c)
		g.passes(8, other)
		g.passes(2, keyed(c, "another"))
		g.passes(1, costing(c, 1))
		g.passes(2, costing(check(core.SlidingLog{Max: 9, Per: time.Hour}), 3))
	})
}

func TestTheCacheTellsAShadowFromAnEnforcedCheck(t *testing.T) {
	onEachGatedRedis(t, caching, func(t *testing.T, g *gated) {
		enforced, shadow := costing(check(hourly), 5), costing(check(hourly), 5)
		shadow.Shadow = true
		other := named("other", counting(9)["TokenBucket"])
		g.passes(0, enforced, other)
		g.waits(time.Hour, enforced, other)
		g.passes(7, shadow, other)
		g.passes(6, shadow, other)
		assert.Equal(t, "scripts for the enforced check", g.asks(func() { g.waits(time.Hour, enforced) }), 0)
	})
}

func TestARaisedMaxPassesACachedDenial(t *testing.T) {
	onEachGatedRedis(t, caching, func(t *testing.T, g *gated) {
		assert.Equal(t, "passed", g.admits(6, check(hourly)), 5)
		g.passes(3, check(core.SlidingLog{Max: 9, Per: time.Hour}))
	})
}

func TestWhatBypassesTheCache(t *testing.T) {
	onGatedRedis(t, caching, func(t *testing.T, g *gated) {
		for _, limit := range []core.Limit{core.InFlight{Max: 1}, core.Lockout{Max: 1, Per: sec, LockFor: sec, Extend: true}} {
			assert.Equal(t, fmt.Sprintf("%T", limit), g.asks(func() { g.admits(5, check(limit)) }), 5)
		}
		g.admits(6, check(hourly))
		assert.Equal(t, "Peek", g.asks(func() { g.left(check(hourly)) }), 1)
	})
}

func TestResetAndRefundClearTheCache(t *testing.T) {
	onGatedRedis(t, caching, func(t *testing.T, g *gated) {
		c, blocked := costing(check(hourly), 5), named("blocked", core.Blocklist{})
		d := g.passes(0, blocked, c)
		g.waits(time.Hour, blocked, c)
		g.refund(d)
		g.passes(0, blocked, c)
		g.waits(time.Hour, blocked, c)
		g.reset(check(hourly))
		assert.OK(t, g.Block(t.Context(), "blocked", "client", day))
		g.waits(day, blocked, c)
		g.reset(blocked)
		g.passes(0, blocked, c)
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	onGatedRedis(t, core.Options{DenyCache: time.Hour, MaxLocalKeys: 10}, func(t *testing.T, g *gated) {
		each := func(tries int) {
			for i := range 50 {
				g.admits(tries, keyed(costing(check(hourly), 5), fmt.Sprint(i)))
			}
		}
		each(2)
		assert.Equal(t, "at most 10 were cached", g.asks(func() { each(1) }) >= 40, true)
	})
}
