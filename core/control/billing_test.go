package control_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/control"
	"github.com/weir/weir/internal/testkit/assert"
)

func (s *site) peek(checks ...core.Check) core.Decision {
	s.t.Helper()
	d, err := s.limiter.Peek(s.t.Context(), checks...)
	assert.OK(s.t, err)
	return d
}

func TestARaisedBucketTakesBackASettledReservation(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		s.set(control.Override{Name: "api", Key: "alice", Percent: 1000})
		check := core.Check{Name: "api", Key: "alice", Limit: core.TokenBucket{Rate: 100, Per: time.Hour}, Cost: 900}
		d := s.decide(check)
		result, err := s.limiter.Settle(t.Context(), d, "api", 700)
		assert.OK(t, err)
		assert.Equal(t, "settled", fmt.Sprint(result.Used, result.Max), "700 1000")
		assert.OK(t, s.limiter.Refund(t.Context(), d))
		assert.Equal(t, "used, and billed", fmt.Sprint(s.peek(check).Used, s.billed.Load()), "0 0")
	})
}

func TestAQuotaThatIsMadeAShadowIsBilledAndShown(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		s.set(control.Override{Name: "api", Everyone: true, Shadow: true})
		check := core.Check{Name: "api", Key: "alice", Limit: tens["quota"]}
		for range 50 {
			s.decide(check)
		}
		usage := s.peek(check)
		assert.Equal(t, "billed, and the usage page", fmt.Sprint(s.billed.Load(), usage.Used, usage.Max), "50 10 10")
	})
}

func TestAPeekReadsEveryCounterWhateverIsDenied(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		api, monthly := core.Check{Name: "api", Key: "alice", Limit: hundred, Cost: 4}, core.Check{Name: "monthly", Key: "alice", Limit: hundred, Cost: 90}
		s.decide(api, monthly)
		s.set(control.Override{Name: "api", Key: "alice", Deny: true})
		monthly.Cost = 1
		d := s.peek(api, monthly)
		assert.Equal(t, "decision", fmt.Sprint(d.Name, " ", d.Allowed, d.Remaining, d.RetryAfter), "api false 0 1h0m0s")
		assert.Equal(t, "used", fmt.Sprint(d.Results[0].Used, d.Results[1].Used), "4 90")
	})
}

func TestAShadowUnderADenyIsBilledAndNotCharged(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		s.set(control.Override{Name: "api", Key: "alice", Deny: true})
		check := core.Check{Name: "api", Key: "alice", Limit: hundred, Cost: 4, Shadow: true}
		d := s.decide(check)
		assert.Equal(t, "allowed, its own verdict, billed, used", fmt.Sprint(d.Allowed, d.Results[0].Allowed, s.billed.Load(), s.peek(check).Used), "true false 4 0")
	})
}
