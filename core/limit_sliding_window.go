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

func (w SlidingWindow) arithmetic() (counter.Limit, *FieldError) {
	return slidingWindow{Max: w.Max, Per: micros(w.Per)},
		cmp.Or(checkCount("SlidingWindow.Max", w.Max, maxCount), checkSpan("SlidingWindow.Per", w.Per))
}

var slidingWindowKind = register[SlidingWindow, slidingWindow](counter.Kind{Type: "sliding_window", Code: 'w', Storage: counter.InRecord, Metered: true, WrittenBack: true})

type slidingWindow struct {
	Max int64 `json:"max"`
	Per int64 `json:"per"`
}

// twoWindows is the record: the window's start, the units used in it, and those used
// in the window before. A charge's stamp is the start of its window.
type twoWindows struct{ start, current, previous int64 }

func (w twoWindows) save(s *counter.State) {
	s.Record = counter.Record{Time: w.start, A: w.current, B: w.previous}
}

func (l slidingWindow) Shape() counter.Shape {
	return counter.Shape{Kind: slidingWindowKind, Max: l.Max, Per: l.Per, Window: l.Per}
}

func (l slidingWindow) Terms(int64) counter.Terms { return counter.Terms{l.Max, l.Per} }

func (l slidingWindow) view(s *counter.State, now int64) twoWindows {
	switch w, aligned := (twoWindows{s.Time, s.A, s.B}), now-now%l.Per; {
	case w.start >= aligned:
		return w
	case w.start+l.Per == aligned:
		return twoWindows{start: aligned, previous: w.current}
	default:
		return twoWindows{start: aligned}
	}
}

func (l slidingWindow) Mend(s *counter.State, now int64) {
	if s.Time > counter.Latest(now) {
		s.Time = now - now%l.Per
	}
}

func (l slidingWindow) Read(s *counter.State, now int64) counter.Reading {
	w := l.view(s, now)
	left := w.start + l.Per - now // It is above Per only if the clock has stepped back.
	r := counter.Reading{Used: w.current + counter.Ratio{Times: min(left, l.Per), Over: l.Per}.Of(w.previous)}
	if w.current > 0 {
		r.Reset = left + l.Per
	} else if w.previous > 0 {
		r.Reset = left
	}
	return r
}

func (l slidingWindow) Wait(s *counter.State, cost, now int64) int64 {
	w := l.view(s, now)
	left := w.start + l.Per - now
	if room := l.Max - w.current - cost; room >= 0 {
		// The cost fits once enough of the previous window is out of view.
		inView, _ := counter.MulDiv(room, l.Per, w.previous)
		return left - inView
	}
	// Otherwise enough of this one must be, too.
	inView, _ := counter.MulDiv(l.Max-cost, l.Per, w.current)
	return left + l.Per - inView
}

func (l slidingWindow) Charge(s *counter.State, it *counter.Item, now int64) int64 {
	w := l.view(s, now)
	w.current = counter.Add(w.current, it.Cost)
	w.save(s)
	return w.start
}

func (l slidingWindow) Restore(s *counter.State, it *counter.Item, now int64) (units, stamp int64) {
	w := l.view(s, now)
	count, start := &w.current, w.start
	if it.Stamp == w.start-l.Per {
		count, start = &w.previous, it.Stamp
	} else if it.Stamp < w.start {
		return 0, 0
	}
	units = counter.Add(*count, it.Cost) - *count
	*count += units
	w.save(s)
	return units, start
}

func (l slidingWindow) Refund(s *counter.State, it *counter.Item, now int64) (units int64) {
	w := l.view(s, now)
	switch w.start {
	case it.Stamp:
		units = min(it.Cost, w.current)
		w.current -= units
	case it.Stamp + l.Per:
		units = min(it.Cost, w.previous)
		w.previous -= units
	}
	if units > 0 {
		w.save(s)
	}
	return units
}

func (l slidingWindow) Resize(capacity int64, _ counter.Ratio) counter.Limit {
	l.Max = min(capacity, maxCount)
	return l
}

func (slidingWindow) Inherit(s *counter.State, last *counter.Standing, share func(int64) int64) {
	// The two are shared as one sum, so that it is rounded only once.
	current, both := share(last.Record.A), share(last.Record.A+last.Record.B)
	twoWindows{last.Record.Time, current, both - current}.save(s)
}
