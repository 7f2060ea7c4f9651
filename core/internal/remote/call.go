package remote

import (
	"sync/atomic"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// A call leaves the waiting state once, and whoever moves it owns its result.
const (
	waiting   int32 = iota
	answered        // by a worker, which then lets go of it
	failed          // by the watchdog, the breaker or Close; a worker may still read it
	cancelled       // by its caller
)

// call is the part of an operation that one script runs atomically. It holds
// copies of the items, because it can outlive its caller's wait.
type call struct {
	op       counter.Op
	items    []counter.Item
	keys     []string
	members  counter.Set // where the items stand in the caller's slice
	tag      tag
	deadline time.Duration // on the store's clock
	alone    bool          // shares its script with no other call
	insists  bool          // is sent even while the breaker is open
	node     *node

	row int // of its first check, in the script's plan
	// stale says that Redis's clock was outside the window that a Quota came
	// with, so that nothing was charged. The next try takes the window of staleAt.
	stale   bool
	staleAt int64
	sent    bool
	state   atomic.Int32
	err     error
	done    chan struct{}
}

// claim takes the call out of the waiting state, unless another has.
func (c *call) claim(state int32) bool { return c.state.CompareAndSwap(waiting, state) }

// wake hands a claimed call back to its caller.
func (c *call) wake(err error) {
	c.err = err
	c.done <- struct{}{}
}

// finish claims the call and wakes its caller, and reports whether it could.
func (c *call) finish(state int32, err error) bool {
	claimed := c.claim(state)
	if claimed {
		c.wake(err)
	}
	return claimed
}

// wanted reports whether a queued call should still be sent. A refund is owed
// even when nobody waits for it.
func (c *call) wanted() bool {
	state := c.state.Load()
	return state == waiting || state == cancelled && c.op == counter.Refund
}

// weight is the call's share of a batch: about its work in Redis, in records.
func (c *call) weight() int {
	weight := len(c.items)
	for i := range c.items {
		if it := &c.items[i]; it.Kind.Logs {
			weight += 1 + int(it.Cost/32)
		} else if it.Kind.Leases {
			weight += 3
		}
	}
	return weight
}

// orphans returns what to give back of a call that was charged after its caller
// stopped waiting: everything if it cancelled, and otherwise the slots, which
// nobody would release.
func (c *call) orphans() counter.Set {
	if c.op != counter.Allow || c.stale {
		return 0
	}
	charged := counter.Set(1<<len(c.items) - 1).Charged(c.items)
	if c.state.Load() == cancelled {
		return charged
	}
	return charged.Where(c.items, func(it *counter.Item) bool { return it.Kind.Leases })
}
