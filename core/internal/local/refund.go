package local

import (
	"context"

	"github.com/weir/weir/core/internal/counter"
)

// Refund gives back each charge, wherever its units are by now, to the counter of the item
// at the same index. What Redis cannot take now is owed. The outcomes say how the counters
// then stand.
func (s *Store) Refund(ctx context.Context, items []counter.Item, charges []counter.Charge) []counter.Outcome {
	outcomes := make([]counter.Outcome, len(items))
	// refunds has what each becomes if Redis does not take it at once.
	refunds := make([]counter.Charge, len(items))
	for i := range items {
		refunds[i] = s.refundHere(&items[i], &charges[i], &outcomes[i])
	}
	if s.Redis == nil {
		return outcomes
	}
	s.writeBackFirst(ctx, counter.OpRefund, items, outcomes)
	s.askRedis(ctx, counter.OpRefund, items, outcomes)
	for i := range items {
		if it, o := &items[i], &outcomes[i]; o.Source == counter.Nobody {
			sh, now := s.table.shard(it.ID), s.now()
			sh.Lock()
			s.refundShare(*it, &refunds[i], it.Cost, o, now)
			s.trackUnanswered(counter.OpRefund, it, refunds[i], o, now)
			sh.Unlock()
		}
	}
	return outcomes
}

// refundHere gives back a charge that Redis has not confirmed, which needs no round trip.
// For one that it has, it leaves the outcome open, readies the item, and returns the refund.
func (s *Store) refundHere(it *counter.Item, c *counter.Charge, o *counter.Outcome) counter.Charge {
	sh, now := s.table.shard(it.ID), s.now()
	sh.Lock()
	defer sh.Unlock()
	whole := holderOf(c)
	if whole.Place != counter.InRedis {
		s.refundShare(*it, c, c.Units, o, now)
		if whole.Place != counter.InProcess {
			sh.find(it.ID).account.reduce(whole, c.Units, now)
		}
		return counter.Charge{}
	}
	if whole != c && it.Storage == counter.InSlots {
		s.refundShare(*it, c, c.Units, new(counter.Outcome), now) // An outage admitted it, so the share holds it too.
	}
	it.Cost, it.Stamp = c.Units, whole.Stamp
	return refundOf(it, whole, c.Units, now)
}

// holderOf returns the charge that holds c's units now. The counter's shard must be locked.
func holderOf(c *counter.Charge) *counter.Charge {
	for c.In != nil {
		c = c.In
	}
	return c
}

// refundOf returns the charge that gives some units of one in Redis back.
func refundOf(it *counter.Item, c *counter.Charge, units, now int64) counter.Charge {
	refund := counter.Charge{Units: -units, Stamp: c.Stamp, Lapses: c.Lapses, Credit: c.Credit}
	switch limit := it.Limit.(type) {
	case counter.Leaser:
		refund.Lapses = now + limit.LeaseLength()
	case counter.Refiller:
		// Credit comes back only as far as it has not refilled. A caller's refund stays whole
		// until all that the bucket could be missing has.
		if !c.Credit {
			refund.Lapses = max(c.Lapses, now+it.Window) + limit.RefillTime(units)
		}
	}
	return refund
}

// Renew extends the leases of slots, wherever each is held. A failure is left to the next renewal.
func (s *Store) Renew(items []counter.Item, charges []counter.Charge) {
	outcomes := make([]counter.Outcome, len(items))
	held, now := s.table.lock(items), s.now()
	for i := range items {
		it := &items[i]
		it.Cost, it.Stamp = charges[i].Units, charges[i].Stamp
		if charges[i].Place != counter.InRedis {
			s.countOne(counter.OpRenew, it, new(counter.Outcome), true, now)
		}
		if holderOf(&charges[i]).Place != counter.InRedis {
			outcomes[i].Source = counter.Local
		}
	}
	s.table.unlock(held)
	if s.Redis != nil {
		s.Redis.Do(context.Background(), counter.OpRenew, items, outcomes)
	}
}
