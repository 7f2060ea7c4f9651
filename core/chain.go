package core

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// linkUp finds the chains among some checks, and gives the items of each its first link's cost.
func linkUp(op counter.Op, checks []Check, items []counter.Item) ([]counter.Chain, error) {
	chained := false
	for i := range checks {
		chained = chained || checks[i].OverflowOf != ""
	}
	if !chained || op == counter.OpPeek && len(checks) == 1 { // A usage page may look at one link.
		return nil, nil
	}
	links := make([]counter.Link, len(checks))
	for i := range checks {
		c := &checks[i]
		links[i] = counter.Link{Name: c.Name, OverflowOf: c.OverflowOf, Kind: items[i].Kind, Shadow: c.Shadow, Prefetch: c.Prefetch > 0, Deferred: c.Deferred}
	}
	chains, fault := counter.Chains(links)
	if fault != nil {
		return nil, badField(fault.Field, "%s", fault.Problem).of(fault.Name)
	}
	for _, chain := range chains {
		cost := checks[chain[0]].units(op)
		for _, i := range chain {
			if own := checks[i].Cost; own != 0 && own != cost {
				return nil, badField("Cost", "is %d, but a link has the cost of its chain's first, which is %d; leave it out", own, cost).of(checks[i].Name)
			}
			items[i].Link, items[i].Overflows = true, i != chain[len(chain)-1]
			items[i].SetCost(cost)
		}
	}
	return chains, nil
}

// allowChains runs an Allow with one link of each chain, and asks again with the next for each that is full.
// A full link has refused the whole call, so nothing is charged but in the last round.
func (l *Limiter) allowChains(ctx context.Context, items []counter.Item, outcomes []counter.Outcome, chains []counter.Chain) {
	var asked []int
	for i := range items {
		switch chain := counter.ChainOf(chains, i); {
		case chain == nil:
			asked = append(asked, i)
		case i == chain[0]:
			asked = append(asked, chain[max(firstWithCapacity(chain, items), 0)])
			fallthrough
		default:
			outcomes[i] = bypassed(&items[i])
		}
	}
	round, answers := make([]counter.Item, len(asked)), make([]counter.Outcome, len(asked))
	for overflowed := true; overflowed; {
		for n, i := range asked {
			nameSlot(&items[i]) // The last round's may still be on its way back.
			round[n], answers[n] = items[i], counter.Outcome{}
		}
		passUnlimited(round, answers)
		l.store.Do(ctx, counter.OpAllow, round, answers)
		overflowed = false
		for n, i := range asked {
			o := &answers[n]
			outcomes[i] = *o
			if chain := counter.ChainOf(chains, i); chain != nil && o.Denied && !o.ByShare {
				rest := chain[slices.Index(chain, i)+1:]
				if next := firstWithCapacity(rest, items); next >= 0 {
					asked[n], overflowed = rest[next], true
				}
			}
		}
		overflowed = overflowed && counter.FirstUnanswered(answers) < 0
	}
}

// firstWithCapacity returns the place in a chain of the first link that could hold its cost, or -1.
func firstWithCapacity(chain counter.Chain, items []counter.Item) int {
	return slices.IndexFunc(chain, func(i int) bool { return !items[i].TooCostly() })
}

// bypassed is the outcome of a link that has not been asked about.
func bypassed(it *counter.Item) counter.Outcome {
	return counter.Outcome{Standing: counter.Standing{Max: it.Max}, Source: counter.Unchecked, Bypassed: true}
}

// chooseLink marks all of a chain's links as bypassed but the one that stands for it: one that an
// operator denies, or else the first with room, or else the one that has room soonest.
func chooseLink(chain counter.Chain, outcomes []counter.Outcome) {
	rank := func(i int) int64 {
		switch o := &outcomes[i]; {
		case o.Source == counter.Operator:
			return -o.Wait
		case o.Bypassed:
			return counter.Forever + 1
		case o.Denied:
			return cmp.Or(o.Wait, counter.Forever)
		default:
			return 0
		}
	}
	chosen := slices.MinFunc(chain, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	noRoom := rank(chosen) > 0
	for _, i := range chain {
		o := &outcomes[i]
		o.Bypassed = i != chosen
		if o.Bypassed && !noRoom {
			o.Denied, o.Wait = false, 0
		}
	}
}
