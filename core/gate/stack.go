package gate

import (
	"context"
	"slices"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/internal/queue"
)

// VerdictKey is where an adapter stores a *[Verdict] that is Decided, so that
// [keyfunc.Request.Value] finds it. That is how a gate learns of the middlewares outside it.
const VerdictKey = "github.com/weir/weir.Verdict"

// takeOverRepeats refunds what outer middlewares have charged to this one's counters, which are about
// to be charged again. The handler sees only the innermost Decision, so that must hold the charge.
// A charge goes back only once, so a handler that dispatches many requests pays for each.
// It returns the context in which to charge.
func (v *Verdict) takeOverRepeats() context.Context {
	ctx := v.request.Context()
	var queued []string
	for outer := v.outer; outer != nil; outer = outer.outer {
		if outer.gate.limiter != v.gate.limiter || outer.request.RequestURI != v.request.RequestURI {
			continue
		}
		for _, earlier := range outer.applied {
			i := slices.IndexFunc(v.applied, func(a application) bool { return sameCounter(a.check, earlier.check) })
			if i < 0 {
				continue
			}
			a := &v.applied[i]
			// These would charge less, so the outer charge stays.
			if a.check.Shadow && !earlier.check.Shadow || a.check.Deferred && !earlier.check.Deferred {
				v.applied = slices.Delete(v.applied, i, i+1)
				continue
			}
			a.check.Cost, a.doubt = max(a.check.Cost, earlier.check.Cost), min(a.doubt, earlier.doubt)
			a.sureCost = max(a.sureCost, earlier.sureCost)
			if a.refundOn == nil && !a.check.Deferred {
				a.refundOn = earlier.refundOn
			}
			if a.check.History == (core.History{}) && a.check.Prefetch == 0 {
				a.check.History = earlier.check.History
			}
			if inner := a.countOn; inner != nil {
				a.countOn = func(status int) bool { return inner(status) || earlier.countOn(status) }
			}
			if a.links == nil && !a.check.Shadow && a.check.Prefetch == 0 {
				a.links = earlier.links
			}
			if earlier.mayWait() {
				queued = append(queued, earlier.check.Name)
				ctx = queue.HandingOver(v.request.Context(), queued)
			}
			v.gate.logUnexpected(ctx, v.gate.limiter.Refund(ctx, outer.Decision, earlier.check.Name))
		}
	}
	return ctx
}

// sameCounter reports whether two checks spend one counter.
func sameCounter(a, b core.Check) bool {
	return a.Name == b.Name && a.Key == b.Key && core.Describe(a.Limit).SharesCounter(core.Describe(b.Limit))
}
