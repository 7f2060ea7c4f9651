package queue

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// Another process can free units at any time, so the first waiter asks at least this often.
	longestPause = 5 * time.Second
	// slotPause is that for an InFlight, whose wait is only a hint.
	slotPause = 250 * time.Millisecond
	// outagePause is that in an outage, since Redis may have room when it is back.
	outagePause = 500 * time.Millisecond
)

// answer is how a counter stood when a waiter last asked.
type answer struct {
	counter.Standing
	shape  counter.Shape
	limit  counter.Limit
	cost   int64
	heard  time.Time
	denied bool
	err    error // why Redis did not give it
	link   int   // its place in the chain
}

// answers has one for a lone counter. For a chain it has one for each link that may get room, from the soonest.
type answers []answer

// answersOf returns those in a try's outcomes for some links. denier is the link that stands for them.
func answersOf(items []counter.Item, outcomes []counter.Outcome, links counter.Chain, denier int) (heard answers) {
	for link, i := range links {
		it, o := &items[i], &outcomes[i]
		a := answer{Standing: o.Standing, shape: it.Shape, limit: it.Limit, cost: it.Cost, heard: time.Now(), denied: o.Denied, err: o.Err, link: link}
		if i == denier {
			heard = slices.Insert(heard, 0, a)
		} else if o.Denied && counter.Finite(o.Wait) > 0 {
			heard = append(heard, a)
		}
	}
	return heard
}

// until is [answer.until] for all the links together.
func (as answers) until(units int64) int64 {
	alone := as[0].until(units)
	if len(as) == 1 {
		return alone
	}
	return int64(sort.Search(int(alone), func(span int) bool {
		var spent int64
		for i := range as {
			spent += int64(sort.Search(int(units), func(n int) bool { return as[i].until(int64(n)+1) > int64(span) }))
		}
		return spent >= units
	}))
}

// pause returns how long from now a first waiter has no reason to ask.
func (a *answer) pause(cost int64) time.Duration {
	longest := longestPause
	if a.shape.Storage == counter.InSlots {
		longest = slotPause
	} else if a.err != nil {
		longest = outagePause
	}
	return min(time.Duration(a.soonest(cost))*time.Microsecond, longest) - time.Since(a.heard)
}

// soonest returns a span after the answer before which a cost does not fit.
func (a *answer) soonest(cost int64) int64 {
	switch {
	case a.denied && cost >= a.cost:
		return a.Wait
	case cost <= a.Remaining():
		return 0
	default:
		return a.Refill
	}
}

// until estimates the span after the answer in which some units can be spent one after another, if nobody
// else spends any. Where it must guess, it errs early, which only makes a refusal late. For slots it is zero.
func (a *answer) until(units int64) int64 {
	missing := units - a.Remaining()
	if missing <= 0 || a.shape.Storage == counter.InSlots || a.Max == 0 {
		return 0
	}
	if bucket, refills := a.limit.(counter.Refiller); refills {
		return a.Refill + bucket.RefillTime(missing-1)
	}
	// Each further Max takes a whole window. A Lifetime has none, and adds nothing.
	windows, rest := (missing-1)/a.Max, (missing-1)%a.Max
	later := counter.Ratio{Times: cmp.Or(a.shape.Window, a.shape.Per), Over: 1}.Of(windows)
	used := a.Max - a.Remaining()
	if rest >= used {
		return min(a.Reset+later, counter.Forever)
	}
	state := counter.State{Record: a.Record}
	if cost := a.Remaining() + rest + 1; a.shape.Storage == counter.InRecord && a.err == nil && a.limit.Read(&state, a.At).Used+cost > a.Max && a.Max == a.shape.Max {
		return min(a.limit.Wait(&state, cost, a.At)+later, counter.Forever)
	}
	if rest == used-1 { // Only the oldest and the newest of a log's hits are known.
		return min(a.Reset+later, counter.Forever)
	}
	return min(a.Refill+later, counter.Forever)
}

// denial returns the verdict on the last of some units, with its waits counted from now, and the link that it is of.
func (as answers) denial(firstCost, units int64) (counter.Outcome, int) {
	a := &as[0]
	wait := max(a.soonest(firstCost), as.until(min(units, counter.MaxUsed)))
	age := time.Since(a.heard).Microseconds()
	o := counter.Outcome{Standing: a.Standing, Source: counter.Line, Denied: true, Err: a.err}
	if a.shape.Storage != counter.InSlots {
		wait -= age
	}
	// What remains is for those ahead.
	o.Used, o.Wait = max(a.Used, a.Max), max(wait, 1)
	o.At, o.Reset, o.Refill = a.At+age, max(a.Reset-age, o.Wait), o.Wait
	return o, a.link
}
