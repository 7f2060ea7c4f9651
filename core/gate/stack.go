package gate

import "github.com/weir/weir/core"

// VerdictKey is where an adapter stores a *[Verdict] that is Decided, so that
// [keyfunc.Request.Value] finds it. That is how a gate learns of the middlewares outside it.
const VerdictKey = "github.com/weir/weir.Verdict"

// warnOfRepeats logs, once for each rule, that an outer middleware has charged it too.
func (g *Gate) warnOfRepeats(d *core.Decision, outer *Verdict) {
	for ; outer != nil; outer = outer.outer {
		for _, result := range d.Results {
			if _, repeated := outer.Decision.Get(result.Name); !repeated || outer.gate.limiter != g.limiter {
				continue
			}
			if _, warned := g.repeated.LoadOrStore(result.Name, true); !warned {
				g.limiter.Logger().Warn("weir: a rule charges one request twice; mount its middleware once, or give each rule its own Name", "rule", result.Name)
			}
		}
	}
}
