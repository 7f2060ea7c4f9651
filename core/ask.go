package core

import (
	"context"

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
	outcomes := make([]counter.Outcome, len(items))
	passUnlimited(items, outcomes)
	l.store.Do(ctx, op, items, outcomes)
	return outcomes
}

// judge runs an Allow or a Peek.
func (l *Limiter) judge(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	l.override(ctx, op, items)
	if !refuseUnasked(op, items, outcomes) {
		passUnlimited(items, outcomes)
		for i := range items {
			// A check that cannot pass is still read. A cost just above its capacity charges nothing.
			if it := &items[i]; it.Max > 0 && (it.DeniedFor > 0 || it.Cost > it.Max) {
				it.Cost = it.Max + 1
			}
		}
		l.store.Do(ctx, op, items, outcomes)
	}
	for i := range items {
		switch it, o := &items[i], &outcomes[i]; {
		case o.Source == counter.Nobody:
		case it.DeniedFor > 0:
			o.Source, o.Denied, o.Wait, o.Reset, o.Refill = counter.Operator, true, it.DeniedFor, it.DeniedFor, it.DeniedFor
		case it.Cost > it.Max:
			o.Denied, o.Wait = true, 0
		}
	}
	if l.live != nil && op == counter.OpAllow {
		l.live.NoteDenials(items, outcomes)
	}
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
func refuseUnasked(op counter.Op, items []counter.Item, outcomes []counter.Outcome) bool {
	blocked, tooCostly := false, false
	for i := range items {
		if it := &items[i]; !it.Shadow {
			blocked = blocked || it.DeniedFor > 0 && op == counter.OpAllow
			tooCostly = tooCostly || it.DeniedFor == 0 && it.Cost > it.Max
		}
	}
	if !blocked && !tooCostly {
		return false
	}
	for i := range items {
		it, o := &items[i], &outcomes[i]
		o.Source, o.Max = counter.Unchecked, it.Max
		if !blocked && !it.Shadow && it.DeniedFor == 0 && it.Cost > it.Max {
			o.Source, o.Err = counter.Nobody, ErrCostTooHigh
		}
	}
	return true
}
