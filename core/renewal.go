package core

import (
	"context"
	"math"
	"slices"
	"time"
	"weak"

	"github.com/weir/weir/core/internal/counter"
)

// startRenewal keeps the leases of a receipt's slots from ending until they are released.
// A held slot costs a timer, not a goroutine. The timer does not keep the receipt alive, so
// the slots of a Decision that was dropped lapse.
func (r *receipt) startRenewal(items []counter.Item) {
	// At a third of the lease, one renewal can fail without losing the slot.
	every := time.Duration(math.MaxInt64)
	for i := range items {
		if leaser, ok := items[i].Limit.(counter.Leaser); ok {
			every = min(every, duration(leaser.LeaseLength())/3)
		}
	}
	held := weak.Make(r)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renewal = time.AfterFunc(every, func() {
		if r := held.Value(); r != nil && !r.limiter.closed.Load() && r.renew() {
			r.renewal.Reset(every)
		}
	})
}

// holdsSlots reports whether any has not been released. The receipt is locked.
func (r *receipt) holdsSlots() bool {
	return slices.ContainsFunc(r.lines, func(ln line) bool { return ln.slot && ln.open })
}

// renew extends the leases of the slots that are held, and reports whether there are any.
func (r *receipt) renew() bool {
	var items []counter.Item
	var charges []counter.Charge
	r.mu.Lock()
	for i := range r.lines {
		if ln := &r.lines[i]; ln.slot && len(ln.charges) > 0 {
			items, charges = append(items, ln.item()), append(charges, ln.charges[0])
		}
	}
	r.mu.Unlock()
	r.limiter.override(context.Background(), counter.OpRenew, items)
	r.limiter.store.Renew(items, charges)
	return len(items) > 0
}
