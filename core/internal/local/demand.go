package local

import (
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// beat is the span over which demand is measured, and so about how long credit should last.
	beat = 250 * time.Millisecond
	// hotCalls in one beat make a counter hot. A quieter one would often leave credit
	// unused, and giving that back costs a round trip.
	hotCalls = 16
)

// demand is what has been asked of a counter, in this beat and in the one before.
type demand struct {
	current, earlier asked
	began            time.Duration // of this beat
}

type asked struct{ calls, units int64 }

func (d *demand) add(units int64, now time.Duration) {
	if age := now - d.began; age >= 2*beat {
		*d = demand{began: now}
	} else if age >= beat {
		*d = demand{earlier: d.current, began: now}
	}
	d.current = asked{d.current.calls + 1, counter.Add(d.current.units, units)}
}

// expected returns the units that a whole beat is likely to need, or zero if the counter is
// not hot. Early in a beat, what has been asked for so far is scaled up, so that a counter
// which has just become hot is soon served from credit.
func (d *demand) expected(now time.Duration) int64 {
	const mostScaled = 8
	if max(d.current.calls, d.earlier.calls) < hotCalls {
		return 0
	}
	scale := beat / max(min(now-d.began, beat), beat/mostScaled)
	return max(d.current.units*int64(scale), d.earlier.units)
}
