package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// SlidingLog allows never more than Max units in any span of Per. A hit at t
// stops counting at t+Per. It stores about 10 bytes for each unit spent, so for
// large limits or costs prefer [SlidingWindow].
type SlidingLog struct {
	_ struct{}

	// Max is the units in any span of Per, at most 100,000.
	Max int64
	// Per is the span's length.
	Per time.Duration
}

func (l SlidingLog) describe(s *counter.Spec) error {
	s.Kind, s.Max, s.Per = &slidingLog, l.Max, micros(l.Per)
	return cmp.Or(checkCount("SlidingLog.Max", l.Max, maxLog), checkSpan("SlidingLog.Per", l.Per))
}

var slidingLog = counter.Kind{
	Code: 'l', Logs: true,
	Check: func(s *counter.State, it *counter.Item, now int64, _ counter.Op, charge bool) counter.Outcome {
		return checkHits(s, s.Hits, it, now, charge)
	},
	Refund: func(s *counter.State, it *counter.Item, _ int64) { removeHits(s, it) },
}

// checkHits judges a log of hits, and on a charge stores it in s.
func checkHits(s *counter.State, hits []int64, it *counter.Item, now int64, charge bool) counter.Outcome {
	aged, _ := slices.BinarySearch(hits, now-it.Per+1)
	live := hits[aged:]
	used, newest := int64(len(live)), now
	o := counter.Outcome{Remaining: max(it.Max-used, 0)}
	if used > 0 {
		newest = live[used-1]
		o.Reset = newest + it.Per - now
	}
	if over := used + it.Cost - it.Max; over > 0 {
		o.Wait = live[over-1] + it.Per - now
	}
	if o.Wait > 0 || !charge {
		return o
	}
	stamp := max(now, newest) // the log stays in order when the clock steps back
	for range it.Cost {
		live = append(live, stamp)
	}
	s.Hits = live
	s.Keep(now, stamp+it.Per-now)
	return counter.Outcome{Remaining: o.Remaining - it.Cost, Reset: stamp + it.Per - now, Stamp: stamp}
}

// removeHits removes the units of the item's charge, and reports whether it found any.
func removeHits(s *counter.State, it *counter.Item) bool {
	first, found := slices.BinarySearch(s.Hits, it.Stamp)
	end, _ := slices.BinarySearch(s.Hits, it.Stamp+1)
	s.Hits = slices.Delete(s.Hits, max(first, end-int(it.Cost)), end)
	return found
}
