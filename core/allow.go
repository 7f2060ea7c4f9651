package core

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Allow decides the checks in one round trip. Either all pass and all are
// charged, or none is charged.
//
// A denial is not an error. Nor is an outage, unless a check that is not a shadow
// is [FailClosed]. A caller that cancels gets its context's error. A call is
// charged in Redis at most once; one that timed out may have been charged.
func (l *Limiter) Allow(ctx context.Context, checks ...Check) (d Decision, err error) {
	c := newCall()
	defer c.done()
	if l.opts.Observe == nil {
		err = l.allow(ctx, c, checks, &d)
		return d, err
	}
	start := time.Now()
	err = l.allow(ctx, c, checks, &d)
	// The copy lets callers keep their checks on the stack.
	event := Event{Checks: slices.Clone(checks), Decision: d, Cached: c.cached, Elapsed: time.Since(start), Err: err}
	if err == nil && c.outage != nil {
		event.Err = unavailable{c.outage}
	}
	l.opts.Observe(ctx, event)
	return d, err
}

func (l *Limiter) allow(ctx context.Context, c *call, checks []Check, d *Decision) (err error) {
	if err := l.prepare(c, checks); err != nil {
		return err
	}
	if err := c.afford(d); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case c.counted == 0:
	case l.denials != nil && c.counted.Where(c.items, bypassesDenyCache) == 0:
		err = l.askUnlessDenied(ctx, c, checks, d)
	default:
		err = l.ask(ctx, c, checks, d)
	}
	if err != nil {
		return err
	}
	if c.charged != 0 {
		if l.issueReceipt(c, checks, d); d.receipt.leases != 0 {
			l.renewals.start(ctx, d.receipt, c.items)
		}
	}
	c.report(d)
	return nil
}

func bypassesDenyCache(it *counter.Item) bool { return it.Kind.Leases || it.Restarts }

// askUnlessDenied is ask, behind the deny cache.
func (l *Limiter) askUnlessDenied(ctx context.Context, c *call, checks []Check, d *Decision) error {
	ticket, cached := l.denials.Get(c.items, c.counted)
	if c.cached = cached; cached {
		return nil
	}
	err := l.ask(ctx, c, checks, d)
	if err == nil && c.outage == nil && c.denied() {
		l.denials.Put(ticket, c.items, c.counted)
	}
	return err
}

// ask gets the call's outcomes from the stores, and notes what was charged.
func (l *Limiter) ask(ctx context.Context, c *call, checks []Check, d *Decision) (err error) {
	if l.redis == nil {
		c.local, c.charged = c.counted, l.memory.Allow(c.items, c.counted, true)
		return nil
	}
	report := l.redis.Do(ctx, counter.Allow, c.items, c.counted)
	for i := range (c.counted &^ report.Failed).All() {
		if l.policy(&checks[i]) == FailLocal {
			l.memory.Note(&c.items[i])
		}
	}
	if report.Err != nil {
		if err = interruption(ctx, report.Err); err == nil {
			c.outage = report.Err
			err = l.degrade(c, checks, report.Failed, d)
		}
	}
	if err == nil && !c.denied() {
		c.charged |= report.Charged
	} else if report.Charged != 0 {
		l.redis.GiveBack(ctx, c.items, report)
	}
	return err
}

// Peek reports whether Allow would pass, and what remains before its cost. It
// writes nothing. An outage is [ErrUnavailable].
func (l *Limiter) Peek(ctx context.Context, checks ...Check) (d Decision, err error) {
	c := newCall()
	defer c.done()
	if err := l.prepare(c, checks); err != nil {
		return d, err
	}
	if err := c.afford(&d); err != nil {
		return d, err
	}
	if err := l.run(ctx, counter.Peek, c); err != nil {
		return d, err
	}
	c.report(&d)
	return d, nil
}

// run does op in the limiter's own store, with no outage policy.
func (l *Limiter) run(ctx context.Context, op counter.Op, c *call) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case l.redis == nil:
		l.memory.Do(op, c.items, c.counted)
		return nil
	}
	return failure(ctx, l.redis.Do(ctx, op, c.items, c.counted).Err)
}
