package core_test

import (
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/control"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// rekeyed returns a check under its former key, under its new one, and with both.
func rekeyed(limit core.Limit) (former, current, both core.Check) {
	former, current = keyed(check(limit), "POST /export"), keyed(check(limit), "/export")
	both = current
	both.SetFormerKey(former.Key)
	return former, current, both
}

func TestAFormerKeyIsUsedOnlyIfItHoldsACount(t *testing.T) {
	for name, limit := range counting(5) {
		former, current, both := rekeyed(limit)
		t.Run(name+", in use", func(t *testing.T) {
			onEachStore(t, func(t *testing.T, r *rig) {
				assert.Equal(t, "admitted before", r.admits(3, former), 3)
				r.refund(r.try(both))
				assert.Equal(t, "admitted", r.admits(5, both), 2)
				assert.Equal(t, "left under the new key", r.left(current), 5)
				assert.Equal(t, "reset", r.reset(both), true)
				assert.Equal(t, "left after that", r.left(former), 5)
			})
		})
		t.Run(name+", empty", func(t *testing.T) {
			onEachStore(t, func(t *testing.T, r *rig) {
				r.try(both)
				assert.Equal(t, "left under each key", [2]int64{r.left(former), r.left(current)}, [2]int64{5, 4})
			})
		})
	}
}

func TestAFormerKeyIsSettledAndStaysBlocked(t *testing.T) {
	onEachStore(t, func(t *testing.T, r *rig) {
		former, _, both := rekeyed(counting(9)["Quota"])
		r.passes(8, former)
		_, err := r.Settle(t.Context(), r.passes(7, both), both.Name, 4)
		assert.OK(t, err)
		assert.Equal(t, "left", r.left(former), 4)

		former, _, both = rekeyed(core.Blocklist{})
		assert.OK(t, r.Block(t.Context(), former.Name, former.Key, time.Hour))
		assert.Equal(t, "allowed", r.try(both).Allowed, false)
	})
}

func TestAFormerKeyKeepsItsOwnOverrides(t *testing.T) {
	for name, c := range map[string]struct {
		override control.Override
		max      int64
		isFormer bool
	}{
		"its own":        {control.Override{Key: "POST /export", Name: "rule", Max: 50}, 50, true},
		"another rule's": {control.Override{Key: "POST /export", Name: "other", Max: 50}, 5, false},
		"everyone's":     {control.Override{Everyone: true, Name: "rule", Max: 50}, 50, false},
	} {
		rdb := redistest.Mini(t).Client
		operator, err := control.New(rdb, control.Options{})
		assert.OK(t, err)
		assert.OK(t, operator.Set(t.Context(), c.override))
		l := newLimiter(t, rdb, core.Options{Live: true})
		former, _, both := rekeyed(counting(5)["Quota"])
		assert.Equal(t, name+": Max", allow(t, l, both).Max, c.max)
		assert.Equal(t, name+": the former key is charged", peek(t, l, former).Used == 1, c.isFormer)
	}
}

func TestAFormerKeyIsLetGoWithItsWindowAndAskedAboutOnceAMinute(t *testing.T) {
	onEachGatedRedis(t, core.Options{}, func(t *testing.T, g *gated) {
		pass := func(d time.Duration) {
			g.Advance(d)
			time.Sleep(d)
		}
		scriptsOf := func(c core.Check) int64 {
			before := g.scripts.Load()
			g.try(c)
			return g.scripts.Load() - before
		}
		former, current, both := rekeyed(core.FixedWindow{Max: 9, Per: 30 * sec, FromFirstHit: true})
		g.passes(8, former)
		assert.Equal(t, "scripts", [2]int64{scriptsOf(both), scriptsOf(both)}, [2]int64{2, 1})
		pass(29*sec + 500*ms)
		assert.Equal(t, "scripts at the window's end", [2]int64{scriptsOf(both), scriptsOf(both)}, [2]int64{2, 1})
		assert.Equal(t, "left under each key", [2]int64{g.left(former), g.left(current)}, [2]int64{6, 7})
		pass(59 * sec)
		assert.Equal(t, "scripts within the minute", scriptsOf(both), 1)
		pass(sec)
		assert.Equal(t, "scripts after it", scriptsOf(both), 2)
	})
}

func TestAFormerKeyStaysInUseThroughAnOutage(t *testing.T) {
	onGatedRedis(t, impatient, func(t *testing.T, g *gated) {
		former, _, both := rekeyed(counting(5)["Quota"])
		g.passes(1, costing(former, 4))
		g.passes(0, both)
		time.Sleep(time.Minute)
		g.shut()
		d := allow(t, g.Limiter, both)
		assert.Equal(t, "degraded and allowed", [2]bool{d.Degraded, d.Allowed}, [2]bool{true, false})
	})
}
