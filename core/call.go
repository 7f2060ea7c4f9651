package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// call is a set of checks on its way through the limiter. Calls are pooled, so
// nothing may keep one after done.
type call struct {
	items []counter.Item

	counted   counter.Set // those that a store is asked about
	local     counter.Set // those that this process answered
	unchecked counter.Set // those let through by FailOpen
	charged   counter.Set

	cached bool
	outage error
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall() *call { return calls.Get().(*call) }

func (c *call) done() {
	clear(c.items)
	*c = call{items: c.items[:0]}
	calls.Put(c)
}

// prepare validates checks and makes them the call's items.
func (l *Limiter) prepare(c *call, checks []Check) error {
	if l.closed.Load() {
		return ErrClosed
	}
	if len(checks) > counter.MaxItems {
		return fmt.Errorf("%w call: it has %d checks, and the most is %d", ErrInvalid, len(checks), counter.MaxItems)
	}
	c.items = slices.Grow(c.items, len(checks))[:len(checks)]
	for i := range checks {
		it := &c.items[i]
		if err := checks[i].fill(it); err != nil {
			return err
		}
		for j := range i {
			if c.items[j].ID == it.ID {
				return invalidCheck(it.Name, errors.New("its Name and Key give the same counter twice in one call"))
			}
		}
		if it.Kind != &unlimited {
			c.counted |= 1 << i
		}
		if it.Kind.Leases {
			it.Stamp = 1 + rand.Int64N(1<<52)
		}
	}
	return nil
}

// afford refuses a cost above capacity. A shadow's is only reported as denied.
func (c *call) afford(d *Decision) error {
	for i := range c.items {
		if it := &c.items[i]; unaffordable(it) {
			if !it.Shadow {
				d.Name, d.Max = it.Name, it.Max
				return costError(it)
			}
			c.counted &^= 1 << i
		}
	}
	return nil
}

func (c *call) denied() bool { return c.counted.Where(c.items, (*counter.Item).Denies) != 0 }

// report writes the call's outcomes to d.
func (c *call) report(d *Decision) {
	if d.Results == nil {
		d.Results = make([]Result, len(c.items))
	}
	d.Allowed, d.Degraded = true, c.outage != nil
	var strictest *Result
	for i := range c.items {
		it, r := &c.items[i], &d.Results[i]
		r.Name, r.Allowed, r.Max, r.Remaining = it.Name, it.Wait == 0 && !unaffordable(it), it.Max, it.Remaining
		r.RetryAfter, r.ResetAfter = time.Duration(it.Wait)*time.Microsecond, time.Duration(it.Reset)*time.Microsecond
		if it.Shadow || c.unchecked.Has(i) || it.Kind.Quiet && r.Allowed {
			continue
		}
		if strictest == nil || r.stricterThan(strictest) {
			strictest = r
		}
	}
	if strictest != nil {
		d.Result = *strictest
	}
}
