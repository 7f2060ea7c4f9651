package gate

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weir/weir/core"
)

// Verdict is what becomes of one request.
type Verdict struct {
	// Decision is the limiter's answer, if Decided is true. When a rule refuses the
	// request for any reason, Decision.Name is that rule's name.
	Decision core.Decision
	// Decided says that some rule applied, and that the limiter answered.
	Decided bool
	// Status is what to answer instead of running the handler, or zero to run it.
	// It is 499 if the client has gone.
	Status int
	// Detail explains Status in words that are safe to show the client.
	Detail string

	gate     *Gate
	request  *http.Request
	outer    *Verdict      // that of the nearest middleware outside this one that made a decision
	wait     time.Duration // Retry-After before it was rounded, or zero if no wait would help
	watchers []watcher
}

// Denied reports whether a limit refused the request, which is when an adapter
// calls its Denied option.
func (v *Verdict) Denied() bool { return v.Decided && v.Status == http.StatusTooManyRequests }

// NeedsStatus reports whether a rule depends on the handler's status. If not,
// the adapter need not watch the response.
func (v *Verdict) NeedsStatus() bool { return v.Decided && v.Status == 0 && len(v.watchers) > 0 }

// watcher is a check whose rule depends on the status.
type watcher struct {
	rule  *rule
	check core.Check
	// onRoute says that the status is surely that of the rule's own handler. A
	// catch-all's 200 for "/LOGIN" must not clear the failures at "/login".
	onRoute bool
}

// watch keeps a check for Finish, if its rule depends on the status.
func (v *Verdict) watch(r *rule, t *target, check *core.Check) {
	if r.RefundOn != nil || r.ResetOn != nil {
		v.watchers = append(v.watchers, watcher{r, *check, len(r.routes) == 0 || anyRoute(r.routes, t, (*route).surelyServes)})
	}
}

// Finish releases the request's InFlight slots, and applies RefundOn and ResetOn.
// status is the handler's: 500 for a panic, and zero if it is not known, which
// leaves every charge standing.
func (v *Verdict) Finish(status int) {
	if !v.Decided || v.Status != 0 {
		return
	}
	g, ctx := v.gate, v.request.Context()
	defer func() { g.logUnexpected(ctx, g.limiter.Release(ctx, v.Decision)) }() // Deferred, in case a callback panics.

	// A handler that stops early without writing anything appears to have answered 200.
	// So no status is believed if the client has left, and only a failure is believed if
	// the deadline has passed.
	if ended := ctx.Err(); status == 0 || errors.Is(ended, context.Canceled) || ended != nil && status < http.StatusBadRequest {
		return
	}
	var refunds []string
	var resets []core.Check
	for _, w := range v.watchers {
		if _, decided := v.Decision.Get(w.rule.Name); !decided {
			continue
		}
		reset := w.rule.ResetOn != nil && w.rule.ResetOn(status)
		if w.rule.RefundOn != nil && w.rule.RefundOn(status) || reset && !w.onRoute {
			refunds = append(refunds, w.rule.Name)
		}
		if reset && w.onRoute {
			resets = append(resets, w.check)
		}
	}
	v.refund(refunds)
	if len(resets) == 0 {
		return
	}
	if _, err := g.limiter.Reset(context.WithoutCancel(ctx), resets...); err != nil {
		g.logUnexpected(ctx, err)
		// The count stays, but this request must not add to it, or right logins would lock an account.
		for _, check := range resets {
			v.refund([]string{check.Name})
		}
	}
}

func (v *Verdict) refund(names []string) {
	if ctx := v.request.Context(); len(names) > 0 {
		v.gate.logUnexpected(ctx, v.gate.limiter.Refund(ctx, v.Decision, names...))
	}
}
