package core

import (
	"context"
	"fmt"

	"github.com/weir/weir/core/internal/counter"
)

// Settle changes what d charged for the named check to total units, once the real cost
// is known. More is charged now, whatever remains. Less is given back as by Refund,
// newest first. The result's Allowed is false when the client is in debt, which tells a
// stream to stop.
//
// It may be repeated as a stream goes on, and the last total stands. It goes ahead even
// if ctx has ended. After Refund, for a denied call, and for a check that failed open or
// is [Unlimited], it does nothing and returns d's result.
//
// The check must be a [FixedWindow], [SlidingWindow], [TokenBucket] or [Quota], the only
// one of its name, and total from 0 to 10^12. Anything else is [ErrInvalid]. In an
// outage Settle follows the check's policy.
func (l *Limiter) Settle(ctx context.Context, d Decision, name string, total int64) (Result, error) {
	if total < 0 || total > maxCount {
		return Result{}, badField("total", "is %d, and must be from 0 to %d", total, int64(maxCount)).of(name)
	}
	r, err := l.receiptOf(&d)
	if r == nil {
		return Result{}, err
	}
	c, err := r.metered(name)
	if err != nil {
		return Result{}, err
	}
	ctx = context.WithoutCancel(ctx)
	items, outcomes := r.settle(ctx, c, total)
	if len(items) == 0 {
		result, _ := d.Get(name)
		return result, nil
	}
	l.reportUsage(ctx, items, outcomes)
	if err := firstFailure(ctx, outcomes); err != nil {
		return Result{}, err
	}
	last := len(items) - 1
	return resultOf(counter.Charge, &items[last], &outcomes[last]), nil
}

// Charge records units that are already spent. It never denies, and a cost may exceed
// the capacity, up to 10^12. A result's Allowed is false when the client is in debt.
//
// It takes the same limit types as Settle, goes ahead even if ctx has ended, and in an
// outage follows each check's policy.
func (l *Limiter) Charge(ctx context.Context, checks ...Check) (d Decision, err error) {
	items, err := l.items(nil, checks)
	if err != nil {
		return d, err
	}
	for i := range items {
		if err := checkMetered(items[i].Name, items[i].Shape); err != nil {
			return d, err
		}
		if cost := items[i].Cost; cost > maxCount {
			return d, checkCount("Cost", cost, maxCount).of(items[i].Name)
		}
	}
	ctx = context.WithoutCancel(ctx)
	outcomes := counter.Ask(ctx, l.store, counter.Charge, items)
	l.reportUsage(ctx, items, outcomes)
	if i := counter.FirstFailure(outcomes); i >= 0 {
		err = d.reportFailure(ctx, counter.Charge, &items[i], &outcomes[i])
		return d, err
	}
	l.conclude(ctx, counter.Charge, items, outcomes, &d)
	return d, nil
}

func checkMetered(name string, shape counter.Shape) error {
	if shape.Metered || shape.Storage == counter.NotStored {
		return nil
	}
	return fmt.Errorf("%w check %q: Settle and Charge take only a FixedWindow, SlidingWindow, TokenBucket or Quota", ErrInvalid, name)
}

// metered returns the charge that Settle is asked for.
func (r *receipt) metered(name string) (*charge, error) {
	var found *charge
	for i := range r.charges {
		if r.charges[i].name == name && found != nil {
			return nil, fmt.Errorf("%w settlement: the decision has several checks named %q; give each its own Name", ErrInvalid, name)
		} else if r.charges[i].name == name {
			found = &r.charges[i]
		}
	}
	if found == nil {
		return nil, fmt.Errorf("%w settlement: the decision has no check named %.70q", ErrInvalid, name)
	}
	return found, checkMetered(name, found.limit.Shape())
}

// settle brings a charge to a total. The last outcome is how its counter then stands.
func (r *receipt) settle(ctx context.Context, c *charge, total int64) ([]counter.Item, []counter.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !c.open {
		return nil, nil
	}
	more := total - c.total()
	if more < 0 {
		if items := c.shed(-more, r.limiter.backend.Now()); len(items) > 0 {
			return items, counter.Ask(ctx, r.limiter.store, counter.Refund, items)
		}
	}
	// A charge of nothing still finds out whether the client is in debt.
	items := []counter.Item{c.item(max(more, 0))}
	outcomes := counter.Ask(ctx, r.limiter.store, counter.Charge, items)
	o := &outcomes[0]
	c.add(partOf(o), o.At)
	// What nobody confirmed is part of the total too, so that it is never sent again.
	c.add(part{units: items[0].Cost - o.Units, lapses: c.newest.lapses}, o.At)
	return items, outcomes
}

func (c *charge) total() (units int64) {
	for p := &c.newest; p != nil; p = p.older {
		units += p.units
	}
	return units
}

// add makes a part the newest. A long stream needs only one part for each window that is open.
func (c *charge) add(p part, now int64) {
	last := c.newest
	switch {
	case p.units == 0:
		return
	case last.holder == p.holder && last.stamp == p.stamp && last.tab == p.tab:
		p.units, p.older = p.units+last.units, last.older
	case last.lapses <= now && last.units > 0:
		p.older = &part{units: c.total()}
	default:
		p.older = &last
	}
	c.newest = p
}

// shed takes units off the charge, newest first, and returns the refunds that this needs.
func (c *charge) shed(units, now int64) (refunds []counter.Item) {
	for p := &c.newest; units > 0; p = p.older {
		taken := min(units, p.units)
		if taken > 0 && p.holder != nobody {
			refund := c.refundOf(p, taken)
			refund.MustLand = true
			refunds = append(refunds, refund)
		}
		units, p.units = units-taken, p.units-taken
		if refiller, ok := c.limit.(counter.Refiller); ok {
			p.stamp = refiller.Sooner(p.stamp, taken, now)
		}
	}
	return refunds
}
