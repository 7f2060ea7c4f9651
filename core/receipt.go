package core

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// receipt is the record of what a call was billed and charged. Copies of a Decision share
// it, so that a refund happens once. Every request makes one, so it is small.
type receipt struct {
	limiter *Limiter
	exempt  []string
	// renewal is nil unless the call took slots.
	renewal *time.Timer

	// mu is held through a whole refund or settlement, which makes each one step.
	mu    sync.Mutex
	lines []line
	// Most calls have one check. These give its line and its Result a place without an allocation each.
	oneLine   [1]line
	oneResult [1]Result
}

// line is the part of a receipt for one check.
type line struct {
	name, key string
	limit     Limit
	// billed is the sum of the check's Usage events. It follows the caller alone.
	billed int64
	// counted is what the counter was asked to take. It is less only for a shadow that did not fit.
	counted int64
	// charges says where those units are, oldest first, apart from any whose window has ended.
	charges   []counter.Charge
	oneCharge [1]counter.Charge

	policy       counter.Policy
	shadow, slot bool
	// open says that Settle and Refund apply: the check was billed, and has not been refunded.
	// refunded tells a line that was from one that was never billed.
	open, refunded bool
}

// conclude fills in the decision on a call whose items have all been answered, and bills it.
func (l *Limiter) conclude(ctx context.Context, op counter.Op, checks []Check, items []counter.Item, outcomes []counter.Outcome, d *Decision) {
	r := &receipt{limiter: l}
	d.receipt, r.lines, d.Results = r, r.oneLine[:], r.oneResult[:]
	if len(items) != 1 {
		r.lines, d.Results = make([]line, len(items)), make([]Result, len(items))
	}
	admitted, holdsSlots := op != counter.OpPeek && !counter.Denied(items, outcomes), false
	for i := range items {
		c, it, o, ln := &checks[i], &items[i], &outcomes[i], &r.lines[i]
		ln.name, ln.key, ln.limit, ln.policy, ln.shadow = c.Name, c.Key, c.Limit, it.OnOutage, c.Shadow
		ln.open = admitted && it.Max > 0 && o.Source != counter.Unchecked
		if ln.open {
			ln.billed, ln.slot, ln.charges = c.Cost, it.Storage == counter.InSlots, ln.oneCharge[:0]
			if op == counter.OpAllow {
				ln.billed = max(c.Cost, 1)
			}
			if !o.Denied {
				ln.add(it, o)
			}
		}
		d.Results[i], d.Degraded = resultOf(op, it, o, ln.billed), d.Degraded || o.Err != nil
		holdsSlots = holdsSlots || ln.slot
	}
	d.pickStrictest(op, items, outcomes)
	if holdsSlots {
		r.startRenewal(items)
	}
	for i := range items {
		l.bill(ctx, &items[i], &outcomes[i], d.Results[i].Spent)
	}
}

// receiptOf returns nil, and no error, for the empty decision of a call that failed or was never made.
func (l *Limiter) receiptOf(d *Decision) (*receipt, error) {
	switch r := d.receipt; {
	case l.closed.Load():
		return nil, ErrClosed
	case r == nil && len(d.Results) > 0:
		return nil, fmt.Errorf("%w decision: it has lost its receipt, as by a trip through JSON; pass the value that Allow returned", ErrInvalid)
	case r != nil && r.limiter != l:
		return nil, fmt.Errorf("%w decision: another limiter made it", ErrInvalid)
	default:
		return r, nil
	}
}

// named returns the lines of a name, which are none if it is exempt.
func (r *receipt) named(name string) (lines []*line, err error) {
	for i := range r.lines {
		if r.lines[i].name == name {
			lines = append(lines, &r.lines[i])
		}
	}
	if lines == nil && !slices.Contains(r.exempt, name) {
		return nil, fmt.Errorf("%w decision: it has no check named %.70q", ErrInvalid, name)
	}
	return lines, nil
}

// item returns the line's check, before any override and at no cost.
func (ln *line) item() counter.Item {
	limit, _ := ln.limit.arithmetic() // The call has validated it.
	it := counter.Item{Name: ln.name, Key: ln.key, Shadow: ln.shadow, OnOutage: ln.policy}
	it.SetLimit(limit)
	identify(&it)
	return it
}

// add records that the item's cost was charged. A long stream needs only one charge for each window that is open.
func (ln *line) add(it *counter.Item, o *counter.Outcome) {
	ln.counted += it.Cost
	c := o.Charge()
	if last := len(ln.charges) - 1; last >= 0 && ln.charges[last].Joins(&c) {
		c.Units, ln.charges = c.Units+ln.charges[last].Units, ln.charges[:last]
	}
	if len(ln.charges) > 0 && c.Stamp != 0 { // A bucket's units have no stamp, and can always go back.
		ln.charges = slices.DeleteFunc(ln.charges, func(old counter.Charge) bool { return old.Lapses <= o.At })
	}
	if c.Units > 0 {
		ln.charges = append(ln.charges, c)
	}
}

// lowerTo takes the units above a total off the line, newest first, and returns them.
func (ln *line) lowerTo(total int64) (refunds []counter.Charge) {
	for ln.counted > total && len(ln.charges) > 0 {
		newest := &ln.charges[len(ln.charges)-1]
		refund := *newest
		refund.Units = min(newest.Units, ln.counted-total)
		refunds, ln.counted, newest.Units = append(refunds, refund), ln.counted-refund.Units, newest.Units-refund.Units
		if newest.Units == 0 {
			ln.charges = ln.charges[:len(ln.charges)-1]
		}
	}
	ln.counted = min(ln.counted, total)
	return refunds
}
