package local

import (
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// request is an op on one item that was to go to Redis, and the charge that it stands for.
// The charge's Units is what the counter should end up with. It may be less than the item's
// Cost: nothing if the call was refused, and the rest after a refund.
type request struct {
	op     counter.Op
	item   counter.Item
	charge *counter.Charge
	entry  *entry
	asked  time.Duration
	// A write-back also has its charge as it was first sent, and when that was.
	original counter.Charge
	began    time.Duration
}

// trackUnanswered takes over an op that Redis did not answer in time. wanted is the units that this
// process counted for it. It returns the charge through which a receipt finds them later, if
// they will move. The item's shard is locked.
func (s *Store) trackUnanswered(op counter.Op, it *counter.Item, wanted counter.Charge, o *counter.Outcome, now int64) *counter.Charge {
	if wanted.Units == 0 && !o.MayHaveRun {
		return nil
	}
	r := request{op: op, item: *it, charge: &wanted, entry: s.table.shard(it.ID).entry(it.ID, now), asked: s.elapsed() - s.Redis.Timeout}
	a := s.open(r.entry, it)
	wanted.Place, a.charges = counter.Sent, append(a.charges, r.charge)
	if o.Late != nil {
		s.awaitLate(r, o.Late)
	} else {
		s.resolve(&r, &counter.Outcome{MayHaveRun: o.MayHaveRun}, now)
	}
	if wanted.Place == counter.Sent && wanted.Units != 0 && a.isOwable(&wanted) {
		s.makeRoomToOwe(r.entry, now)
	}
	s.closeIfSettled(r.entry, now)
	return holderOf(r.charge)
}

// resolve moves a Sent charge to where an outcome says that its units are. Every reply to
// such a charge comes here, in time or late, and so does the lack of one. The shard is locked.
func (s *Store) resolve(r *request, o *counter.Outcome, now int64) {
	e, c := r.entry, r.charge
	if c.Place != counter.Sent {
		return // Close has given it up.
	}
	a := e.account
	if o.Late != nil {
		s.awaitLate(*r, o.Late)
	}
	_, doubted := a.doubts[c]
	if r.item.Once != nil && o.Source != counter.Redis && (o.MayHaveRun || doubted) {
		a.doubt(r, o.Late != nil)
		return
	}
	if o.Late != nil {
		return
	}
	delete(a.doubts, c)
	a.charges = slices.DeleteFunc(a.charges, func(other *counter.Charge) bool { return other == c })
	if o.Source == counter.Redis {
		s.writer.confirmed.Add(1)
	}
	if o.Source == counter.Redis && r.item.Storage != counter.InPages {
		counting := !e.stale
		s.remember(e, r.op, &r.item, o, r.asked)
		if counting && r.op == counter.OpRestore && o.Remaining() > 0 {
			// The others may have yet to write back, so the share goes on until the counter is read again.
			e.stale = false
			e.last.portion.writtenBack += o.Units
		}
	}
	switch {
	case o.MayHaveRun:
		s.neverAnswered(r, now)
	case o.Source != counter.Redis, r.op == counter.OpAllow && o.Units == 0:
		s.owe(e, c, now) // Redis did not run it, or denied what this process admitted.
	default:
		if (r.op == counter.OpRestore || r.op == counter.OpRefund) && !c.Credit {
			s.writtenBack.Add(a.tally(c, max(o.Units, -o.Units)))
			s.followUp(r)
		}
		c.Place, c.Stamp, c.Lapses = counter.InRedis, o.Stamp, o.At+o.Reset
		if surplus := o.Units - c.Units; r.op != counter.OpRefund && surplus > 0 {
			s.owe(e, new(refundOf(&r.item, c, surplus, now)), now)
		}
	}
}

// neverAnswered gives up a charge that Redis may have counted and that has no id, or whose id
// may have expired, since sending it again could count it twice. Only a slot has a name of its own,
// so that releasing it is always safe.
func (s *Store) neverAnswered(r *request, now int64) {
	r.charge.Place = counter.InProcess
	switch it := &r.item; {
	case r.op == counter.OpReset || r.op == counter.OpBlock:
	case it.Storage == counter.InSlots:
		s.owe(r.entry, new(refundOf(it, &counter.Charge{Stamp: it.Stamp}, it.Cost, now)), now)
	default:
		s.unconfirmed.Add(r.entry.account.tally(r.charge, it.Cost))
		if it.Storage == counter.InPages {
			s.Redis.WarnOfDoubt(it, r.op)
		}
	}
}

// awaitLate resolves a request when its reply comes, or the client stops reading.
func (s *Store) awaitLate(r request, late func() counter.Outcome) {
	s.Redis.Go(func() {
		o := late()
		now := s.now()
		r.entry.shard.Lock()
		defer r.entry.shard.Unlock()
		s.resolve(&r, &o, now)
		s.closeIfSettled(r.entry, now)
		s.writer.wake()
	})
}
