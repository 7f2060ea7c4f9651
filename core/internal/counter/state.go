package counter

// State is a counter in this process. The zero State is an empty counter.
type State struct {
	// Time, A and B are a record, as in records.lua.
	Time, A, B int64
	// Hits is a hit log, as in hit_log.lua.
	Hits []int64
	// Leases are the holders of slots, by stamp.
	Leases map[int64]Lease
	// Expires is when the state may be forgotten.
	Expires int64
}

// Lease is one holder's slots.
type Lease struct{ Ends, Cost int64 }

// Save replaces the record with one that matters for life more.
func (s *State) Save(time, a, b, now, life int64) {
	s.Time, s.A, s.B = time, a, b
	s.Keep(now, life)
}

// Keep sets the expiry that Redis would give state that matters for life more.
func (s *State) Keep(now, life int64) {
	const second = 1_000_000
	s.Expires = now + (life+second-1)/second*second + second
}
