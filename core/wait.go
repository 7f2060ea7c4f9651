package core

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// slotPoll is how often Wait asks for an InFlight slot, whose RetryAfter is a guess.
	slotPoll = 50 * time.Millisecond
	// outagePoll is how often it asks in an outage, since Redis may have room when it is back.
	outagePoll = 500 * time.Millisecond
)

// Wait blocks until Allow passes the checks. Waiters pass in no set order.
//
// If ctx would end before the checks can pass, Wait returns at once with the
// denial and an error that matches [context.DeadlineExceeded]. A [Lockout] with
// Extend is [ErrInvalid], because each try would restart its lock. A denial that no wait
// would end, as by a [Lifetime] quota, comes at once with [ErrCostTooHigh].
func (l *Limiter) Wait(ctx context.Context, checks ...Check) (Decision, error) {
	items, err := l.items(nil, checks)
	if err != nil {
		return Decision{}, err
	}
	for i := range items {
		if items[i].Restarts {
			return Decision{}, badField("Lockout.Extend", "cannot be waited for").of(items[i].Name)
		}
	}
	for {
		d, err := l.Allow(ctx, checks...)
		if err != nil || d.Allowed {
			return d, err
		}
		if d.RetryAfter == 0 {
			return d, fmt.Errorf("%w: check %q has too little left, and no wait brings more", ErrCostTooHigh, d.Name)
		}
		var certain time.Duration
		for i, result := range d.Results {
			if !result.Shadow && !result.Bypassed && items[i].Storage != counter.InSlots {
				certain = max(certain, result.RetryAfter)
			}
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < certain {
			return d, fmt.Errorf("weir: check %q needs a wait of %v: %w", d.Name, certain, context.DeadlineExceeded)
		}
		pause := max(certain, min(d.RetryAfter, slotPoll))
		if d.Degraded {
			pause = min(pause, outagePoll)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return d, ctx.Err()
		case <-l.closing:
			return d, ErrClosed
		}
	}
}
