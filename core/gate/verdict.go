package gate

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate/internal/recorder"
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

	gate    *Gate
	request *http.Request
	outer   *Verdict // that of the nearest middleware outside this one that made a decision
	applied []application
	asked   time.Time
	report  *report
	body    *recorder.Body // nil unless the request has one, and a rule depends on the status
	denied  bool
	wait    time.Duration // Retry-After before it was rounded, or zero if no wait would help
}

// Denied reports whether a limit refused the request, which is when an adapter
// calls its Denied option.
func (v *Verdict) Denied() bool { return v.denied }

// NeedsStatus reports whether a rule depends on the handler's status.
func (v *Verdict) NeedsStatus() bool {
	return v.Decided && v.Status == 0 &&
		slices.ContainsFunc(v.applied, func(a application) bool {
			return a.refundOn != nil || a.countOn != nil || a.rule.ResetOn != nil || a.doubt != noDoubt
		})
}

// Finish releases the request's InFlight slots, and applies RefundOn, CountOn and ResetOn.
// status is the handler's, or zero if it is not known, which leaves every charge standing.
// [Verdict.Serve] does this itself.
func (v *Verdict) Finish(status int) {
	if v.Decided && v.Status == 0 {
		defer v.release() // Deferred, in case a callback panics.
		v.settle(status, false)
	}
}

func (v *Verdict) release() {
	ctx := v.request.Context()
	v.gate.logUnexpected(ctx, v.gate.limiter.Release(ctx, v.Decision))
}

// settle applies RefundOn, CountOn and ResetOn. heard says that the status was sent while the client was still there.
func (v *Verdict) settle(status int, heard bool) {
	g, ctx := v.gate, v.request.Context()
	// A handler that stops early without writing anything appears to have answered 200.
	// So no status is believed if the client has left, and only a failure is believed if
	// the deadline has passed. CountOn still counts a status that was sent before either.
	ended := ctx.Err()
	believed := !errors.Is(ended, context.Canceled) && (ended == nil || status >= http.StatusBadRequest)
	if status == 0 || !believed && !heard {
		return
	}
	if status >= http.StatusInternalServerError && v.body != nil && v.body.Broke() {
		return // A proxy answers 502 to a body that its client has spoiled.
	}
	var refunds []string
	var resets []core.Check
	for _, a := range v.applied {
		if !believed && a.countOn == nil {
			continue
		}
		reset := believed && a.rule.ResetOn != nil && a.rule.ResetOn(status)
		turnedAway := a.doubt.turnedAway(status)
		cost := a.check.Cost
		if turnedAway {
			cost = a.sureCost
		}
		switch {
		case a.countOn != nil && !a.countOn(status):
		case a.refundOn != nil && a.refundOn(status) || reset && !a.onRoute || cost == 0:
			refunds = append(refunds, a.rule.Name)
		case turnedAway || a.countOn != nil:
			_, err := g.limiter.Settle(ctx, v.Decision, a.rule.Name, cost)
			g.logUnexpected(ctx, err)
		}
		if reset && a.onRoute {
			resets = append(resets, a.check)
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
