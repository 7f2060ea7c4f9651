package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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
	return fmt.Errorf("%w: %w", ErrUnavailable, cause)
}

// degrade answers the checks that Redis did not, and returns those that it charged.
func (l *Limiter) degrade(r *receipt, checks []Check, failed counter.Set) (counter.Set, Decision, error) {
	for i := range failed.All() {
		it := &r.items[i]
		switch policy := l.policy(&checks[i]); {
		case policy == FailClosed && !it.Shadow:
			return 0, Decision{Result: Result{Name: it.Name}, Degraded: true}, failure(context.Background(), r.outage)
		case policy != FailLocal:
			it.Remaining = it.Max
			r.unchecked |= 1 << i
		case !l.memory.Recall(it):
			l.share(it)
			r.local |= 1 << i
		}
	}
	if r.denied() {
		l.memory.Try(r.items, r.local)
		return 0, Decision{}, nil
	}
	l.memory.Do(counter.Allow, r.items, r.local)
	return r.local.Charged(r.items), Decision{}, nil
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
