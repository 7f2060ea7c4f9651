package core

import (
	"cmp"
	"maps"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// InFlight allows at most Max units at once. The limiter renews a slot until
// [Limiter.Release], however its context ends. A slot whose [Decision] is dropped
// lapses, a Lease after the garbage collector has found it. Its RetryAfter is only a
// hint, since nobody knows when a holder will finish.
type InFlight struct {
	_ struct{}

	// Max is the number of slots. A check takes as many as it costs.
	Max int64
	// Lease is how long a slot outlives its last renewal, as when its process
	// is killed. The default is 30 s.
	Lease time.Duration
}

func (f InFlight) arithmetic() (counter.Limit, *FieldError) {
	lease := cmp.Or(f.Lease, 30*time.Second)
	return inFlight{Max: f.Max, Lease: micros(lease)},
		cmp.Or(checkCount("InFlight.Max", f.Max, maxCount), checkSpan("InFlight.Lease", lease))
}

var inFlightKind = register[InFlight, inFlight](counter.Kind{Type: "in_flight", Code: 'i', Storage: counter.InSlots, Quiet: true})

// inFlight knows each holder by the stamp that the limiter chose for it.
type inFlight struct {
	Max   int64 `json:"max"`
	Lease int64 `json:"lease"`
}

func (l inFlight) Shape() counter.Shape { return counter.Shape{Kind: inFlightKind, Max: l.Max} }

func (l inFlight) LeaseLength() int64 { return l.Lease }

func (inFlight) Read(s *counter.State, now int64) counter.Reading {
	if s.Slots == nil {
		return counter.Reading{}
	}
	r := counter.Reading{Used: s.Slots.Held, Reset: max(s.Slots.LastEnds-now, 0)}
	if s.Slots.FirstEnds <= now { // Only a Peek finds lapsed holders, since it does not sweep.
		for _, lease := range s.Slots.Leases {
			if lease.Ends <= now {
				r.Used -= lease.Cost
			}
		}
	}
	return r
}

func (l inFlight) Terms(int64) counter.Terms { return counter.Terms{l.Max, l.Lease} }

// Wait is only a hint, since nobody knows when a holder will finish.
func (l inFlight) Wait(*counter.State, int64, int64) int64 { return min(l.Lease, counter.Second) }

func (inFlight) Sweep(s *counter.State, now int64) {
	if s.Slots != nil && s.Slots.FirstEnds <= now {
		maps.DeleteFunc(s.Slots.Leases, func(_ int64, lease counter.Lease) bool { return lease.Ends <= now })
		recount(s.Slots)
	}
}

// recount works out the slots' sum and bounds from their leases.
func recount(slots *counter.Slots) {
	*slots = counter.Slots{Leases: slots.Leases}
	for _, lease := range slots.Leases {
		slots.Held += lease.Cost
		stretch(slots, lease.Ends)
	}
}

// stretch widens the slots' bounds to take in a lease's end.
func stretch(slots *counter.Slots, ends int64) {
	slots.FirstEnds, slots.LastEnds = min(cmp.Or(slots.FirstEnds, ends), ends), max(slots.LastEnds, ends)
}

// lease starts or renews the item's lease.
func (l inFlight) lease(slots *counter.Slots, it *counter.Item, now int64) {
	ends := max(now+l.Lease, slots.Leases[it.Stamp].Ends)
	slots.Leases[it.Stamp] = counter.Lease{Ends: ends, Cost: it.Cost}
	stretch(slots, ends)
}

func holds(s *counter.State, it *counter.Item, now int64) bool {
	return s.Slots != nil && s.Slots.Leases[it.Stamp].Ends > now
}

func (l inFlight) Charge(s *counter.State, it *counter.Item, now int64) int64 {
	if s.Slots == nil {
		s.Slots = &counter.Slots{Leases: make(map[int64]counter.Lease)}
	}
	s.Slots.Held += it.Cost
	l.lease(s.Slots, it, now)
	return it.Stamp
}

func (l inFlight) Renew(s *counter.State, it *counter.Item, now int64) {
	if holds(s, it, now) {
		l.lease(s.Slots, it, now)
	}
}

func (inFlight) Refund(s *counter.State, it *counter.Item, now int64) int64 {
	if !holds(s, it, now) {
		return 0
	}
	lease := s.Slots.Leases[it.Stamp]
	delete(s.Slots.Leases, it.Stamp)
	if s.Slots.Held -= lease.Cost; lease.Ends == s.Slots.LastEnds {
		recount(s.Slots)
	}
	return lease.Cost
}

func (l inFlight) Resize(capacity int64, _ counter.Ratio) counter.Limit {
	l.Max = min(capacity, maxCount)
	return l
}

// Inherit takes nothing over: the slots that Redis last saw held are soon released.
func (inFlight) Inherit(*counter.State, *counter.Standing, func(int64) int64) {}
