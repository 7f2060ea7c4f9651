package core

import (
	"cmp"
	"context"
	"errors"

	"github.com/weir/weir/core/internal/counter"
)

// Outage is a policy for answering while Redis is unavailable.
type Outage int

const (
	// FailLocal keeps limiting in this process. A client last seen denied stays
	// denied until its RetryAfter. Others start with a full local share: see
	// [Options.Instances].
	FailLocal Outage = iota + 1
	// FailOpen lets every request pass, uncounted.
	FailOpen
	// FailClosed makes Allow return [ErrUnavailable].
	FailClosed
)

func (o Outage) valid() bool { return o >= 0 && o <= FailClosed }

func (l *Limiter) policy(c *Check) Outage { return cmp.Or(c.OnOutage, l.opts.OnOutage) }

// interruption returns the error of a call that failed for a reason other than Redis.
func interruption(ctx context.Context, cause error) error {
	if errors.Is(cause, ErrClosed) {
		return ErrClosed
	}
	return ctx.Err()
}

// failure turns the Redis store's error, if any, into the caller's.
func failure(ctx context.Context, cause error) error {
	if cause == nil {
		return nil
	}
	if err := interruption(ctx, cause); err != nil {
		return err
	}
	return unavailable{cause}
}

// unavailable is ErrUnavailable with its cause. It is made for every call of an
// outage, so its text waits until someone asks.
type unavailable struct{ cause error }

func (u unavailable) Error() string   { return ErrUnavailable.Error() + ": " + u.cause.Error() }
func (u unavailable) Unwrap() []error { return []error{ErrUnavailable, u.cause} }

// degrade answers the checks that Redis did not.
func (l *Limiter) degrade(c *call, checks []Check, failed counter.Set, d *Decision) error {
	for i := range failed.All() {
		it := &c.items[i]
		switch policy := l.policy(&checks[i]); {
		case policy == FailClosed && !it.Shadow:
			d.Name, d.Degraded = it.Name, true
			return unavailable{c.outage}
		case policy != FailLocal:
			it.Remaining = it.Max
			c.unchecked |= 1 << i
		case !l.memory.Recall(it):
			l.share(it)
			c.local |= 1 << i
		}
	}
	c.charged = l.memory.Allow(c.items, c.local, !c.denied())
	return nil
}

// share cuts an item's limit to this process's part, leaving room for one request.
func (l *Limiter) share(it *counter.Item) {
	n := int64(l.opts.Instances)
	if n == 1 || it.Max == 0 {
		return
	}
	it.Max = max(ceilDiv(it.Max, n), it.Cost)
	if it.Kind.Share != nil {
		it.Kind.Share(&it.Spec, n)
	}
}
