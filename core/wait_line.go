package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/queue"
)

// Each turn takes a round trip, so a line runs a little late. A call that was let into one may
// wait one part in lateness longer, rather than be refused at the last moment.
const lateness = 20

// standBehind answers a call that must not pass those that wait for one of its counters, and reports
// whether it did. On arrival its other checks are judged too, so that it takes no place if they refuse it.
func (l *Limiter) standBehind(ctx context.Context, c *call, w *waiting) bool {
	denials := map[int]counter.Outcome{}
	var lined []int
	for i := range c.items {
		it, links := &c.items[i], c.linksOf(i)
		if !w.queuesAt(i) || it.Shadow || links[0] != i {
			continue
		}
		if o, link, behind := w.Behind(it); behind && (w.lined || !queue.IsHandedOver(ctx, it.Name)) {
			denials[links[min(link, len(links)-1)]], lined = o, append(lined, links...)
		}
	}
	if lined == nil {
		return false
	}
	others := slices.Clone(c.items)
	for i := range others {
		it := &others[i]
		it.Deferred, it.Prefetch, it.History = true, 0, nil
		if w.lined || it.Shadow || slices.Contains(lined, i) {
			it.Cost = 0
			it.SetLimit(unlimited{})
		}
	}
	l.askAbout(ctx, counter.OpAllow, others, c.outcomes, c.chains)
	for i := range others {
		if denial, denied := denials[i]; denied {
			c.outcomes[i] = denial
		} else if others[i].Storage == counter.NotStored {
			c.outcomes[i].Max, c.outcomes[i].Bypassed = c.items[i].Max, c.outcomes[i].Bypassed || slices.Contains(lined, i)
		}
	}
	return true
}

// linksOf returns an item's chain, or else the item alone. Waiters line up at the first link, since
// a later one can be a pool, whose line must not hold up a tenant that has room of its own.
func (c *call) linksOf(i int) counter.Chain {
	if chain := counter.ChainOf(c.chains, i); chain != nil {
		return chain
	}
	return counter.Chain{i}
}

// lineUp joins the line of the item with the longest wait. It returns that item, and until when the call
// waits, which is zero for Wait. If the call is to be refused it returns -1, and for Wait an error.
func (w *waiting) lineUp(ctx context.Context, c *call) (denier int, deadline time.Time, err error) {
	deniers, patience, err := w.deniersOf(c)
	if deniers == nil {
		return -1, deadline, err
	}
	denier = slices.MaxFunc(deniers, func(a, b int) int { return cmp.Compare(c.certainWait(a), c.certainWait(b)) })
	grace := time.Duration(0)
	if c.certainWait(denier) > 0 {
		grace = patience / lateness
	}
	if patience > 0 {
		deadline = w.began.Add(patience + grace)
	}
	if w.lined {
		grace = 0
	}
	tooLong := func() bool {
		ends, limited := ctx.Deadline()
		wait := c.certainWait(denier)
		return limited && time.Until(ends) < wait || patience > 0 && time.Until(deadline)-grace < wait
	}
	inTime := !tooLong()
	if inTime && !w.lined {
		queue.RunBeforeWait(ctx)
	}
	// Joining adds those ahead to the wait.
	if !inTime || !w.Join(c.items, c.outcomes, c.linksOf(denier), denier) || tooLong() {
		if w.patience == nil {
			err = fmt.Errorf("weir: check %q needs a wait of %v: %w", c.items[denier].Name, c.certainWait(denier), context.DeadlineExceeded)
		}
		return -1, deadline, err
	}
	w.lined = true
	return denier, deadline, nil
}

// deniersOf returns the items that deny a call, and the shortest of their Queues. It returns none
// if one of them cannot be waited for.
func (w *waiting) deniersOf(c *call) (deniers []int, patience time.Duration, err error) {
	for i := range c.items {
		switch o := &c.outcomes[i]; {
		case !o.Denied || o.Bypassed || c.items[i].Shadow:
			continue
		case counter.Finite(o.Wait) == 0 && w.patience == nil:
			return nil, 0, fmt.Errorf("%w: check %q has too little left, and no wait brings more", ErrCostTooHigh, c.items[i].Name)
		case counter.Finite(o.Wait) == 0 || !w.queuesAt(i):
			return nil, 0, nil
		case w.patience != nil:
			patience = min(cmp.Or(patience, w.patience[i]), w.patience[i])
		}
		deniers = append(deniers, i)
	}
	return deniers, patience, nil
}

// certainWait is a denied item's wait, but zero for a slot, which can be freed at any moment.
func (c *call) certainWait(i int) time.Duration {
	if o := &c.outcomes[i]; c.items[i].Storage != counter.InSlots || o.Source == counter.Operator {
		return duration(o.Wait)
	}
	return 0
}

// wakeWaiters tells the lines of a counter that a correction has freed units.
func (l *Limiter) wakeWaiters(ctx context.Context, c *correction) {
	first := c.line
	if first.chain != nil {
		first = first.chain.links[0]
	}
	if l.lines.InUse() && !queue.IsHandedOver(ctx, first.name) {
		l.lines.Freed(c.item.ID)
	}
}

// endHandOver wakes the waiters for the units that a call gave back to take them again, if it has not taken them.
func (l *Limiter) endHandOver(ctx context.Context, c *call) {
	if !l.lines.InUse() || !counter.Denied(c.items, c.outcomes) && counter.FirstUnanswered(c.outcomes) < 0 {
		return
	}
	for i := range c.items {
		if queue.IsHandedOver(ctx, c.items[c.linksOf(i)[0]].Name) {
			l.lines.Freed(c.items[i].ID)
		}
	}
}
