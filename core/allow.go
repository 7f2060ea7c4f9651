package core

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Allow decides the checks in one round trip. Either all pass and all are
// charged, or none is charged. Each full link of a chain can add a round trip.
//
// A denial is not an error. Nor is an outage, unless a check that is not a shadow
// is [FailClosed]. A caller that cancels gets its context's error. A call is
// charged in Redis at most once, and a charge for a call that was refused is given back.
func (l *Limiter) Allow(ctx context.Context, checks ...Check) (d Decision, err error) {
	c := newCall()
	defer c.done()
	if l.opts.Observe == nil {
		err = l.allowOrPeek(ctx, counter.OpAllow, checks, c, &d)
		return d, err
	}
	start := time.Now()
	err = l.allowOrPeek(ctx, counter.OpAllow, checks, c, &d)
	event := eventOf(checks, c, err)
	event.Decision, event.Elapsed = d, time.Since(start)
	l.opts.Observe(ctx, event)
	return d, err
}

func eventOf(checks []Check, c *call, err error) Event {
	// The copy lets callers keep their checks on the stack.
	event, asked := Event{Checks: slices.Clone(checks), Err: err}, false
	for i := range c.outcomes {
		o := &c.outcomes[i]
		event.Checks[i].Shadow = c.items[i].Shadow
		event.Cached = event.Cached || o.Source == counter.Cache && !o.Bypassed
		event.Prefetched = event.Prefetched || o.Source == counter.Credit
		asked = asked || o.Source != counter.Credit && (o.Source != counter.Unchecked || o.Err != nil)
		if event.Err == nil && o.Err != nil {
			event.Err = unavailable{o.Err}
		}
	}
	event.Prefetched = event.Prefetched && !asked
	return event
}

// Peek reports whether Allow would pass, and what remains before its cost. It
// changes no count, and reads every counter whatever overrides deny. If all the checks are
// shadows, the Decision has the figures of the strictest. An outage is [ErrUnavailable].
func (l *Limiter) Peek(ctx context.Context, checks ...Check) (d Decision, err error) {
	c := newCall()
	defer c.done()
	err = l.allowOrPeek(ctx, counter.OpPeek, checks, c, &d)
	return d, err
}

// call is the memory that a decision needs on its way. It is pooled,
// since garbage is the largest cost of a decision in Go.
type call struct {
	items    []counter.Item
	outcomes []counter.Outcome
	chains   []counter.Chain
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall() *call { return calls.Get().(*call) }

func (c *call) done() {
	clear(c.items)
	c.items, c.outcomes, c.chains = c.items[:0], c.outcomes[:0], nil
	calls.Put(c)
}

// allowOrPeek validates checks, asks about them, and reports on them in d.
func (l *Limiter) allowOrPeek(ctx context.Context, op counter.Op, checks []Check, c *call, d *Decision) (err error) {
	if c.items, err = l.items(c.items, checks); err != nil {
		return err
	}
	if c.chains, err = linkUp(op, checks, c.items); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.outcomes = append(c.outcomes, make([]counter.Outcome, len(checks))...)
	l.judge(ctx, op, c)
	if i := counter.FirstUnanswered(c.outcomes); i >= 0 {
		return d.reportFailure(ctx, op, &c.items[i], &c.outcomes[i])
	}
	if op == counter.OpPeek {
		if err := firstFailure(ctx, c.outcomes); err != nil {
			return err
		}
	}
	l.conclude(ctx, op, checks, c, d)
	return nil
}

// reportFailure names the item that nobody answered, and returns the call's error.
func (d *Decision) reportFailure(ctx context.Context, op counter.Op, it *counter.Item, o *counter.Outcome) error {
	if errors.Is(o.Err, ErrCostTooHigh) {
		d.Name, d.Max = it.Name, it.Max
		return costError(it.Name, it.Cost, it.Max)
	}
	err := failure(ctx, o.Err)
	if op != counter.OpPeek && errors.Is(err, ErrUnavailable) {
		d.Name, d.Degraded = it.Name, true
	}
	return err
}
