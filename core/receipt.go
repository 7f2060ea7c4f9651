package core

import (
	"sync/atomic"

	"github.com/weir/weir/core/internal/counter"
)

// receipt is the record of what an Allow charged. Copies of a Decision share it,
// so that a refund happens once. Every allowed request makes one, so it is small.
type receipt struct {
	limiter *Limiter
	charges []charge
	owed    atomic.Uint32 // a counter.Set: charged, and not yet refunded
	local   counter.Set   // charged in this process
	leases  counter.Set
	renewal *renewal

	// Most calls have one check, and so need one allocation.
	oneCharge [1]charge
	oneResult [1]Result
}

// charge is enough to rebuild an item.
type charge struct {
	name, key   string
	limit       Limit
	cost, stamp int64
}

// issueReceipt gives d the receipt for a call that charged something.
func (l *Limiter) issueReceipt(c *call, checks []Check, d *Decision) {
	r := &receipt{limiter: l, local: c.local}
	if len(checks) == 1 {
		r.charges, d.Results = r.oneCharge[:], r.oneResult[:]
	} else {
		r.charges = make([]charge, len(checks))
	}
	for i := range c.charged.All() {
		it, made := &c.items[i], &r.charges[i]
		made.name, made.key, made.limit, made.cost, made.stamp = it.Name, it.Key, checks[i].Limit, it.Cost, it.Stamp
		if it.Kind.Leases {
			r.leases |= 1 << i
		}
	}
	r.owed.Store(uint32(c.charged))
	d.receipt = r
}

// held returns the slots that have not been released.
func (r *receipt) held() counter.Set { return counter.Set(r.owed.Load()) & r.leases }

// items returns the chosen charges, at their indexes, as their stores saw them.
func (r *receipt) items(chosen counter.Set) []counter.Item {
	items := make([]counter.Item, len(r.charges))
	for i := range chosen.All() {
		c := r.charges[i]
		_ = (&Check{Name: c.name, Key: c.key, Limit: c.limit, Cost: c.cost}).fill(&items[i]) // Allow has validated it
		if items[i].Stamp = c.stamp; r.local.Has(i) && r.limiter.redis != nil {
			r.limiter.share(&items[i])
		}
	}
	return items
}
