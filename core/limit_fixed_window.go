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

func (w FixedWindow) arithmetic() (counter.Limit, *FieldError) {
	return fixedWindow{Max: w.Max, Per: micros(w.Per), FromFirstHit: w.FromFirstHit},
		cmp.Or(checkCount("FixedWindow.Max", w.Max, maxCount), checkSpan("FixedWindow.Per", w.Per))
}

var fixedWindowKind = register[FixedWindow, fixedWindow](counter.Kind{Type: "fixed_window", Code: 'f', Storage: counter.InRecord, Metered: true, WrittenBack: true})

type fixedWindow struct {
	windowed
	Max          int64 `json:"max"`
	Per          int64 `json:"per"`
	FromFirstHit bool  `json:"fromFirstHit,omitempty"`
}

func (l fixedWindow) Shape() counter.Shape {
	return counter.Shape{Kind: fixedWindowKind, Max: l.Max, Per: l.Per, Window: l.Per}
}

func (l fixedWindow) Terms(int64) counter.Terms {
	return counter.Terms{l.Max, l.Per, counter.Flag(l.FromFirstHit)}
}

func (l fixedWindow) view(s *counter.State, now int64) window {
	switch w := storedWindow(s); {
	case l.FromFirstHit && (w.ends <= now || w.used == 0):
		return window{ends: now + l.Per}
	case w.ends <= now:
		return window{ends: now - now%l.Per + l.Per}
	default:
		return w
	}
}

func (l fixedWindow) Mend(s *counter.State, now int64) {
	if s.Time > counter.Latest(now)+l.Per {
		s.Time = now + l.Per
	}
}

func (l fixedWindow) Read(s *counter.State, now int64) counter.Reading {
	return l.view(s, now).read(now)
}

func (l fixedWindow) Charge(s *counter.State, it *counter.Item, now int64) int64 {
	return l.view(s, now).charge(s, it.Cost)
}

func (l fixedWindow) Restore(s *counter.State, it *counter.Item, now int64) (units, stamp int64) {
	return l.view(s, now).restore(s, it, now)
}

func (l fixedWindow) Resize(capacity int64, _ counter.Ratio) counter.Limit {
	l.Max = min(capacity, maxCount)
	return l
}
