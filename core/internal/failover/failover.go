// Package failover is the layer that applies the outage policies, when the next
// store does not answer.
package failover

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/owed"
)

// Store answers from Next when it can, and otherwise as each item's policy says.
type Store struct {
	Next   counter.Store
	Share  *Share
	Ledger *owed.Ledger
}

// Do implements [counter.Store].
func (s *Store) Do(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	switch op {
	case counter.Refund, counter.Renew:
		s.whereCharged(ctx, op, items, outcomes)
		return
	case counter.Reset:
		s.Share.Do(ctx, op, items, outcomes)
		for i := range items {
			s.Ledger.Forget(ctx, items[i].ID)
		}
		s.Next.Do(ctx, op, items, outcomes)
		return
	}
	s.askRedis(ctx, op, items, outcomes)
	if counter.FirstFailure(outcomes) < 0 {
		return
	}
	switch op {
	case counter.Allow:
		s.degrade(ctx, items, outcomes)
	case counter.Charge:
		for i := range items {
			s.spendLocally(ctx, op, items[i], &outcomes[i])
		}
	}
}

// askRedis first writes back what is owed on the items' counters. If that fails they are
// not asked about, since the answer would leave those units out.
func (s *Store) askRedis(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	if s.Ledger.Empty() {
		s.Next.Do(ctx, op, items, outcomes)
		return
	}
	var asked []int
	var failed error // One wait for a server that has just failed is enough.
	for i := range items {
		it, err := &items[i], error(nil)
		// The next store must hear of every release, since it is what sends one again.
		if isRelease := op == counter.Refund && it.Storage == counter.InSlots; !isRelease {
			if err = cmp.Or(s.Ledger.Down(it), failed); err == nil {
				failed = s.Ledger.WriteBack(ctx, it)
				err = failed
			}
		}
		if outcomes[i] = (counter.Outcome{Err: err, Shadow: it.Shadow}); err == nil {
			asked = append(asked, i)
		}
	}
	counter.DoSome(ctx, s.Next, op, items, outcomes, asked)
}

// degrade answers the items of an Allow that Redis did not. On a sharded client Redis
// may have answered and charged the others.
func (s *Store) degrade(ctx context.Context, items []counter.Item, outcomes []counter.Outcome) {
	var local []int
	for i := range items {
		switch it, o := &items[i], &outcomes[i]; {
		case o.Source != counter.Nobody:
		case counter.Interruption(ctx, o.Err) != nil || it.OnOutage == counter.FailClosed && !it.Shadow:
			counter.GiveBack(ctx, s.Next, items, outcomes)
			return
		case it.OnOutage == counter.FailLocal:
			local = append(local, i)
			o.Source = counter.Local
		default:
			o.Source, o.Max, o.Window = counter.Unchecked, it.Max, it.Window
		}
	}
	op, fromRedis := counter.Allow, slices.Clone(outcomes)
	if counter.Stopped(outcomes) {
		op = counter.Peek
	}
	counter.DoSome(ctx, s.Share, op, items, outcomes, local)
	for _, i := range local {
		s.owe(&items[i], &outcomes[i], &fromRedis[i])
	}
	if counter.Stopped(outcomes) {
		counter.GiveBack(ctx, s.Next, items, outcomes)
	}
}

// owe completes a local outcome that stands in for a failed one, and puts its units in the
// ledger. If Redis may have run the call, they could be counted twice, so they are left out.
func (s *Store) owe(it *counter.Item, local, failed *counter.Outcome) {
	local.Err, local.MayHaveRun = failed.Err, failed.MayHaveRun
	switch {
	case local.Units == 0 || !it.WrittenBack:
	case failed.MayHaveRun:
		s.Ledger.Unconfirmed(max(local.Units, -local.Units))
	default:
		local.Tab = s.Ledger.Add(it, s.Share.shareOf(counter.Charge, it).Limit, local)
	}
}

// spendLocally sees to a Charge, or a refund that must land, if Redis did not answer it.
// Those units have moved whatever the policy says, so even FailClosed owes them.
func (s *Store) spendLocally(ctx context.Context, op counter.Op, it counter.Item, o *counter.Outcome) {
	if o.Source != counter.Nobody || errors.Is(o.Err, counter.ErrClosed) {
		return
	}
	if it.OnOutage == counter.FailOpen && op == counter.Charge {
		s.countIfUnanswered(&it, o)
		o.Source, o.Max, o.Window = counter.Unchecked, it.Max, it.Window
		return
	}
	failed := *o
	*o = counter.Ask(ctx, s.Share, op, []counter.Item{it})[0]
	if op == counter.Refund {
		// The local counter holds only a share of the units, and Redis will find their window by the stamp.
		o.Units, o.Stamp, o.Reset = -it.Cost, it.Stamp, max(o.Reset, it.Stamp-o.At, 2*it.Per)
	}
	if s.owe(&it, o, &failed); it.OnOutage == counter.FailClosed && !it.Shadow {
		o.Source = counter.Nobody
	}
}

// countIfUnanswered notes the units of a call that Redis may have run, and that nothing stands in for.
func (s *Store) countIfUnanswered(it *counter.Item, o *counter.Outcome) {
	if o.Source == counter.Nobody && o.MayHaveRun && it.WrittenBack {
		s.Ledger.Unconfirmed(it.Cost)
	}
}

// errCountedHere marks the refund of a charge that an outage made in this process.
var errCountedHere = errors.New("the charge was counted in this process")

// whereCharged runs an op on earlier charges, each in the store that now holds it.
func (s *Store) whereCharged(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	var indexes []int
	var inRedis []counter.Item
	for i, it := range items {
		here := func() *counter.Outcome {
			s.Share.Do(ctx, op, items[i:i+1], outcomes[i:i+1])
			outcomes[i].Err = errCountedHere
			return &outcomes[i]
		}
		written := !it.Local
		if it.Local && it.Tab != nil {
			it, written = s.Ledger.Refund(&it, here)
		} else if it.Local {
			here()
		}
		if written {
			indexes, inRedis = append(indexes, i), append(inRedis, it)
		}
	}
	if len(inRedis) == 0 {
		return
	}
	answers := make([]counter.Outcome, len(inRedis))
	s.askRedis(ctx, op, inRedis, answers)
	for n, i := range indexes {
		if outcomes[i] = answers[n]; inRedis[n].MustLand {
			s.spendLocally(ctx, op, inRedis[n], &outcomes[i])
		} else {
			s.countIfUnanswered(&inRedis[n], &outcomes[i])
		}
	}
}
