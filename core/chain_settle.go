package core

import (
	"context"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// chainBill is the part of a receipt for one chain. The receipt's lock guards it.
type chainBill struct {
	links []*line
	// parts says which link was billed for which units, oldest first.
	parts []part
	// admitter is the index of the link that was billed first.
	admitter int
}

type part struct {
	link  *line
	units int64
}

func (b *chainBill) total() (units int64) {
	for _, ln := range b.links {
		units += ln.billed
	}
	return units
}

// newest returns the link that has the latest units, or the first if none has any.
func (b *chainBill) newest() *line {
	if len(b.parts) == 0 {
		return b.links[0]
	}
	return b.parts[len(b.parts)-1].link
}

func (b *chainBill) add(link *line, units int64) {
	if len(b.parts) > 0 && b.newest() == link {
		b.parts[len(b.parts)-1].units += units
	} else if units > 0 {
		b.parts = append(b.parts, part{link, units})
	}
}

// settleChain brings a chain's bill to a total. One of the corrections is for its newest link.
func (l *Limiter) settleChain(ctx context.Context, b *chainBill, total int64) []correction {
	more := total - b.total()
	if more > 0 {
		c, _ := l.placeOn(ctx, b.links, more, func(items []counter.Item) int { return l.debtorOf(ctx, b, items) })
		b.add(c.line, more)
		return []correction{c}
	}
	corrections := b.takeOff(-more)
	_ = l.giveBack(ctx, corrections) // The outcomes have the cause too.
	for n := 1; n < len(b.links) && more < 0; n++ {
		corrections = append(corrections, l.moveForward(ctx, b, n)...)
	}
	return corrections
}

// takeOff lowers the bill by some units, newest first. The counters have yet to follow.
func (b *chainBill) takeOff(units int64) (corrections []correction) {
	taken := map[*line]int64{}
	for units > 0 {
		newest := &b.parts[len(b.parts)-1]
		n := min(units, newest.units)
		taken[newest.link], newest.units, units = taken[newest.link]+n, newest.units-n, units-n
		if newest.units == 0 {
			b.parts = b.parts[:len(b.parts)-1]
		}
	}
	for _, ln := range b.links {
		if taken[ln] > 0 || ln == b.newest() {
			corrections = append(corrections, ln.billAt(ln.billed-taken[ln]))
		}
	}
	return corrections
}

// moveForward moves the units of a link to the first one before it that has room for them.
func (l *Limiter) moveForward(ctx context.Context, b *chainBill, n int) []correction {
	from := b.links[n]
	if from.billed == 0 {
		return nil
	}
	taken, moved := l.placeOn(ctx, b.links[:n], from.billed, func([]counter.Item) int { return -1 })
	if !moved {
		return nil
	}
	for i := range b.parts {
		if b.parts[i].link == from {
			b.parts[i].link = taken.line
		}
	}
	given := []correction{from.billAt(0)}
	_ = l.giveBack(ctx, given)
	return append(given, taken)
}

// placeOn bills one of some links for more units, as place chooses.
func (l *Limiter) placeOn(ctx context.Context, links []*line, units int64, debtor func([]counter.Item) int) (c correction, placed bool) {
	items := make([]counter.Item, len(links))
	for i, ln := range links {
		items[i] = ln.item()
		items[i].SetCost(units)
		items[i].OnOutage = counter.FailLocal // The call was admitted, so its units are counted even under FailOpen.
	}
	l.override(ctx, counter.OpCharge, items)
	taker, outcome := l.place(ctx, items, debtor)
	if taker < 0 {
		return c, false
	}
	ln := links[taker]
	c = ln.billAt(ln.billed + units)
	c.item, c.outcome, c.item.OnOutage = items[taker], outcome, ln.policy
	ln.add(&c.item, &c.outcome)
	return c, true
}

// openChains joins the lines of each chain, and opens them all if one was billed.
func (r *receipt) openChains(chains []counter.Chain) {
	for _, chain := range chains {
		admitter := slices.IndexFunc(chain, func(i int) bool { return r.lines[i].open })
		b, open := &chainBill{admitter: admitter}, admitter >= 0
		for _, i := range chain {
			ln := &r.lines[i]
			ln.chain, ln.open, b.links = b, open, append(b.links, ln)
			if ln.billed > 0 {
				b.add(ln, ln.billed)
			}
		}
	}
}
