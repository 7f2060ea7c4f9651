package core

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// Refund gives back what Allow charged for the named checks, or for all of them
// if none is named. Each is refunded at most once, and only into the window and
// the store that were charged. A decision that charged nothing is no error.
//
// A refund goes ahead even if ctx has ended, so it is safe to defer. An outage is
// [ErrUnavailable].
func (l *Limiter) Refund(ctx context.Context, d Decision, names ...string) error {
	if d.receipt != nil {
		for _, name := range names {
			if _, found := d.Get(name); !found {
				return fmt.Errorf("%w refund: the decision has no check named %.70q", ErrInvalid, name)
			}
		}
	}
	return l.refund(ctx, d.receipt, func(it *counter.Item) bool {
		return len(names) == 0 || slices.Contains(names, it.Name)
	})
}

// Release frees the decision's [InFlight] slots, if it holds any. Like Refund it
// acts at most once, even if ctx has ended. If it fails, the slots free
// themselves after their Lease.
func (l *Limiter) Release(ctx context.Context, d Decision) error {
	return l.refund(ctx, d.receipt, leases)
}

func leases(it *counter.Item) bool { return it.Kind.Leases }

func (l *Limiter) refund(ctx context.Context, r *receipt, wanted func(*counter.Item) bool) error {
	switch {
	case l.closed.Load():
		return ErrClosed
	case r == nil:
		return nil
	case r.limiter != l:
		return fmt.Errorf("%w decision: another limiter made it", ErrInvalid)
	}
	chosen := counter.Set(r.charged.Load()).Where(r.items, wanted)
	if chosen == 0 {
		return nil
	}
	chosen &= counter.Set(r.charged.And(^uint32(chosen)))
	if r.held() == 0 {
		l.renewals.stop(r.renewal)
	}
	items, unsent, err := l.settle(ctx, counter.Refund, r, chosen)
	l.forgetDenials(items, chosen)
	// What certainly did not reach Redis can be refunded later.
	r.charged.Or(uint32(unsent &^ unsent.Where(items, leases)))
	return err
}

// settle runs op on charges, each in the store that made it. The stores write
// to a copy of the items, since several goroutines may hold the receipt.
func (l *Limiter) settle(ctx context.Context, op counter.Op, r *receipt, chosen counter.Set) (items []counter.Item, unsent counter.Set, err error) {
	items = slices.Clone(r.items)
	l.memory.Do(op, items, chosen&r.local)
	if inRedis := chosen &^ r.local; inRedis != 0 {
		ctx = context.WithoutCancel(ctx)
		report := l.redis.Do(ctx, op, items, inRedis)
		unsent, err = report.Unsent, failure(ctx, report.Err)
	}
	return items, unsent, err
}

// forgetDenials drops what this process remembers of denials on the counters.
func (l *Limiter) forgetDenials(items []counter.Item, chosen counter.Set) {
	for i := range chosen.All() {
		if l.denials != nil {
			l.denials.Invalidate(&items[i])
		}
		if l.redis != nil {
			l.memory.Note(&counter.Item{ID: items[i].ID})
		}
	}
}
