package core

import (
	"cmp"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// FixedWindow allows Max units in each window of Per. A client can spend Max at
// the end of one window and Max again at the start of the next.
type FixedWindow struct {
	_ struct{}

	// Max is the units in each window.
	Max int64
	// Per is a window's length. Windows start at multiples of it since the Unix
	// epoch: with 5 s, at :00, :05 and so on.
	Per time.Duration
	// FromFirstHit starts each window at the client's first hit instead.
	FromFirstHit bool
}

func (w FixedWindow) describe(s *counter.Spec) error {
	s.Kind, s.Max, s.Per, s.Args[0] = &fixedWindow, w.Max, micros(w.Per), flag(w.FromFirstHit)
	return cmp.Or(checkCount("FixedWindow.Max", w.Max, maxCount), checkSpan("FixedWindow.Per", w.Per))
}

// The state is the window's end in Time, and the units used in A.
var fixedWindow = counter.Kind{
	Code: 'f', Record: true, Refund: refundWindow,
	Check: func(s *counter.State, it *counter.Item, now int64, _ counter.Op, charge bool) counter.Outcome {
		ends, used := s.Time, s.A
		if fromFirstHit := it.Args[0] == 1; fromFirstHit && (ends <= now || used == 0) {
			ends, used = now+it.Per, 0
		} else if ends <= now {
			ends, used = now-now%it.Per+it.Per, 0
		}
		return checkWindow(s, it, now, charge, ends, used)
	},
}

func checkWindow(s *counter.State, it *counter.Item, now int64, charge bool, ends, used int64) counter.Outcome {
	left := ends - now
	switch {
	case used+it.Cost > it.Max:
		return counter.Outcome{Remaining: max(it.Max-used, 0), Reset: left, Wait: left}
	case !charge:
		return counter.Outcome{Remaining: it.Max - used, Reset: left * flag(used > 0)}
	}
	s.Save(ends, used+it.Cost, 0, now, left)
	return counter.Outcome{Remaining: it.Max - s.A, Reset: left, Stamp: ends}
}

func refundWindow(s *counter.State, it *counter.Item, now int64) {
	if s.Time == it.Stamp && s.Time > now {
		s.A = max(s.A-it.Cost, 0)
	}
}
