package core

import (
	"context"

	"github.com/weir/weir/core/internal/counter"
)

// place charges spent units to the first link with room, and returns which that was. The items have their
// overrides and costs. If none has room, the units are debt on the link that debtor returns, unless that is -1.
func (l *Limiter) place(ctx context.Context, links []counter.Item, debtor func([]counter.Item) int) (taker int, o counter.Outcome) {
	ask := func(op counter.Op, it counter.Item) counter.Outcome {
		it.Prefetch = 0
		if it.OnOutage == counter.FailClosed {
			it.OnOutage = counter.FailLocal // The units are spent, so they are counted.
		}
		return l.run(ctx, op, []counter.Item{it})[0]
	}
	for i := range links {
		if links[i].TooCostly() {
			continue
		}
		o = ask(counter.OpAllow, links[i])
		unsure := o.ByShare || o.Source == counter.Nobody
		if !o.Denied && !unsure {
			return i, o
		}
		if unsure && links[i].Key == links[0].Key { // Redis may have room, so the units must not go to a dearer link.
			return i, ask(counter.OpCharge, links[i])
		}
		if unsure {
			break
		}
	}
	if taker = debtor(links); taker < 0 {
		return -1, o
	}
	return taker, ask(counter.OpCharge, links[taker])
}

// lastOwnLink returns the last link that has the first one's Key. One with no capacity is not on the client's plan.
func lastOwnLink(links []counter.Item) (last int) {
	for i := range links {
		if links[i].Key == links[0].Key && links[i].Max > 0 {
			last = i
		}
	}
	return last
}

// debtorOf returns the link that takes a call's further units when none has room. That is the last own
// one, unless other calls have already put it in debt. Then it is the one that admitted the call, which
// would otherwise go on admitting small reservations whose real costs never reach it.
func (l *Limiter) debtorOf(ctx context.Context, b *chainBill, links []counter.Item) int {
	last := lastOwnLink(links)
	if b.links[last].billed > 0 || b.admitter >= last || links[b.admitter].Key != links[0].Key || links[b.admitter].Max == 0 {
		return last
	}
	it := links[last]
	it.Cost = 1
	if o := l.run(ctx, counter.OpPeek, []counter.Item{it})[0]; o.Used > o.Max {
		return b.admitter
	}
	return last
}
