package gate

import (
	"slices"

	"github.com/weir/weir/core"
)

// VerdictKey is where an adapter stores a *[Verdict] that is Decided, so that
// [keyfunc.Request.Value] finds it. That is how a gate learns of the middlewares outside it.
const VerdictKey = "github.com/weir/weir.Verdict"

// takeOverRepeats refunds what outer middlewares have charged to this one's counters, which are about
// to be charged again. The handler sees only the innermost Decision, so that must hold the charge.
// A charge goes back only once, so a handler that dispatches many requests pays for each.
func (v *Verdict) takeOverRepeats() {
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
			if a.check.Shadow && !earlier.check.Shadow { // It would not charge beyond its limit, so the outer charge stays.
				v.applied = slices.Delete(v.applied, i, i+1)
				continue
			}
			a.check.Cost, a.doubt = max(a.check.Cost, earlier.check.Cost), min(a.doubt, earlier.doubt)
			a.sureCost = max(a.sureCost, earlier.sureCost)
			if a.refundOn == nil {
				a.refundOn = earlier.refundOn
			}
			if a.check.History == (core.History{}) && a.check.Prefetch == 0 {
				a.check.History = earlier.check.History
			}
			if a.links == nil && !a.check.Shadow && a.check.Prefetch == 0 {
				a.links = earlier.links
			}
			outer.refund([]string{earlier.check.Name})
		}
	}
}

// sameCounter reports whether two checks spend one counter.
func sameCounter(a, b core.Check) bool {
	return a.Name == b.Name && a.Key == b.Key && core.Describe(a.Limit).SharesCounter(core.Describe(b.Limit))
}
