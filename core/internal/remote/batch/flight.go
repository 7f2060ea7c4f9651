package batch

import (
	"context"
	"slices"
	"time"
)

// Flight is one round trip, with the calls that share it.
type Flight[Job any] struct {
	Calls []*Call[Job]

	queue  *Queue[Job]
	ctx    context.Context
	cancel context.CancelFunc
	costly bool

	// The queue's lock guards the rest. Times are on the queue's clock.
	tookOff   time.Duration
	wroteAt   time.Duration
	heard     time.Duration // the last answer that this flight was waiting behind
	written   bool
	recalled  bool
	foundLate bool
}

// Context ends if nobody waits for the flight any more before it has landed.
func (f *Flight[Job]) Context() context.Context { return f.ctx }

// MayWrite must be asked just before the flight's bytes go to a connection. If it
// says no, the queue has taken the calls back, and none of them may run.
func (f *Flight[Job]) MayWrite() bool {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if !f.written && !f.recalled {
		f.written, f.wroteAt = true, q.now()
		q.dispatch()
	}
	return f.written
}

// Heard notes an answer after which the flight goes on, such as a request for the
// script's source. Redis gets the whole timeout again for the next one.
func (f *Flight[Job]) Heard() {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hear(f)
}

// Landing says how a flight ended.
type Landing struct {
	// Recalled says that the queue has taken the calls back. Leave them alone.
	Recalled bool
	// Late says that the queue has already reported the flight as late.
	Late bool
}

// Land ends the flight. The sender then finishes each call, unless it was recalled.
func (f *Flight[Job]) Land(answered bool) Landing {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if answered && !f.recalled {
		if f.written && !f.foundLate {
			q.roundTrip = q.now() - f.wroteAt
		}
		q.hear(f)
		q.forget(f)
		q.spare = true
		q.recallSlowToConnect()
	}
	if !f.written && !f.recalled {
		f.unboard()
	}
	q.forget(f)
	q.dispatch()
	return Landing{Recalled: f.recalled, Late: f.foundLate}
}

// recallSlowToConnect runs when a flight has just freed a working connection. Calls
// that are still waiting for a new one are better off with that. Their old flight
// goes on without them, and leaves its connection in the pool.
func (q *Queue[Job]) recallSlowToConnect() {
	for _, f := range slices.Backward(slices.Clone(q.flights)) {
		if !f.written && q.heard-f.tookOff >= max(q.roundTrip/2, longTrip) {
			q.recall(f, f.Calls)
		}
	}
}

// recall takes back a flight that has not been written, so that none of its calls
// can have run. Those that are given get another flight.
func (q *Queue[Job]) recall(f *Flight[Job], again []*Call[Job]) {
	f.recalled = true
	f.unboard()
	q.forget(f)
	for _, c := range f.Calls {
		if c.wanted() {
			c.recalled = true
		}
	}
	lane := q.lane(f.costly)
	*lane = slices.Insert(*lane, 0, again...)
}

// unboard notes that none of the flight's calls reached Redis.
func (f *Flight[Job]) unboard() {
	for _, c := range f.Calls {
		c.boarded.Store(false)
	}
}

// hear restarts the timeout of the queued calls, and of f and the flights behind
// it. Those ahead of it gain nothing, or a dead connection would never be noticed.
func (q *Queue[Job]) hear(f *Flight[Job]) {
	q.heard, q.failing = q.now(), false
	if i := slices.Index(q.flights, f); i >= 0 {
		for _, behind := range q.flights[i:] {
			behind.heard = q.heard
		}
	}
}

// forget stops counting f among the flights.
func (q *Queue[Job]) forget(f *Flight[Job]) {
	if i := slices.Index(q.flights, f); i >= 0 {
		q.flights = slices.Delete(q.flights, i, i+1)
		q.crowd = q.airborne + len(q.cheap)
		q.airborne -= len(f.Calls)
	}
}
