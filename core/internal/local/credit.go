package local

import (
	"context"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// creditLife leaves room for the writer's pause, so that unused credit goes back within a second.
	creditLife = 900 * time.Millisecond
	// No credit is bought while this many accounts are open, which bounds the writer's work.
	maxAccountsForCredit = 10_000
	// For othersHold after a counter is first found full, others may still give credit back.
	othersHold, waitForOthers = 3 * time.Second, 2 * counter.Second
)

// credit is units that Redis has charged ahead for a hot counter, and that no call has
// spent. Its times are by the store's elapsed clock.
type credit struct {
	counter.Charge
	// ends is when its window does, or its life if that is sooner.
	ends   time.Duration
	demand demand
	// ordered is the units that a fetch is asking for.
	ordered int64
	// rests is until when nothing is ordered, as after a fetch has failed.
	rests time.Duration
	// The counter has been found full from fullSince, by denials that last until fullUntil.
	fullSince, fullUntil time.Duration
}

func (c *credit) inUse() bool { return c != nil && c.Units+c.ordered > 0 }

// useCredit returns the entry's credit, which may be new and empty.
func (e *entry) useCredit(now time.Duration) *credit {
	if e.credit == nil {
		e.credit = &credit{demand: demand{began: now}}
	}
	return e.credit
}

// spendCredit answers the items that credit covers, and orders more before it runs out.
func (s *Store) spendCredit(items []counter.Item, outcomes []counter.Outcome) {
	for i := range items {
		if it, o := &items[i], &outcomes[i]; it.Prefetch > 0 && s.Redis != nil && o.Open() {
			sh, now := s.table.shard(it.ID), s.elapsed()
			sh.lockHot()
			if e := sh.find(it.ID); e != nil && e.credit != nil {
				s.spend(e, it, o, now)
			}
			sh.Unlock()
		}
	}
}

func (s *Store) spend(e *entry, it *counter.Item, o *counter.Outcome, now time.Duration) {
	c := e.credit
	c.demand.add(it.Cost, now)
	if c.Units > 0 && c.ends <= now {
		s.endCredit(e, s.now())
	}
	// A debt, or a lower capacity, overtakes credit that was bought before it.
	if it.Cost <= c.Units && e.last.Used-c.Units+it.Cost <= it.Max {
		c.Units -= it.Cost
		e.last.traffic.requests++
		// The figures are as Redis last gave them, less the credit that is left.
		e.last.repeat(o, now)
		o.Used, o.Max, o.Denied, o.Wait = max(o.Used-c.Units, it.Cost), it.Max, false, 0
		o.Units, o.Stamp, o.Source = it.Cost, c.Stamp, counter.Credit
	}

	// It aims to hold a beat's demand, and orders more when half of that is gone. Nothing is
	// ordered while earlier units are on their way back, or it could hold more than Prefetch.
	aim := min(it.Prefetch, c.demand.expected(now))
	if c.Units > max(aim/2, it.Cost) || c.ordered > 0 || now < c.rests || e.account != nil && len(e.account.charges) > 0 {
		return
	}
	// It never holds more than a part of what remains, so that near the limit every process can still get some.
	remaining := it.Max - e.usedAfter(it, e.last.age(now))
	units := min(aim, remaining/max(8, 2*s.Processes())) - c.Units
	// Credit for a single call would save no round trip.
	if units > it.Cost && s.accounts.Load() < maxAccountsForCredit && !s.writer.closing.Load() {
		order := []counter.Item{{Name: it.Name, ID: it.ID, Limit: it.Limit, Shape: it.Shape, Cost: units}}
		c.ordered = units
		s.open(e, it)
		s.Redis.Go(func() { s.fetch(e, order) })
	}
}

// fetch buys credit. It asks only Redis, so that credit never comes from an outage's share.
func (s *Store) fetch(e *entry, order []counter.Item) {
	outcomes, asked := make([]counter.Outcome, 1), s.elapsed()
	s.Redis.Do(context.Background(), counter.OpAllow, order, outcomes)
	it, o, now := &order[0], &outcomes[0], s.now()
	e.shard.Lock()
	defer e.shard.Unlock()
	c := e.credit
	if o.Source == counter.Redis {
		s.remember(e, counter.OpAllow, it, o, asked)
	} else {
		s.trackUnanswered(counter.OpAllow, it, counter.Charge{Credit: true}, o, now)
	}
	if o.Units == 0 {
		c.rests = max(c.rests, s.elapsed()+beat)
	} else {
		if c.Stamp != o.Stamp {
			s.endCredit(e, now)
		}
		c.Charge = counter.Charge{Units: c.Units + o.Units, Stamp: o.Stamp, Lapses: o.At + o.Reset, Place: counter.InRedis, Credit: true}
		// Its life is counted from when it was asked for, so that it is never used in the next window.
		c.ends = asked + min(creditLife, leftOfWindow(it, o))
	}
	c.ordered = 0
	s.closeIfSettled(e, now)
}

// leftOfWindow returns how long the window of an outcome's charge stays the current one.
func leftOfWindow(it *counter.Item, o *counter.Outcome) time.Duration {
	if _, windowed := it.Limit.(counter.Restorer); !windowed {
		return creditLife
	}
	ends := o.PeriodEnd
	if ends == 0 {
		ends = o.Stamp + it.Per // A sliding window's stamp is its start.
	}
	return time.Duration(ends-o.At) * time.Microsecond
}

// endCredit owes Redis what is left of an entry's credit.
func (s *Store) endCredit(e *entry, now int64) {
	c := e.credit
	if c.Units == 0 {
		return
	}
	_, it := e.itemFor(&c.Charge, now)
	refund := refundOf(&it, &c.Charge, c.Units, now)
	c.Units, c.ends, e.last.Wait = 0, 0, 0
	if !e.stale { // Otherwise the share will find the refund in the account.
		counter.Apply(counter.OpRefund, s.shareOf(counter.OpRefund, e, &it, now), &e.share, true, now)
	}
	s.owe(e, &refund, now)
}

// putCreditBack returns the credit that a refused call has spent, and reports whether there was room for it.
func (s *Store) putCreditBack(it *counter.Item, o *counter.Outcome) (taken bool) {
	s.table.visit(it.ID, func(e *entry) {
		c := e.credit
		taken = c != nil && c.Stamp == o.Stamp && c.ends > s.elapsed() && c.Units+c.ordered+o.Units <= it.Prefetch
		if taken {
			c.Units += o.Units
			s.open(e, it)
			s.closeIfSettled(e, s.now())
		}
	})
	return taken
}

// endCreditInTheWay finds out whether only this process's own credit made Redis deny an
// Allow, as with a cost larger than that credit. If so it ends the credit, and opens the
// outcomes for another try.
func (s *Store) endCreditInTheWay(items []counter.Item, outcomes []counter.Outcome) (ended bool) {
	for i := range items {
		if it, o := &items[i], &outcomes[i]; o.Denied && !it.Shadow && o.Source == counter.Redis && o.Used+it.Cost <= o.Max {
			s.table.visit(it.ID, func(e *entry) {
				if e.credit != nil && e.credit.Units > 0 {
					ended, e.credit.rests = true, s.elapsed()+beat
					s.endCredit(e, s.now())
				}
			})
		}
	}
	for i := range outcomes {
		if ended && items[i].Storage != counter.NotStored {
			outcomes[i] = counter.Outcome{}
		}
	}
	return ended
}

// leaveOut takes this process's credit out of the count in one of Redis's answers.
func (c *credit) leaveOut(op counter.Op, it *counter.Item, o *counter.Outcome) {
	o.Used = max(o.Used-c.Units, 0)
	if op == counter.OpPeek && o.Used+it.Cost <= o.Max {
		o.Denied, o.Wait = false, 0
	}
}

// shortenWait has a denied client try again soon, while other processes may hold credit that will come back.
func (c *credit) shortenWait(o *counter.Outcome, now time.Duration) {
	if !o.Denied {
		c.fullUntil = 0
		return
	}
	if now >= c.fullUntil {
		c.fullSince = now
	}
	c.fullUntil = now + time.Duration(o.Wait)*time.Microsecond
	if now-c.fullSince < othersHold {
		o.Wait = min(o.Wait, waitForOthers)
	}
}
