package core

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// renewals keeps the leases of InFlight slots from ending. A held slot costs a
// timer, not a goroutine.
type renewals struct {
	mu      sync.Mutex
	running map[*renewal]struct{}
	stopped bool
}

type renewal struct{ timer *time.Timer }

// held returns the slots that the call has not released.
func (r *receipt) held() counter.Set { return counter.Set(r.charged.Load()).Where(r.items, leases) }

// start renews the call's slots, if it has any, until they are released or ctx ends.
func (rs *renewals) start(ctx context.Context, r *receipt) {
	held := r.held()
	if held == 0 {
		return
	}
	// At a third of the lease, one renewal can fail without losing the slot.
	every := time.Duration(math.MaxInt64)
	for i := range held.All() {
		every = min(every, time.Duration(r.items[i].Args[0])*time.Microsecond/3)
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.stopped {
		return
	}
	if rs.running == nil {
		rs.running = make(map[*renewal]struct{})
	}
	this := &renewal{}
	r.renewal, rs.running[this] = this, struct{}{}
	this.timer = time.AfterFunc(every, func() {
		if ctx.Err() != nil {
			rs.stop(this)
			return
		}
		// The store logs an outage, and the next renewal tries again.
		_, _, _ = r.limiter.settle(ctx, counter.Hold, r, r.held())
		rs.mu.Lock()
		defer rs.mu.Unlock()
		if _, running := rs.running[this]; running {
			this.timer.Reset(every)
		}
	})
}

func (rs *renewals) stop(this *renewal) {
	if this == nil {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	this.timer.Stop()
	delete(rs.running, this)
}

func (rs *renewals) stopAll() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for each := range rs.running {
		each.timer.Stop()
	}
	rs.running, rs.stopped = nil, true
}
