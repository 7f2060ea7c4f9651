package core

import (
	"cmp"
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
//
// It does not wait, unless a check has a [Check.Queue].
func (l *Limiter) Allow(ctx context.Context, checks ...Check) (Decision, error) {
	return l.admit(ctx, checks, false)
}

// admit runs an Allow, or with endless a Wait.
func (l *Limiter) admit(ctx context.Context, checks []Check, endless bool) (d Decision, err error) {
	c := newCall()
	defer c.done()
	if l.opts.Observe == nil {
		err = l.allow(ctx, checks, c, endless, &d)
		return d, err
	}
	start := time.Now()
	err = l.allow(ctx, checks, c, endless, &d)
	event := eventOf(checks, c, err)
	event.Decision, event.Elapsed = d, time.Since(start)
	l.opts.Observe(ctx, event)
	return d, err
}

func (l *Limiter) allow(ctx context.Context, checks []Check, c *call, endless bool, d *Decision) (err error) {
	if err := l.prepare(ctx, counter.OpAllow, checks, c); err != nil {
		return err
	}
	for i := 0; endless && i < len(checks); i++ {
		if it := &c.items[i]; it.Restarts {
			return badField("Lockout.Extend", "cannot be waited for").of(it.Name)
		} else if it.Deferred {
			return badField("Deferred", "cannot be waited for, since a call that takes nothing has no turn").of(it.Name)
		}
	}
	if endless || mayQueue(checks) {
		d.Waited, err = l.judgeInTurn(ctx, checks, c, endless)
	} else {
		l.judge(ctx, counter.OpAllow, c, nil)
	}
	if l.live != nil && (err == nil || ctx.Err() == nil && !l.closed.Load()) { // A caller that has left was not refused.
		l.live.NoteDenials(c.items, c.outcomes)
	}
	if err != nil && !endless {
		return err
	}
	return cmp.Or(l.report(ctx, counter.OpAllow, checks, c, d), err)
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
	if err := l.prepare(ctx, counter.OpPeek, checks, c); err != nil {
		return d, err
	}
	l.judge(ctx, counter.OpPeek, c, nil)
	err = l.report(ctx, counter.OpPeek, checks, c, &d)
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

// prepare validates the checks of an Allow or a Peek, and puts them in a call.
func (l *Limiter) prepare(ctx context.Context, op counter.Op, checks []Check, c *call) (err error) {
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
	return nil
}

// report fills in the decision on a call that has been judged.
func (l *Limiter) report(ctx context.Context, op counter.Op, checks []Check, c *call, d *Decision) error {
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
