package control_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/control"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// tens has each type that counts, with a capacity of 10.
var tens = map[string]core.Limit{
	"fixed":   core.FixedWindow{Max: 10, Per: time.Hour},
	"window":  core.SlidingWindow{Max: 10, Per: time.Hour},
	"bucket":  core.TokenBucket{Rate: 10, Per: time.Hour},
	"log":     core.SlidingLog{Max: 10, Per: time.Hour},
	"lockout": core.Lockout{Max: 10, Per: time.Hour, LockFor: time.Hour},
	"quota":   core.Quota{Max: 10, Per: core.Month},
	"slots":   core.InFlight{Max: 10, Lease: time.Hour},
}

func (s *site) decide(checks ...core.Check) core.Decision {
	s.t.Helper()
	d, err := s.limiter.Allow(s.t.Context(), checks...)
	assert.OK(s.t, err)
	return d
}

func TestANewCapacityKeepsWhatIsUsedOnEveryType(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		for name, limit := range tens {
			check := core.Check{Name: name, Key: "alice", Limit: limit}
			s.decide(check)
			for i, step := range []struct {
				change control.Override
				max    int64
			}{{control.Override{Max: 30}, 30}, {control.Override{Percent: 59}, 5}, {control.Override{Extra: 7}, 12}} {
				step.change.Name, step.change.Key = name, "alice"
				s.set(step.change)
				d := s.decide(check).Results[0]
				assert.Equal(t, name, [2]int64{d.Max, d.Remaining}, [2]int64{step.max, step.max - int64(i) - 2})
			}
			check.Cost = 12
			assert.Equal(t, name+" allows a cost that only the new capacity could hold", s.decide(check).Allowed, false)
			check.Cost = 13
			_, err := s.limiter.Allow(t.Context(), check)
			assert.Error(t, err, core.ErrCostTooHigh, "12")
		}
	})
}

func TestANewCapacityStaysWithinItsTypesBounds(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		for name, limit := range tens {
			bound := int64(1e12)
			if name == "log" || name == "lockout" {
				bound = 100_000
			}
			s.set(
				control.Override{Name: name, Key: "low", Percent: 1},
				control.Override{Name: name, Key: "high", Max: 1e12}, control.Override{Name: name, Key: "high", Extra: 1e12},
			)
			for key, want := range map[string]int64{"low": 1, "high": bound} {
				d := s.decide(core.Check{Name: name, Key: key, Limit: limit})
				assert.Equal(t, name+" "+key, fmt.Sprint(d.Allowed, d.Degraded, d.Results[0].Max), fmt.Sprint(true, false, want))
			}
		}
	})
}

func TestMaxAndPercentScaleABucketsRateAndExtraDoesNot(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		s.set(
			control.Override{Name: "api", Key: "max", Max: 20}, control.Override{Name: "api", Key: "percent", Percent: 50},
			control.Override{Name: "api", Key: "extra", Extra: 10},
		)
		for key, refill := range map[string]time.Duration{"max": 3 * time.Minute, "percent": 12 * time.Minute, "extra": 6 * time.Minute} {
			assert.Equal(t, key, s.decide(core.Check{Name: "api", Key: key, Limit: tens["bucket"]}).ResetAfter, refill)
		}
	})
}

func TestADenyChargesNothingAndStopsAnUnlimitedClient(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		until := time.Now().Add(48 * time.Hour)
		s.set(control.Override{Name: "vip", Key: "alice", Deny: true}, control.Override{Key: "bob", Deny: true, Until: until})
		d := s.decide(core.Check{Name: "api", Key: "alice", Limit: hundred}, core.Check{Name: "vip", Key: "alice", Limit: core.Unlimited{}})
		assert.Equal(t, "decision", fmt.Sprintf("%v %s %v", d.Allowed, d.Name, d.RetryAfter), "false vip 1h0m0s")
		assert.Equal(t, "used by the next call", s.allow("alice").Used, 1)
		assert.Equal(t, "the wait runs to Until", s.allow("bob").RetryAfter.Round(time.Hour), 48*time.Hour)
	})
}

func TestAShadowIsCountedAndListedApartButNeverDenied(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		s.set(control.Override{Name: "api", Everyone: true, Shadow: true}, control.Override{Key: "bob", Deny: true})
		check := core.Check{Name: "api", Key: "alice", Limit: hundred, Cost: 60}
		assert.Equal(t, "used", s.decide(check).Results[0].Used, 60)
		assert.Equal(t, "allowed over its limit", s.decide(check).Allowed, true)
		check.Key = "bob"
		assert.Equal(t, "allowed under a Deny", s.decide(check).Allowed, false)
		top := s.awaitTop(2)
		assert.Equal(t, "top", fmt.Sprintf("%s %v %s %v", top[0].Key, top[0].Shadow, top[1].Key, top[1].Shadow), "bob false alice true")
	})
}

func TestAWaitIsAtMostOneDenialInTop(t *testing.T) {
	s := newSite(t, redistest.Start(t).Client())
	slot := core.Check{Name: "api", Key: "alice", Limit: core.InFlight{Max: 1}, Queue: 600 * time.Millisecond}
	held := s.decide(slot)
	assert.Equal(t, "a call that waits in vain", s.decide(slot).Allowed, false)
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	_, err := s.limiter.Wait(ctx, slot)
	assert.Error(t, err, context.Canceled)
	assert.OK(t, s.limiter.Release(t.Context(), held))
	s.decide(core.Check{Name: "later", Key: "alice", Limit: core.Quota{Per: core.Lifetime}})
	for _, denials := range s.awaitTop(2) {
		assert.Equal(t, "denials by "+denials.Name, denials.Count, 1)
	}
}
