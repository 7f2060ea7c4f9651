package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Lockout locks a client out after Max units within a span of Per. The hit that
// reaches Max passes and starts the lock; when the lock ends the count is empty.
//
// The hits are kept during the lock. A refund that takes them below Max lifts
// it, and so does raising Max above them.
type Lockout struct {
	_ struct{}

	// Max is the units that start a lock, at most 100,000.
	Max int64
	// Per is the span within which they count.
	Per time.Duration
	// LockFor is the lock's length.
	LockFor time.Duration
	// Extend restarts the lock at each try made during it.
	Extend bool
}

func (l Lockout) arithmetic() (counter.Limit, *FieldError) {
	return lockout{slidingLog{Max: l.Max, Per: micros(l.Per)}, micros(l.LockFor), l.Extend}, cmp.Or(
		checkCount("Lockout.Max", l.Max, maxLog),
		checkSpan("Lockout.Per", l.Per),
		checkSpan("Lockout.LockFor", l.LockFor),
	)
}

var lockoutKind = register[Lockout, lockout](counter.Kind{Type: "lockout", Code: 'k', Storage: counter.InLog, Locks: true, WrittenBack: true})

// lockout is a sliding log that locks when it is full.
type lockout struct {
	slidingLog
	LockFor int64 `json:"lockFor"`
	Extend  bool  `json:"extend,omitempty"`
}

func (l lockout) Shape() counter.Shape {
	return counter.Shape{Kind: lockoutKind, Max: l.Max, Per: l.Per, Window: l.Per, Restarts: l.Extend}
}

func (l lockout) Terms(int64) counter.Terms {
	return counter.Terms{l.Max, l.Per, l.LockFor, counter.Flag(l.Extend)}
}

// locked is false if Max has been raised above the hits since the lock began.
func (l lockout) locked(s *counter.State, now int64) bool {
	return s.Log.LockEnds > now && int64(len(s.Log.Hits)) >= l.Max
}

// lockEnded says that the hits are void: a lock that ends takes them with it.
func lockEnded(s *counter.State, now int64) bool { return s.Log.LockEnds != 0 && s.Log.LockEnds <= now }

func (l lockout) Mend(s *counter.State, now int64) {
	if s.Log.LockEnds == 0 {
		l.slidingLog.Mend(s, now)
	} else if s.Log.LockEnds > counter.Latest(now)+l.LockFor {
		s.Log.LockEnds = now + l.LockFor
	}
}

func (l lockout) Read(s *counter.State, now int64) counter.Reading {
	switch {
	case l.locked(s, now):
		return counter.Reading{Used: int64(len(s.Log.Hits)), Reset: s.Log.LockEnds - now}
	case lockEnded(s, now):
		return counter.Reading{}
	default:
		return l.slidingLog.Read(s, now)
	}
}

func (l lockout) Wait(s *counter.State, cost, now int64) int64 {
	if l.locked(s, now) {
		return s.Log.LockEnds - now
	}
	return l.slidingLog.Wait(s, cost, now)
}

func (l lockout) Restart(s *counter.State, now int64) {
	if l.locked(s, now) {
		s.Log.LockEnds = max(s.Log.LockEnds, now+l.LockFor)
	}
}

func (l lockout) Charge(s *counter.State, it *counter.Item, now int64) int64 {
	if lockEnded(s, now) {
		s.Log.Hits = nil
	}
	stamp := l.slidingLog.Charge(s, it, now)
	if s.Log.LockEnds = 0; int64(len(s.Log.Hits)) >= l.Max {
		s.Log.LockEnds = now + l.LockFor
	}
	return stamp
}

func (l lockout) Refund(s *counter.State, it *counter.Item, now int64) int64 {
	if lockEnded(s, now) {
		return 0
	}
	removed := l.slidingLog.Refund(s, it, now)
	if removed > 0 && int64(len(s.Log.Hits)) < l.Max {
		s.Log.LockEnds = 0
	}
	return removed
}

func (l lockout) Resize(capacity int64, _ counter.Ratio) counter.Limit {
	l.Max = min(capacity, maxLog)
	return l
}

func (l lockout) Inherit(s *counter.State, last *counter.Standing, share func(int64) int64) {
	if last.Used == 0 || last.Remaining() > 0 {
		l.slidingLog.Inherit(s, last, share)
		return
	}
	s.Log.Hits = slices.Repeat([]int64{last.At}, int(share(last.Used)))
	s.Log.LockEnds = last.At + last.Reset
}
