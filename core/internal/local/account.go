package local

import (
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// account is what this process has yet to settle with Redis for one counter. It is open
// while it lists a charge, a write-back is under way, or the counter has credit.
type account struct {
	// name and limit are all that it needs of the item, whose Key a client could make large.
	name  string
	limit counter.Limit
	// refill is the share's, if the limit is a bucket.
	refill counter.Refiller
	// charges are each Owed or Sent.
	charges []*counter.Charge
	attempt *attempt
	// doubts has those of the Sent charges that are write-backs whose reply is late or lost.
	doubts map[*counter.Charge]doubt
	// owing says that it counts toward MaxKeys.
	owing bool
	// recorded says that its units are owed to a history too, which stands for them in the totals.
	recorded bool
}

// open returns an entry's account. The caller ends with closeIfSettled.
func (s *Store) open(e *entry, it *counter.Item) *account {
	if e.account == nil {
		e.account = &account{name: it.Name}
		e.moveToFront()
		s.accounts.Add(1)
		s.startWriter()
	}
	a := e.account
	a.recorded = it.History != nil
	if a.limit != it.Limit || len(a.charges) == 0 {
		a.limit = it.Limit
		if _, refills := it.Limit.(counter.Refiller); refills {
			a.refill = s.shareOf(counter.OpCharge, e, it, s.now()).Limit.(counter.Refiller)
		}
	}
	return a
}

// closeIfSettled closes an entry's account, if nothing is left in it.
func (s *Store) closeIfSettled(e *entry, now int64) {
	a := e.account
	if a == nil {
		return
	}
	if s.writer.closed.Load() {
		s.drop(e, now)
	}
	a.prune(now)
	if len(a.charges) > 0 || a.attempt != nil || e.credit.inUse() {
		return
	}
	if a.owing {
		s.owing.Add(-1)
	}
	s.accounts.Add(-1)
	e.account = nil
	e.moveToFront()
}

// prune forgets the owed charges that no longer count.
func (a *account) prune(now int64) {
	a.charges = slices.DeleteFunc(a.charges, func(c *counter.Charge) bool {
		if c.Place == counter.Owed && a.due(c, now) == 0 {
			c.Place = counter.InProcess
		}
		return c.Place == counter.InProcess
	})
}

// refiller returns how a charge's units come back by themselves, or nil if they do not.
// What an outage admitted refills at the share's rate.
func (a *account) refiller(c *counter.Charge) counter.Refiller {
	if c.Units < 0 && a.refill != nil {
		return a.limit.(counter.Refiller)
	}
	return a.refill
}

// due returns how many of a charge's units still count, whichever way they go.
func (a *account) due(c *counter.Charge, now int64) int64 {
	if c.Lapses <= now {
		return 0
	}
	units := max(c.Units, -c.Units)
	if bucket := a.refiller(c); bucket != nil {
		return min(units, bucket.Refilled(c.Lapses-now))
	}
	return units
}

// reduce takes refunded units off a charge that is Owed or Sent. For one that is Sent, the
// reply will show that Redis has more than is wanted.
func (a *account) reduce(c *counter.Charge, units, now int64) {
	c.Units = max(c.Units-units, 0)
	if a.refill != nil && a.refill.Refilled(max(c.Lapses-now, 0)) < counter.MaxUsed {
		c.Lapses -= a.refill.RefillTime(units)
	}
}

// itemFor returns the op and the item that bring what is due of a charge to the entry's counter.
func (e *entry) itemFor(c *counter.Charge, now int64) (counter.Op, counter.Item) {
	it := counter.Item{Name: e.account.name, ID: e.id, Cost: e.account.due(c, now), Stamp: c.Stamp}
	it.SetLimit(e.account.limit)
	if c.Units < 0 {
		return counter.OpRefund, it
	}
	return counter.OpRestore, it
}

// owe lists a charge as Owed, in an entry whose account is open. Units of one window join
// one charge, so that a long outage takes no more memory than a short one.
func (s *Store) owe(e *entry, c *counter.Charge, now int64) {
	a := e.account
	shape := a.limit.Shape()
	if c.Units == 0 || c.Lapses <= now || c.Units > 0 && !shape.WrittenBack {
		c.Place = counter.InProcess
		return
	}
	c.Place = counter.Owed
	// A log's hits join by slices of its period, so that they age about when they should. A
	// lock that ends voids all of its hits, so those join as one.
	const slicesOfALog = 16
	hits, slice := c.Units > 0 && shape.Storage == counter.InLog, shape.Per/slicesOfALog+1
	i := slices.IndexFunc(a.charges, func(sum *counter.Charge) bool {
		return sum.Place == counter.Owed && sum.Units != 0 && (sum.Units < 0) == (c.Units < 0) && sum.Credit == c.Credit &&
			(sum.Stamp == c.Stamp || hits && (shape.Locks || sum.Stamp/slice == c.Stamp/slice))
	})
	if i < 0 {
		a.charges = append(a.charges, c)
		s.makeRoomToOwe(e, now)
		return
	}
	sum, more := a.charges[i], max(c.Units, -c.Units)
	units, lapses := counter.Add(a.due(sum, now), more), max(sum.Lapses, c.Lapses)
	if bucket := a.refiller(c); bucket != nil && bucket.Refilled(lapses-now) < counter.MaxUsed {
		lapses = max(lapses, max(sum.Lapses, now)+bucket.RefillTime(more))
	} else if hits && shape.Locks {
		units = min(units, max(a.limit.Read(&e.share, now).Used, more)) // The earlier ones may have aged.
	}
	if c.Units < 0 {
		units = -units
	}
	sum.Units, sum.Stamp, sum.Lapses, c.In = units, max(sum.Stamp, c.Stamp), lapses, sum
}

// makeRoomToOwe keeps the counters that are owed within MaxKeys. When e is one too many, it
// looks at a few others, and drops the one that lapses first. So a flood of short windows
// does not crowd out a month's quota.
func (s *Store) makeRoomToOwe(e *entry, now int64) {
	const sample = 8
	if e.account.owing {
		return
	}
	e.account.owing = true
	if s.owing.Add(1) <= int64(s.MaxKeys) {
		return
	}
	victim := e
	for range sample {
		other := e.shard.heads[withAccount].newer
		other.moveToFront()
		if other.lapses() < victim.lapses() {
			victim = other
		}
	}
	if victim.lapses() == never {
		return
	}
	victim.account.recorded = false // Its history may well be written back, which would hide this loss.
	s.drop(victim, now)
	if victim != e {
		s.closeIfSettled(victim, now)
	}
}

// never is later than any charge lapses.
const never = 1<<63 - 1

// lapses returns when nothing in an entry's account will count any more. That is never
// while it has credit or waits for a reply, since it cannot be closed before.
func (e *entry) lapses() (last int64) {
	if e.account.attempt != nil || e.credit.inUse() || !e.account.owing {
		return never
	}
	for _, c := range e.account.charges {
		if c.Place == counter.Sent {
			return never
		}
		last = max(last, c.Lapses)
	}
	return last
}

// drop gives up the charges of an entry's account.
func (s *Store) drop(e *entry, now int64) {
	a := e.account
	for _, c := range a.charges {
		if c.Place == counter.Owed {
			s.dropped.Add(a.tally(c, a.due(c, now)))
		} else {
			s.unconfirmed.Add(a.tally(c, a.due(c, now)))
		}
		c.Place = counter.InProcess
	}
	a.charges, a.doubts = nil, nil
}

// isOwable is false for slots, which lapse by themselves, and for whatever else is never written back.
func (a *account) isOwable(c *counter.Charge) bool {
	shape := a.limit.Shape()
	return shape.WrittenBack || c.Units < 0 && shape.Storage != counter.InSlots
}

// tally returns the units of a charge as the totals count them.
func (a *account) tally(c *counter.Charge, units int64) int64 {
	if a.recorded || !a.isOwable(c) {
		return 0
	}
	return units
}

// Totals are as core.Stats describes them.
type Totals struct{ Owed, WrittenBack, Dropped, Unconfirmed, Forgotten int64 }

// Totals returns what has become of the units that Redis did not take at once.
func (s *Store) Totals() (t Totals) {
	now := s.now()
	for e := range s.table.withAccounts() {
		for _, c := range e.account.charges {
			t.Owed += e.account.tally(c, e.account.due(c, now))
		}
	}
	for i := range s.table {
		s.table[i].Lock()
		t.Forgotten += s.table[i].forgotten
		s.table[i].Unlock()
	}
	t.WrittenBack, t.Dropped, t.Unconfirmed = s.writtenBack.Load(), s.dropped.Load(), s.unconfirmed.Load()
	return t
}
