package core

import "github.com/weir/weir/core/internal/counter"

// Blocklist charges nothing, and denies only while [Limiter.Block] is in force
// for the check's Name and Key.
type Blocklist struct{ _ struct{} }

func (Blocklist) describe(s *counter.Spec) error {
	s.Kind = &blocklist
	return nil
}

// The state is the block's end, in Time.
var blocklist = counter.Kind{
	Code: 'x', Record: true, Locks: true, Quiet: true,
	Check: func(s *counter.State, _ *counter.Item, now int64, _ counter.Op, _ bool) counter.Outcome {
		left := max(s.Time-now, 0)
		return counter.Outcome{Reset: left, Wait: left}
	},
	Hold: func(s *counter.State, it *counter.Item, now int64) {
		s.Save(now+it.Args[0], 0, 0, now, it.Args[0])
	},
}
