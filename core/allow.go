package core

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/denycache"
)

// Allow decides the checks in one round trip. Either all pass and all are
// charged, or none is charged.
//
// A denial is not an error. Nor is an outage, unless a check that is not a shadow
// is [FailClosed]. A caller that cancels gets its context's error. A call is
// charged in Redis at most once; one that timed out may have been charged.
func (l *Limiter) Allow(ctx context.Context, checks ...Check) (Decision, error) {
	if l.opts.Observe == nil {
		return l.allow(ctx, checks)
	}
	start := time.Now()
	d, err := l.allow(ctx, checks)
	// The copy lets callers keep their checks on the stack.
	event := Event{Checks: slices.Clone(checks), Decision: d, Elapsed: time.Since(start), Err: err}
	if r := d.receipt; r != nil {
		event.Cached, event.Err = r.cached, failure(context.Background(), r.outage)
	}
	l.opts.Observe(ctx, event)
	return d, err
}

func (l *Limiter) allow(ctx context.Context, checks []Check) (Decision, error) {
	r, err := l.prepare(checks)
	if err != nil {
		return Decision{}, err
	}
	if d, err := r.afford(); err != nil {
		return d, err
	}
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	if r.counted == 0 {
		return r.decision(), nil
	}

	var ticket denycache.Ticket
	cacheable := l.denials != nil && r.counted.Where(r.items, bypassesDenyCache) == 0
	if cacheable {
		if ticket, r.cached = l.denials.Get(r.items, r.counted); r.cached {
			return r.decision(), nil
		}
	}
	if l.redis == nil {
		l.memory.Do(counter.Allow, r.items, r.counted)
		r.local = r.counted
		r.charged.Store(uint32(r.counted.Charged(r.items)))
	} else if d, err := l.allowInRedis(ctx, r, checks); err != nil {
		return d, err
	}
	d := r.decision()
	if d.Allowed {
		l.renewals.start(ctx, r)
	} else if cacheable && !d.Degraded {
		l.denials.Put(ticket, r.items, r.counted)
	}
	return d, nil
}

func bypassesDenyCache(it *counter.Item) bool { return it.Kind.Leases || it.Restarts }

func (l *Limiter) allowInRedis(ctx context.Context, r *receipt, checks []Check) (d Decision, err error) {
	report := l.redis.Do(ctx, counter.Allow, r.items, r.counted)
	for i := range (r.counted &^ report.Failed).All() {
		if l.policy(&checks[i]) == FailLocal {
			l.memory.Note(&r.items[i])
		}
	}
	var chargedHere counter.Set
	if report.Err != nil {
		if err = interruption(ctx, report.Err); err == nil {
			r.outage = report.Err
			chargedHere, d, err = l.degrade(r, checks, report.Failed)
		}
	}
	if err == nil && !r.denied() {
		r.charged.Store(uint32(report.Charged | chargedHere))
	} else if report.Charged != 0 {
		l.redis.GiveBack(ctx, r.items, report)
	}
	return d, err
}

// Peek reports whether Allow would pass, and what remains before its cost. It
// writes nothing. An outage is [ErrUnavailable].
func (l *Limiter) Peek(ctx context.Context, checks ...Check) (Decision, error) {
	r, err := l.prepare(checks)
	if err != nil {
		return Decision{}, err
	}
	if d, err := r.afford(); err != nil {
		return d, err
	}
	if err := l.run(ctx, counter.Peek, r); err != nil {
		return Decision{}, err
	}
	return r.decision(), nil
}

// run does op in the limiter's own store, with no outage policy.
func (l *Limiter) run(ctx context.Context, op counter.Op, r *receipt) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case l.redis == nil:
		l.memory.Do(op, r.items, r.counted)
		return nil
	}
	return failure(ctx, l.redis.Do(ctx, op, r.items, r.counted).Err)
}
