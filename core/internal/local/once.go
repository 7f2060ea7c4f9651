package local

import (
	"math/rand/v2"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// idLife is how long Redis remembers a write-back. Credit goes back all day long, so its ids
	// are kept for less.
	idLife, creditIDLife = 10 * time.Minute, time.Minute
	// latePatience is how long a late reply is waited for, before the write-back is sent again.
	latePatience = time.Second
)

// newOnce returns an id for the write-back of a charge. A slot has a name of its own, and needs none.
func newOnce(c *counter.Charge, it *counter.Item) *counter.Once {
	switch {
	case it.Storage == counter.InSlots:
		return nil
	case c.Credit:
		return &counter.Once{ID: rand.Uint64(), Life: creditIDLife}
	default:
		return &counter.Once{ID: rand.Uint64(), Life: idLife}
	}
}

// mayRepeat reports whether a write-back of some age still has its id in Redis, if it was counted.
func mayRepeat(once *counter.Once, age time.Duration) bool { return age < once.Life*9/10 }

// doubt is a write-back that Redis may or may not have counted. It is sent again, with the same id.
type doubt struct {
	request
	again time.Duration
}

func (a *account) doubt(r *request, late bool) {
	d := doubt{*r, r.asked}
	if late {
		d.again += latePatience
	}
	if a.doubts == nil {
		a.doubts = make(map[*counter.Charge]doubt)
	}
	a.doubts[r.charge] = d
}
