package core

import (
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Result is the verdict on one check.
type Result struct {
	_ struct{}

	// Name is the check's.
	Name string
	// Allowed is this check's own verdict, whatever the others say. From Settle and
	// Charge it is false when the client is in debt.
	Allowed bool
	// Shadow says that the check could not deny the call: it is a shadow, or an override
	// has made it one.
	Shadow bool
	// Max is the capacity after any override: under FailLocal, this process's share of it.
	Max int64
	// Window is the span in which Max may be spent, as in [Description], after any override.
	Window time.Duration
	// Remaining is the units that could be spent right now.
	Remaining int64
	// RetryAfter is, for a denial, the shortest wait after which the same check passes.
	RetryAfter time.Duration
	// ResetAfter is the wait until the whole capacity is back.
	ResetAfter time.Duration
	// Used is the units that count now. It is above Max when the client is in debt.
	Used int64
	// PeriodEnd is the end of a Quota's or a FixedWindow's current window, in UTC, also
	// when nothing is used. It is zero for the other types.
	PeriodEnd time.Time
	// RefillAfter is the wait until more units remain than now: for a bucket, until its
	// next token. It is zero if nothing is used, and for InFlight it is only a hint.
	RefillAfter time.Duration
}

// Decision is the verdict on a call.
type Decision struct {
	// Result is the strictest check that is not a shadow: a denial first, then
	// the longest wait, then the least remaining. Blocklist and InFlight count
	// only when they deny, and Unlimited and FailOpen never do. With no check to
	// report, the decision is allowed and has Max 0.
	Result
	// Results has one entry for each check, in order.
	Results []Result
	// Degraded says that the outage policy answered some check.
	Degraded bool

	receipt *receipt
}

// Get returns the result of the first check with this name.
func (d Decision) Get(name string) (Result, bool) {
	for _, r := range d.Results {
		if r.Name == name {
			return r, true
		}
	}
	return Result{}, false
}

// report writes a result for each item, and picks the strictest.
func (d *Decision) report(op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	d.Allowed = true
	var strictest *Result
	for i := range items {
		o, r := &outcomes[i], &d.Results[i]
		*r, d.Degraded = resultOf(op, &items[i], o), d.Degraded || o.Err != nil
		if o.Shadow || o.Source == counter.Unchecked || items[i].Quiet && r.Allowed {
			continue
		}
		if strictest == nil || r.stricterThan(strictest) {
			strictest = r
		}
	}
	if strictest != nil {
		d.Result = *strictest
	}
}

func resultOf(op counter.Op, it *counter.Item, o *counter.Outcome) Result {
	r := Result{
		Name: it.Name, Allowed: !o.Denied, Shadow: o.Shadow, Max: o.Max, Window: duration(o.Window), Remaining: o.Remaining(), PeriodEnd: periodEnd(o),
		RetryAfter: duration(o.Wait), ResetAfter: duration(o.Reset), RefillAfter: duration(o.Refill),
	}
	if o.Max > 0 && o.Source != counter.Unchecked && o.Source != counter.Operator {
		r.Used = min(o.Used, counter.MaxUsed)
	}
	if op == counter.Charge && r.Used > r.Max {
		r.Allowed, r.RetryAfter = false, r.RefillAfter
	}
	return r
}

func periodEnd(o *counter.Outcome) time.Time {
	if o.PeriodEnd == 0 {
		return time.Time{}
	}
	return time.UnixMicro(o.PeriodEnd).UTC()
}

func (r *Result) stricterThan(other *Result) bool {
	switch {
	case r.Allowed != other.Allowed:
		return !r.Allowed
	case r.RetryAfter != other.RetryAfter:
		return r.RetryAfter > other.RetryAfter
	case r.Remaining != other.Remaining:
		return r.Remaining < other.Remaining
	default:
		return r.ResetAfter > other.ResetAfter
	}
}
