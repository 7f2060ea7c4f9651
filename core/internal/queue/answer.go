package queue

import (
	"cmp"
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
// else spends any. For slots it is zero, since nobody knows.
func (a *answer) until(units int64) int64 {
	missing := units - a.Remaining()
	if missing <= 0 || a.shape.Storage == counter.InSlots || a.Max == 0 {
		return 0
	}
	if bucket, refills := a.limit.(counter.Refiller); refills {
		return a.Refill + bucket.RefillTime(missing-1)
	}
	// Each further Max takes a whole window.
	windows, rest := (missing-1)/a.Max, (missing-1)%a.Max
	later := counter.Ratio{Times: cmp.Or(a.shape.Window, a.shape.Per), Over: 1}.Of(windows)
	if a.shape.Endless {
		later = 0
	}
	used := a.Max - a.Remaining()
	if rest >= used {
		return min(a.Reset+later, counter.Forever)
	}
	state := counter.State{Record: a.Record}
	if cost := a.Remaining() + rest + 1; a.shape.Storage == counter.InRecord && a.err == nil && a.limit.Read(&state, a.At).Used+cost > a.Max && a.Max == a.shape.Max {
		return min(a.limit.Wait(&state, cost, a.At)+later, counter.Forever)
	}
	// Only the oldest and the newest of a log's hits are known.
	return min(a.Refill+counter.Ratio{Times: rest, Over: max(used-1, 1)}.Of(max(a.Reset-a.Refill, 0))+later, counter.Forever)
}

// denial returns the verdict on a cost that stands behind some units, with its waits counted from now.
func (a *answer) denial(firstCost, ahead, cost int64, chained bool) counter.Outcome {
	wait := a.soonest(firstCost)
	if !chained { // A chain's other links have room of their own.
		wait = max(wait, a.until(min(ahead+cost, counter.MaxUsed)))
	}
	age := time.Since(a.heard).Microseconds()
	o := counter.Outcome{Standing: a.Standing, Source: counter.Line, Denied: true, Err: a.err}
	if a.shape.Storage != counter.InSlots {
		wait -= age
	}
	// What remains is for those ahead.
	o.Used, o.Wait = max(a.Used, a.Max), max(wait, 1)
	o.At, o.Reset, o.Refill = a.At+age, max(a.Reset-age, o.Wait), o.Wait
	return o
}
