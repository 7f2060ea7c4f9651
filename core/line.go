package core

import (
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// line is the part of a receipt for one check.
type line struct {
	name, key string
	limit     Limit
	// billed is the sum of the check's Usage events. It follows the caller alone.
	billed int64
	// The tab is its counter's. That has less only for a shadow that did not fit.
	tab
	oneCharge [1]counter.Charge
	// history is nil unless the check has one, and chain unless it is a link.
	history *recording
	chain   *chainBill

	policy                 counter.Policy
	shadow, slot, deferred bool
	// open says that Settle and Refund apply: the check was billed, and has not been refunded.
	// refunded tells a line that was from one that was never billed.
	open, refunded bool
}

// tab is what one counter has of a bill.
type tab struct {
	// counted is what it was asked to take.
	counted int64
	// charges says where those units are, oldest first, apart from any whose window has ended.
	charges []counter.Charge
}

// recording is what a history has of a bill. Its item's stamp names the day of the request.
type recording struct {
	item counter.Item
	tab
}

// item returns the line's check, before any override and at no cost.
func (ln *line) item() counter.Item {
	limit, _ := ln.limit.arithmetic() // The call has validated it.
	it := counter.Item{Name: ln.name, Key: ln.key, Shadow: ln.shadow, Link: ln.chain != nil, OnOutage: ln.policy}
	it.SetLimit(limit)
	identify(&it)
	if ln.history != nil {
		it.History = new(ln.history.item)
	}
	return it
}

// add records what an op has charged for the item.
func (ln *line) add(it *counter.Item, o *counter.Outcome) {
	if !o.Denied && !it.Deferred {
		ln.tab.add(it.Cost, o.Charge(), o.At)
	}
	if o.Recorded != nil {
		ln.history.add(o.Recorded.Units, *o.Recorded, o.At)
	}
}

// add records a charge for some units. A long stream needs only one for each window that is open.
func (t *tab) add(units int64, c counter.Charge, now int64) {
	t.counted += units
	if last := len(t.charges) - 1; last >= 0 && t.charges[last].Joins(&c) {
		c.Units, t.charges = c.Units+t.charges[last].Units, t.charges[:last]
	}
	if len(t.charges) > 0 && c.Stamp != 0 { // A bucket's units have no stamp, and can always go back.
		t.charges = slices.DeleteFunc(t.charges, func(old counter.Charge) bool { return old.Lapses <= now })
	}
	if c.Units > 0 {
		t.charges = append(t.charges, c)
	}
}

// lowerTo takes the units above a total off the tab, newest first, and returns them.
func (t *tab) lowerTo(total int64) (refunds []counter.Charge) {
	for t.counted > total && len(t.charges) > 0 {
		newest := &t.charges[len(t.charges)-1]
		refund := *newest
		refund.Units = min(newest.Units, t.counted-total)
		refunds, t.counted, newest.Units = append(refunds, refund), t.counted-refund.Units, newest.Units-refund.Units
		if newest.Units == 0 {
			t.charges = t.charges[:len(t.charges)-1]
		}
	}
	t.counted = min(t.counted, total)
	return refunds
}
