package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// receipt is one call on its way through the limiter, and afterwards the record
// of what it charged. Copies of a Decision share it, so a refund happens once.
type receipt struct {
	limiter *Limiter
	items   []counter.Item
	results []Result

	counted   counter.Set   // those that a store is asked about
	local     counter.Set   // those that this process answered
	unchecked counter.Set   // those let through by FailOpen
	charged   atomic.Uint32 // a counter.Set: those not yet refunded
	renewal   *renewal

	cached bool
	outage error

	// Most calls have one check, and so need one allocation.
	oneItem   [1]counter.Item
	oneResult [1]Result
}

// prepare validates a call.
func (l *Limiter) prepare(checks []Check) (*receipt, error) {
	if l.closed.Load() {
		return nil, ErrClosed
	}
	if len(checks) > counter.MaxItems {
		return nil, fmt.Errorf("%w call: it has %d checks, and the most is %d", ErrInvalid, len(checks), counter.MaxItems)
	}
	r := &receipt{limiter: l}
	if len(checks) == 1 {
		r.items, r.results = r.oneItem[:], r.oneResult[:]
	} else {
		r.items, r.results = make([]counter.Item, len(checks)), make([]Result, len(checks))
	}
	for i := range checks {
		it := &r.items[i]
		if err := checks[i].fill(it); err != nil {
			return nil, err
		}
		for j := range i {
			if r.items[j].ID == it.ID {
				return nil, invalidCheck(it.Name, errors.New("its Name and Key give the same counter twice in one call"))
			}
		}
		if it.Kind != &unlimited {
			r.counted |= 1 << i
		}
		if it.Kind.Leases {
			it.Stamp = 1 + rand.Int64N(1<<52)
		}
	}
	return r, nil
}

// afford refuses a cost above capacity. A shadow's is only reported as denied.
func (r *receipt) afford() (Decision, error) {
	for i := range r.items {
		if it := &r.items[i]; unaffordable(it) {
			if !it.Shadow {
				return Decision{Result: Result{Name: it.Name, Max: it.Max}}, costError(it)
			}
			r.counted &^= 1 << i
		}
	}
	return Decision{}, nil
}

func (r *receipt) denied() bool { return r.counted.Where(r.items, (*counter.Item).Denies) != 0 }

func (r *receipt) decision() Decision {
	var strictest *Result
	for i := range r.items {
		it, result := &r.items[i], &r.results[i]
		*result = Result{
			Name: it.Name, Allowed: it.Wait == 0 && !unaffordable(it), Max: it.Max, Remaining: it.Remaining,
			RetryAfter: time.Duration(it.Wait) * time.Microsecond,
			ResetAfter: time.Duration(it.Reset) * time.Microsecond,
		}
		if it.Shadow || r.unchecked.Has(i) || it.Kind.Quiet && result.Allowed {
			continue
		}
		if strictest == nil || result.stricterThan(strictest) {
			strictest = result
		}
	}
	d := Decision{Result: Result{Allowed: true}, Results: r.results, Degraded: r.outage != nil, receipt: r}
	if strictest != nil {
		d.Result = *strictest
	}
	return d
}
