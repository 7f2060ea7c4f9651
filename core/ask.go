package core

import (
	"context"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// override changes the items as an operator has asked.
func (l *Limiter) override(ctx context.Context, op counter.Op, items []counter.Item) {
	if l.live != nil {
		l.live.Apply(ctx, op, items)
	}
}

// ask runs an op that no override can refuse.
func (l *Limiter) ask(ctx context.Context, op counter.Op, items []counter.Item) []counter.Outcome {
	l.override(ctx, op, items)
	return l.run(ctx, op, items)
}

// run is ask for items that already have their overrides.
func (l *Limiter) run(ctx context.Context, op counter.Op, items []counter.Item) []counter.Outcome {
	outcomes := make([]counter.Outcome, len(items))
	passUnlimited(items, outcomes)
	l.store.Do(ctx, op, items, outcomes)
	return outcomes
}

// judge runs an Allow or a Peek. w is nil unless the call may wait.
func (l *Limiter) judge(ctx context.Context, op counter.Op, c *call, w *waiting) {
	items, outcomes := c.items, c.outcomes
	l.override(ctx, op, items)
	if !refuseUnasked(op, c) {
		for i := range items {
			// A check that cannot pass is still read. A cost just above its capacity charges nothing.
			if it := &items[i]; it.Counts() && (it.DeniedFor > 0 || it.TooCostly()) {
				it.Cost = it.Max + 1
				if !it.Shadow && firstWithCapacity(counter.ChainOf(c.chains, i), items) < 0 {
					it.OnOutage = counter.FailLocal // The store must deny it in an outage too, or it would charge the others.
				}
			}
		}
		if w == nil || !l.standBehind(ctx, c, w) {
			l.askAbout(ctx, op, items, outcomes, c.chains)
		}
	}
	for i := range items {
		switch it, o := &items[i], &outcomes[i]; {
		case o.Source == counter.Nobody:
		case it.DeniedFor > 0:
			o.Source, o.Denied, o.Wait, o.Reset, o.Refill = counter.Operator, true, it.DeniedFor, it.DeniedFor, it.DeniedFor
		case it.TooCostly():
			o.Denied, o.Wait = true, 0
		}
	}
	for _, chain := range c.chains {
		chooseLink(chain, outcomes)
	}
	if op == counter.OpAllow && (w == nil || !w.lined) {
		l.endHandOver(ctx, c)
	}
}

func (l *Limiter) askAbout(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome, chains []counter.Chain) {
	if op == counter.OpAllow && chains != nil {
		l.allowChains(ctx, items, outcomes, chains)
		return
	}
	passUnlimited(items, outcomes)
	l.store.Do(ctx, op, items, outcomes)
}

// passUnlimited answers the items that have no counter.
func passUnlimited(items []counter.Item, outcomes []counter.Outcome) {
	for i := range items {
		if items[i].Storage == counter.NotStored {
			outcomes[i].Source = counter.Unchecked
		}
	}
}

// refuseUnasked answers a call that no counter could let pass, and reports whether it did.
// That keeps a blocked client's flood from Redis.
func refuseUnasked(op counter.Op, c *call) bool {
	blocked, tooCostly := false, false
	for i := range c.items {
		if it := &c.items[i]; !it.Shadow {
			blocked = blocked || it.DeniedFor > 0 && op == counter.OpAllow
			tooCostly = tooCostly || it.TooCostly() && c.neverFits(i)
		}
	}
	if !blocked && !tooCostly {
		return false
	}
	for i := range c.items {
		it, o := &c.items[i], &c.outcomes[i]
		o.Source, o.Max = counter.Unchecked, it.Max
		if !blocked && !it.Shadow && c.neverFits(i) {
			o.Source, o.Err = counter.Nobody, ErrCostTooHigh
		}
	}
	return true
}

// neverFits reports whether an item's cost is an error, and so is that of every link of its chain.
// One above a quota for life is only denied, since the client can buy more.
func (c *call) neverFits(i int) bool {
	mayFit := func(i int) bool {
		it := &c.items[i]
		return !it.TooCostly() || it.Endless || it.DeniedFor > 0
	}
	return !mayFit(i) && !slices.ContainsFunc(counter.ChainOf(c.chains, i), mayFit)
}
