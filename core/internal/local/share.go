package local

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// applyOutagePolicy answers the items that Redis did not, and keeps track of their units.
func (s *Store) applyOutagePolicy(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	defer s.table.unlock(s.table.lock(items))
	now := s.now()
	if op == counter.OpCharge || op.Judges() && !mustFail(ctx, items, outcomes) {
		for i := range items {
			switch it, o := &items[i], &outcomes[i]; {
			case o.Source != counter.Nobody:
			case it.OnOutage == counter.FailOpen && op != counter.OpPeek:
				o.Source, o.Max = counter.Unchecked, it.Max
			default:
				o.Source = counter.Local
			}
		}
		s.count(op, items, outcomes, now)
	}
	for i := range items {
		if it, o := &items[i], &outcomes[i]; o.Err != nil && op != counter.OpPeek && !it.Deferred {
			o.In = s.trackUnanswered(op, it, o.Charge(), o, now)
		}
	}
}

// mustFail reports whether a call that Redis did not wholly answer gets an error in place of a verdict.
func mustFail(ctx context.Context, items []counter.Item, outcomes []counter.Outcome) bool {
	for i := range items {
		it, o := &items[i], &outcomes[i]
		failsClosed := it.OnOutage == counter.FailClosed && !it.Shadow
		if o.Source == counter.Nobody && (failsClosed || errors.Is(o.Err, counter.ErrClosed)) {
			return true
		}
	}
	return ctx.Err() != nil
}

// countAlone answers the open items of a store that has no Redis.
func (s *Store) countAlone(op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	defer s.table.unlock(s.table.lock(items))
	for i := range outcomes {
		if outcomes[i].Open() {
			outcomes[i].Source = counter.Local
		}
	}
	s.count(op, items, outcomes, s.now())
	for i := range items {
		if it, o := &items[i], &outcomes[i]; s.DenyCache > 0 && o.Source == counter.Local && it.Storage != counter.InPages {
			s.remember(s.table.shard(it.ID).entry(it.ID, o.At), op, it, o, s.elapsed())
		}
	}
}

// count runs op on the shares of the items whose Source is Local. Their shards are locked.
// As in the script, several checks are all judged before any is charged.
func (s *Store) count(op counter.Op, items []counter.Item, outcomes []counter.Outcome, now int64) {
	each := func(charge bool) {
		for i := range items {
			if outcomes[i].Source == counter.Local {
				s.countOne(op, &items[i], &outcomes[i], charge, now)
			}
		}
	}
	if op == counter.OpAllow && len(items) > 1 {
		each(false)
		if counter.Denied(items, outcomes) {
			return
		}
	}
	each(true)
}

// countOne runs op on an item's share, whose shard is locked. It leaves the outcome's Source and failure as they are.
func (s *Store) countOne(op counter.Op, it *counter.Item, o *counter.Outcome, charge bool, now int64) {
	if it.Storage == counter.InPages {
		s.countHistory(op, it, o, charge, now)
		return
	}
	sh := s.table.shard(it.ID)
	e, state := sh.find(it.ID), &sh.scratch
	*state = counter.State{}
	if e != nil {
		if op.Judges() && s.stillDenies(e, it) {
			e.last.repeat(o, s.elapsed())
			return
		}
		state = s.refreshShare(e, it, now)
	}
	counted := counter.Apply(op, s.shareOf(op, e, it, now), state, charge, now)
	o.Standing, o.Units, o.Stamp, o.Denied = counted.Standing, counted.Units, counted.Stamp, counted.Denied
	switch {
	case op == counter.OpReset && e != nil:
		e.clear()
	case op != counter.OpPeek && o.Reset > 0:
		if e == nil {
			e = sh.entry(it.ID, now)
			e.share = *state
		}
		e.keep(it, o, 0)
	}
	if s.Redis != nil {
		s.soften(op, e, it, o, now)
	}
}

// stillDenies reports whether Redis's last answer holds for the item. A smaller cost
// or a higher Max is a new question, and a lock that restarts must be counted here.
func (s *Store) stillDenies(e *entry, it *counter.Item) bool {
	return s.Redis != nil && e.last != nil && it.Cost >= e.last.cost && it.Max <= e.last.Max && !it.Restarts &&
		e.last.deniesAt(s.elapsed())
}

// refreshShare returns an entry's share. After a new answer, that starts again from this
// process's part of what remained, less the units that Redis has yet to confirm.
func (s *Store) refreshShare(e *entry, it *counter.Item, now int64) *counter.State {
	// Redis never hears of the slots that are taken here, so its answer cannot replace them.
	if e.expires <= now || e.stale && it.WrittenBack {
		e.share = counter.State{}
	}
	if !e.stale {
		return &e.share
	}
	p := s.choosePortion(e, it)
	inherit := func(used int64) int64 { return p.of(it.Max, it) - p.of(it.Max-used, it) }
	it.Limit.Inherit(&e.share, &e.last.Standing, inherit)
	p.inherited = inherit(e.last.Used)
	e.stale, e.last.portion = false, p
	if e.account == nil || !it.WrittenBack {
		return &e.share
	}
	for _, c := range e.account.charges {
		if op, owed := e.itemFor(c, now); owed.Cost > 0 {
			aimAtOwnHits(op, &owed, &e.share)
			counter.Apply(op, s.shareOf(op, e, &owed, now), &e.share, true, now)
		}
	}
	return &e.share
}

// refundShare gives units of a charge back to an item's share, whose shard is locked.
func (s *Store) refundShare(it counter.Item, c *counter.Charge, units int64, o *counter.Outcome, now int64) {
	it.Cost, it.Stamp = units, c.Stamp
	if e := s.table.shard(it.ID).find(it.ID); e != nil && e.last != nil {
		if s.Redis != nil && c.Lapses > now {
			aimAtOwnHits(counter.OpRefund, &it, s.refreshShare(e, &it, now))
		}
		e.last.Wait = 0 // Its denial may no longer hold.
	}
	o.Source = counter.Local
	s.countOne(counter.OpRefund, &it, o, true, now)
}

// aimAtOwnHits points the refund of a log at hits that the share has. Those that it took
// over from Redis all have one time, which may not be the charge's.
func aimAtOwnHits(op counter.Op, it *counter.Item, share *counter.State) {
	hits := share.Log.Hits
	if i, found := slices.BinarySearch(hits, it.Stamp); op == counter.OpRefund && !found && i < len(hits) {
		it.Stamp = hits[i]
	}
}
