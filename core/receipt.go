package core

import (
	"cmp"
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

// conclude fills in the decision on a call whose items have all been answered, and bills it.
func (l *Limiter) conclude(ctx context.Context, op counter.Op, checks []Check, c *call, d *Decision) {
	items, outcomes, r := c.items, c.outcomes, &receipt{limiter: l}
	d.receipt, r.lines, d.Results = r, r.oneLine[:], r.oneResult[:]
	if len(items) != 1 {
		r.lines, d.Results = make([]line, len(items)), make([]Result, len(items))
	}
	admitted, holdsSlots := op != counter.OpPeek && !counter.Denied(items, outcomes), false
	for i := range items {
		check, it, o, ln := &checks[i], &items[i], &outcomes[i], &r.lines[i]
		ln.name, ln.key, ln.limit, ln.policy, ln.shadow = check.Name, check.Key, check.Limit, it.OnOutage, check.Shadow
		ln.deferred = check.Deferred
		if admitted && it.History != nil {
			ln.history = &recording{item: it.HistoryItem()}
			ln.history.item.Cost, ln.history.item.Stamp = 0, l.timeOf(o, outcomes)
		}
		ln.open = admitted && (it.Counts() || it.History != nil || it.Link) && !o.Bypassed && !o.FailedOpen()
		if ln.open {
			if it.Link {
				check = &checks[counter.ChainOf(c.chains, i)[0]]
			}
			ln.billed, ln.slot, ln.charges = check.units(op), it.Storage == counter.InSlots, ln.oneCharge[:0]
			ln.add(it, o)
		}
		d.Results[i], d.Degraded = resultOf(op, it, o, ln.billed), d.Degraded || o.Err != nil
		holdsSlots = holdsSlots || ln.slot
	}
	r.openChains(c.chains)
	d.pickStrictest(op, items, outcomes)
	if holdsSlots {
		r.startRenewal(items)
	}
	for i := range items {
		l.bill(ctx, &items[i], &outcomes[i], d.Results[i].Spent)
	}
}

// timeOf returns a time in the day to which a check's history gives its request.
func (l *Limiter) timeOf(o *counter.Outcome, all []counter.Outcome) (at int64) {
	if o.Recorded != nil {
		return o.Recorded.Stamp
	}
	for i := range all {
		at = max(at, all[i].At)
	}
	return cmp.Or(at, l.store.Clock())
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
