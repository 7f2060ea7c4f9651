package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// endlessWait is the RetryAfter of a Deny that has no end.
const endlessWait = 3600 * counter.Second

// Store is the layer that applies overrides, and notes rules and denials for the operator.
type Store struct {
	Next counter.Store
	*Service
}

func unixNow() int64 { return time.Now().UnixMicro() }

// spareItems holds the copies that overrides are applied to, since garbage is the largest cost of a decision.
var spareItems = sync.Pool{New: func() any { return new([]counter.Item) }}

// Do implements [counter.Store].
func (s *Store) Do(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	judges := op == counter.Allow || op == counter.Peek
	if judges {
		s.awaitFirstLoad(ctx)
	}
	changed := items
	var spare *[]counter.Item
	var denied []int
	for i := range items {
		if op == counter.Allow || op == counter.Charge {
			s.catalog.note(&items[i])
		}
		effect := s.mirror.EffectOn(&items[i], unixNow)
		if effect == (Effect{}) {
			continue
		}
		if spare == nil {
			spare = spareItems.Get().(*[]counter.Item)
			*spare = append((*spare)[:0], items...)
			changed = *spare
		}
		if changed[i] = effect.Apply(items[i]); effect.Deny != nil && judges {
			outcomes[i], denied = Denial(&changed[i], effect.Deny), append(denied, i)
		}
	}
	if len(denied) == 0 {
		s.Next.Do(ctx, op, changed, outcomes)
	} else {
		s.doOthers(ctx, op, changed, outcomes, denied)
	}
	if spare != nil {
		clear(changed)
		spareItems.Put(spare)
	}
	for i := range outcomes {
		if o := &outcomes[i]; op == counter.Allow && (o.Denied || o.Err == counter.ErrCostTooHigh) { //nolint:errorlint // It is never wrapped here.
			s.top.note(&items[i], o.Shadow, slices.Contains(s.ShowKeys, items[i].Name))
		}
	}
}

// Denial returns the outcome of an item under a Deny.
func Denial(it *counter.Item, deny *Entry) counter.Outcome {
	wait := int64(endlessWait)
	if deny.Until != 0 {
		wait = max(deny.Until-unixNow(), 1)
	}
	return counter.Outcome{
		Reading: counter.Reading{Used: it.Max, Reset: wait}, Max: it.Max, Window: it.Window, Refill: wait, Wait: wait,
		Source: counter.Operator, Denied: true, Shadow: it.Shadow,
	}
}

// doOthers answers the rest of a call in which some items are under a Deny. Unless those
// are all shadows the call is over, and a blocked client's flood never reaches Redis.
func (s *Store) doOthers(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome, denied []int) {
	var others []int
	for i := range items {
		if !slices.Contains(denied, i) {
			others, outcomes[i] = append(others, i), counter.Outcome{Max: items[i].Max, Window: items[i].Window, Source: counter.Unchecked, Shadow: items[i].Shadow}
		}
	}
	if !counter.Stopped(outcomes) {
		counter.DoSome(ctx, s.Next, op, items, outcomes, others)
	}
}
