package core

import (
	"cmp"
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

func (l Lockout) describe(s *counter.Spec) error {
	s.Kind, s.Max, s.Per = &lockout, l.Max, micros(l.Per)
	s.Args, s.Restarts = [2]int64{micros(l.LockFor), flag(l.Extend)}, l.Extend
	return cmp.Or(
		checkCount("Lockout.Max", l.Max, maxLog),
		checkSpan("Lockout.Per", l.Per),
		checkSpan("Lockout.LockFor", l.LockFor),
	)
}

// The state is a log in Hits, and the end of its lock, if any, in Time.
var lockout = counter.Kind{Code: 'k', Logs: true, Locks: true, Check: checkLockout, Refund: refundLockout}

func checkLockout(s *counter.State, it *counter.Item, now int64, op counter.Op, charge bool) counter.Outcome {
	hits, lockFor := s.Hits, it.Args[0]
	if s.Time > now && int64(len(hits)) >= it.Max {
		if it.Restarts && op == counter.Allow && now+lockFor > s.Time {
			s.Save(now+lockFor, 0, 0, now, lockFor)
		}
		return counter.Outcome{Reset: s.Time - now, Wait: s.Time - now}
	}
	if lockEnded(s, now) {
		hits = nil
	}
	o := checkHits(s, hits, it, now, charge)
	if charge && o.Wait == 0 {
		s.Time = 0
		if o.Remaining == 0 {
			s.Save(now+lockFor, 0, 0, now, lockFor)
			o.Reset = lockFor
		}
	}
	return o
}

func lockEnded(s *counter.State, now int64) bool { return s.Time != 0 && s.Time <= now }

func refundLockout(s *counter.State, it *counter.Item, now int64) {
	if lockEnded(s, now) || !removeHits(s, it) || s.Time == 0 || int64(len(s.Hits)) >= it.Max {
		return
	}
	var life int64
	if n := len(s.Hits); n > 0 {
		life = max(s.Hits[n-1]+it.Per-now, 0)
	}
	s.Save(0, 0, 0, now, life)
}
