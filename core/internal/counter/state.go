package counter

import (
	"encoding/binary"
	"strconv"
)

// State is a counter in this process. The zero State is an empty counter. A limit
// uses the part that its [Storage] names.
type State struct {
	Record
	Log   Log
	Slots *Slots
	Pages map[Month]*Page
}

// Record is a time and two counts, whose meaning each limit type gives.
type Record struct{ Time, A, B int64 }

// Log is a hit log, as in lua/hit_log.lua.
type Log struct {
	// Hits has one time for each unit, oldest first.
	Hits []int64
	// LockEnds is the end of a Lockout's lock, or zero.
	LockEnds int64
}

// Slots is the holders of an InFlight limit.
type Slots struct {
	// Leases are the holders, by stamp.
	Leases map[int64]Lease
	// Held is the sum of their costs.
	Held int64
	// No lease ends before FirstEnds, and the last ends at LastEnds.
	FirstEnds, LastEnds int64
}

// Lease is one holder's slots.
type Lease struct{ Ends, Cost int64 }

// ParseRecord is the twin of lua/record_decode.lua, which describes the
// format. A value that is not a record counts as empty.
func ParseRecord(value string) Record {
	const fixed, longest = 12, 27
	if len(value) < fixed || len(value) > longest || value[0] > 31 {
		return Record{}
	}
	counts := int64(binary.BigEndian.Uint64([]byte(value[4:fixed])) & (1<<40 - 1))
	r := Record{Time: int64(binary.BigEndian.Uint64([]byte(value[:8])) >> 8), A: counts >> 26, B: counts & (1<<26 - 1)}
	if len(value) > fixed {
		high, err := strconv.ParseUint(value[fixed:], 10, 64)
		if err != nil {
			return Record{}
		}
		r.A, r.B = r.A+int64(high>>20<<14), r.B+int64(high&(1<<20-1)<<26)
	}
	return r
}
