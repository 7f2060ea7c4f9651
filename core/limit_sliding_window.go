package core

import (
	"cmp"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// SlidingWindow allows about Max units in any span of Per, in constant memory.
// It keeps two windows aligned to the Unix epoch, and passes a check if
//
//	previous × (share of it still in view) + current + cost <= Max
type SlidingWindow struct {
	_ struct{}

	// Max is the units in a span of Per.
	Max int64
	// Per is the span's length.
	Per time.Duration
}

func (w SlidingWindow) describe(s *counter.Spec) error {
	s.Kind, s.Max, s.Per = &slidingWindow, w.Max, micros(w.Per)
	return cmp.Or(checkCount("SlidingWindow.Max", w.Max, maxCount), checkSpan("SlidingWindow.Per", w.Per))
}

// The state is the window's start in Time, its units in A, and those of the
// window before in B.
var slidingWindow = counter.Kind{Code: 'w', Record: true, Check: checkSlidingWindow, Refund: refundSlidingWindow}

func checkSlidingWindow(s *counter.State, it *counter.Item, now int64, _ counter.Op, charge bool) counter.Outcome {
	start, current, previous := slide(s, it.Per, now)
	left := start + it.Per - now
	share, rest := mulDiv(previous, min(left, it.Per), it.Per)
	used := current + share + flag(rest > 0)
	passes := used+it.Cost <= it.Max
	if passes && charge {
		s.Save(start, current+it.Cost, previous, now, left+it.Per)
		return counter.Outcome{Remaining: it.Max - used - it.Cost, Reset: left + it.Per, Stamp: start}
	}

	o := counter.Outcome{Remaining: max(it.Max-used, 0), Reset: left * flag(previous > 0)}
	if current > 0 {
		o.Reset = left + it.Per
	}
	switch {
	case passes:
	case current+it.Cost <= it.Max: // once enough of the previous window is out of view
		inView, _ := mulDiv(it.Max-current-it.Cost, it.Per, previous)
		o.Wait = left - inView
	default: // once enough of this one is
		inView, _ := mulDiv(it.Max-it.Cost, it.Per, current)
		o.Wait = left + it.Per - inView
	}
	return o
}

// slide returns the state as of now.
func slide(s *counter.State, per, now int64) (start, current, previous int64) {
	if aligned := now - now%per; s.Time < aligned {
		return aligned, 0, s.A * flag(s.Time+per == aligned)
	}
	return s.Time, s.A, s.B
}

func refundSlidingWindow(s *counter.State, it *counter.Item, now int64) {
	start, current, previous := slide(s, it.Per, now)
	switch life := start + 2*it.Per - now; {
	case start == it.Stamp && current > 0:
		s.Save(start, max(current-it.Cost, 0), previous, now, life)
	case start == it.Stamp+it.Per && previous > 0:
		s.Save(start, current, max(previous-it.Cost, 0), now, life)
	}
}
