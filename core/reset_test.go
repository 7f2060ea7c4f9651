package core_test

import (
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
)

func TestASurplusFromBeforeAResetFreesNoLaterUnits(t *testing.T) {
	onGatedRedis(t, impatient, func(t *testing.T, g *gated) {
		c := check(counting(5000)["Quota"])
		g.used(c)
		g.link.set(repliesLate)
		d := allow(t, g.Limiter, costing(c, 4000))
		g.link.set(noMishap)
		g.settle(d, "rule", 150)
		g.reset(c)
		g.passes(2000, costing(c, 3000))
		time.Sleep(3 * sec)
		assert.Equal(t, "in Redis", g.inRedis(c), 3000)
	})
}

func TestAResetDoesNotOvertakeALateWriteBack(t *testing.T) {
	onGatedRedis(t, impatient, func(t *testing.T, g *gated) {
		c := check(counting(100)["Quota"])
		g.used(c)
		g.link.set(refused)
		g.locally(40, c)
		g.link.setFor("restore", frozen)
		assert.OK(t, g.Ping(t.Context()))
		time.Sleep(170 * ms)
		_, err := g.Reset(t.Context(), c)
		assert.Error(t, err, core.ErrUnavailable)
		time.Sleep(3 * sec)
		assert.Equal(t, "after the reset failed", g.inRedis(c), 40)
		g.reset(c)
		assert.Equal(t, "after it was repeated", g.inRedis(c), 0)
	})
}

func TestAResetStrandsNoCreditThatWasOnItsWay(t *testing.T) {
	onGatedRedis(t, core.Options{}, func(t *testing.T, g *gated) {
		c := prefetching(check(counting(1e6)["Quota"]), 1000)
		steadily(t, g.Limiter, 3000, c)
		g.link.setFor("allow", frozen)
		for before := g.scripts.Load(); g.scripts.Load() == before; {
			steadily(t, g.Limiter, 1, c)
		}
		g.link.set(noMishap)
		g.reset(c)
		time.Sleep(5 * sec)
		assert.Equal(t, "in Redis", g.inRedis(c), 0)
	})
}
