package core

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/core/internal/counter"
)

// Settle changes what d was billed for the named check to total units, once the real cost
// is known. More is charged now, whatever remains. Less is given back as by Refund,
// newest first. The result's Allowed is false when the client is in debt, or has run
// past this process's share in an outage, which tells a stream to stop. A shadow never stops
// one, nor does a [FailOpen] check in an outage.
//
// It may be repeated as a stream goes on, and the last total stands. It goes ahead even
// if ctx has ended. It changes nothing after Refund, for a request that was exempt from the rule,
// and for a check that failed open or is [Unlimited]. For a denied call it only repeats the
// check's verdict, so that nothing is streamed unbilled.
//
// The check must be a [FixedWindow], [SlidingWindow], [TokenBucket] or [Quota], the only
// one of its name, and total from 0 to 10^12. Anything else is [ErrInvalid]. In an outage the
// total is billed and written back under every policy, and [FailClosed] also returns [ErrUnavailable]
// if Redis had to be asked.
func (l *Limiter) Settle(ctx context.Context, d Decision, name string, total int64) (Result, error) {
	nothingToDo := Result{Name: name, Allowed: true}
	if total < 0 || total > maxCount {
		return nothingToDo, badField("total", "is %d, and must be from 0 to %d", total, int64(maxCount)).of(name)
	}
	r, err := l.receiptOf(&d)
	if r == nil {
		return nothingToDo, err
	}
	lines, err := r.named(name)
	if len(lines) == 0 {
		return nothingToDo, err
	}
	if len(lines) > 1 {
		return nothingToDo, fmt.Errorf("%w settlement: the decision has several checks named %q; give each its own Name", ErrInvalid, name)
	}
	if err := checkMetered(new(lines[0].item())); err != nil {
		return nothingToDo, err
	}
	ctx = context.WithoutCancel(ctx)
	c, settled := r.settle(ctx, lines[0], total)
	if !settled {
		result, _ := d.Get(name)
		result.Allowed = result.Allowed || result.Shadow
		return result, nil
	}
	l.bill(ctx, &c.item, &c.outcome, c.units)
	return resultOf(counter.OpCharge, &c.item, &c.outcome, c.total), closedFailure(ctx, &c.item, &c.outcome)
}

// settle brings a line's bill and its counter to a total, if the line was billed. A refunded one stays at 0.
func (r *receipt) settle(ctx context.Context, ln *line, total int64) (c correction, settled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ln.refunded {
		total = 0
	} else if !ln.open {
		return c, false
	}
	corrections := []correction{ln.billAt(total)}
	if total <= ln.counted {
		_ = r.limiter.giveBack(ctx, corrections) // The outcome has the cause too.
		return corrections[0], true
	}
	c = corrections[0]
	items := []counter.Item{c.item}
	// The call was admitted and its units are spent, so they are counted even under FailOpen.
	items[0].Cost, items[0].OnOutage = total-ln.counted, counter.FailLocal
	c.outcome = r.limiter.ask(ctx, counter.OpCharge, items)[0]
	c.item, c.item.OnOutage = items[0], ln.policy
	ln.add(&c.item, &c.outcome)
	return c, true
}

// Charge bills units that are already spent. It never denies, and a cost may exceed the
// capacity, up to 10^12. A Cost of 0 records nothing. A result's Allowed is as from Settle.
//
// It takes the same limit types as Settle, and goes ahead even if ctx has ended. In an outage
// a [FailOpen] check is billed nothing. Any other is billed and written back, so do not
// repeat a Charge for which [FailClosed] has returned [ErrUnavailable].
func (l *Limiter) Charge(ctx context.Context, checks ...Check) (d Decision, err error) {
	items, err := l.items(nil, checks)
	if err != nil {
		return d, err
	}
	for i := range items {
		it := &items[i]
		it.Cost = checks[i].Cost
		if err := checkMetered(it); err != nil {
			return d, err
		}
		if it.Cost > maxCount && it.Metered {
			return d, checkCount("Cost", it.Cost, maxCount).of(it.Name)
		}
	}
	ctx = context.WithoutCancel(ctx)
	outcomes := l.ask(ctx, counter.OpCharge, items)
	l.conclude(ctx, counter.OpCharge, checks, items, outcomes, &d)
	for i := range items {
		err = cmp.Or(err, closedFailure(ctx, &items[i], &outcomes[i]))
	}
	return d, err
}

func checkMetered(it *counter.Item) error {
	if it.Metered || it.Storage == counter.NotStored {
		return nil
	}
	return fmt.Errorf("%w check %q: Settle and Charge take only a FixedWindow, SlidingWindow, TokenBucket or Quota", ErrInvalid, it.Name)
}

// closedFailure returns the outage that a check is to report, if it is enforced and FailClosed.
func closedFailure(ctx context.Context, it *counter.Item, o *counter.Outcome) error {
	if it.OnOutage != counter.FailClosed || it.Shadow {
		return nil
	}
	return failure(ctx, o.Err)
}
