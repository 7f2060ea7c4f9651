// Package screen is the layer that answers the items which need no counter.
package screen

import (
	"context"

	"github.com/weir/weir/core/internal/counter"
)

// Store passes an Unlimited item, and refuses a cost that no wait would make fit.
type Store struct{ Next counter.Store }

// Do implements [counter.Store].
func (s *Store) Do(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	for i := range items {
		if it := &items[i]; it.Storage == counter.NotStored || unaffordable(op, it) {
			s.screen(ctx, op, items, outcomes)
			return
		}
	}
	if len(items) > 0 {
		s.Next.Do(ctx, op, items, outcomes)
	}
}

func unaffordable(op counter.Op, it *counter.Item) bool {
	return it.Cost > it.Max && (op == counter.Allow || op == counter.Peek)
}

func (s *Store) screen(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	var counted []int
	refused := false
	for i := range items {
		it, o := &items[i], &outcomes[i]
		*o = counter.Outcome{Max: it.Max, Window: it.Window, Source: counter.Unchecked, Shadow: it.Shadow}
		switch {
		case unaffordable(op, it) && it.Shadow:
			o.Denied, o.Used = true, it.Max
		case unaffordable(op, it):
			o.Source, o.Err, refused = counter.Nobody, counter.ErrCostTooHigh, true
		case it.Storage != counter.NotStored:
			counted = append(counted, i)
		}
	}
	if !refused {
		counter.DoSome(ctx, s.Next, op, items, outcomes, counted)
	}
}
