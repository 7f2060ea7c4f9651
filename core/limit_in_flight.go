package core

import (
	"cmp"
	"maps"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// InFlight allows at most Max units at once. The limiter renews a slot until
// [Limiter.Release] or the end of the context given to Allow. Its RetryAfter is
// only a hint, since nobody knows when a holder will finish.
type InFlight struct {
	_ struct{}

	// Max is the number of slots. A check takes as many as it costs.
	Max int64
	// Lease is how long a slot outlives its last renewal, as when its process
	// is killed. The default is 30 s.
	Lease time.Duration
}

func (f InFlight) describe(s *counter.Spec) error {
	lease := cmp.Or(f.Lease, 30*time.Second)
	s.Kind, s.Max, s.Args[0] = &inFlight, f.Max, micros(lease)
	return cmp.Or(checkCount("InFlight.Max", f.Max, maxCount), checkSpan("InFlight.Lease", lease))
}

// The state is the holders in Leases and the sum of their costs in A. No lease
// ends before B, and the last ends at Time.
var inFlight = counter.Kind{
	Code: 'i', Leases: true, Quiet: true,
	Check: checkInFlight, Refund: releaseLease,
	Hold: func(s *counter.State, it *counter.Item, now int64) {
		if s.Leases[it.Stamp].Ends > now {
			renewLease(s, it, now)
		}
	},
}

func checkInFlight(s *counter.State, it *counter.Item, now int64, _ counter.Op, charge bool) counter.Outcome {
	held := s.A
	if s.B <= now {
		for _, lease := range s.Leases {
			held -= lease.Cost * flag(lease.Ends <= now)
		}
	}
	o := counter.Outcome{Remaining: max(it.Max-held, 0), Reset: max(s.Time-now, 0)}
	if held+it.Cost > it.Max {
		o.Wait = min(it.Args[0], micros(time.Second))
	}
	if o.Wait > 0 || !charge {
		return o
	}
	if s.Leases == nil {
		s.Leases = make(map[int64]counter.Lease)
	}
	if s.B <= now {
		maps.DeleteFunc(s.Leases, func(_ int64, lease counter.Lease) bool { return lease.Ends <= now })
		boundLeases(s)
	}
	s.A = held + it.Cost
	renewLease(s, it, now)
	return counter.Outcome{Remaining: it.Max - s.A, Reset: s.Time - now, Stamp: it.Stamp}
}

func renewLease(s *counter.State, it *counter.Item, now int64) {
	ends := max(now+it.Args[0], s.Leases[it.Stamp].Ends)
	s.Leases[it.Stamp] = counter.Lease{Ends: ends, Cost: it.Cost}
	s.B, s.Time = min(cmp.Or(s.B, ends), ends), max(s.Time, ends)
	s.Keep(now, s.Time-now)
}

func releaseLease(s *counter.State, it *counter.Item, now int64) {
	lease := s.Leases[it.Stamp]
	if lease.Ends <= now {
		return
	}
	delete(s.Leases, it.Stamp)
	s.A -= lease.Cost
	if lease.Ends == s.Time {
		boundLeases(s)
	}
}

func boundLeases(s *counter.State) {
	s.B, s.Time = 0, 0
	for _, lease := range s.Leases {
		s.B, s.Time = min(cmp.Or(s.B, lease.Ends), lease.Ends), max(s.Time, lease.Ends)
	}
}
