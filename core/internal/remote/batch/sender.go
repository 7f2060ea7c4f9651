package batch

import (
	"context"
	"runtime"
)

// dispatch wakes or starts a sender if a flight may leave.
func (q *Queue[Job]) dispatch() {
	switch {
	case q.boarding || !q.cheapMayFly() && !q.costlyMayFly():
	case q.resting > 0:
		q.boarding = true
		q.resting--
		q.wake.Signal()
	case q.senders < maxSenders:
		q.boarding = true
		q.senders++
		q.cfg.Go(q.send)
	}
}

// send flies batches, and rests between them until the queue is idle. A new goroutine for
// each lone call would have to grow its stack, which takes a seventh of the call's CPU.
func (q *Queue[Job]) send() {
	q.mu.Lock()
	defer q.mu.Unlock()
	var s sender
	for q.flyAll(&s); q.watching; q.flyAll(&s) {
		q.resting++
		q.wake.Wait()
	}
	q.senders--
}

// flyAll flies batches for as long as one may leave.
func (q *Queue[Job]) flyAll(s *sender) {
	if q.crowd > MaxFlights && q.roundTrip < longTrip {
		q.mu.Unlock()
		runtime.Gosched() // Let the callers that are ready to run join this batch.
		q.mu.Lock()
	}
	q.boarding = false
	for q.cheapMayFly() || q.costlyMayFly() {
		if f := q.board(q.costlyMayFly()); f != nil {
			f.ctx, f.cancel = s.context()
			q.dispatch()
			q.mu.Unlock()
			q.cfg.Send(f)
			q.mu.Lock()
		}
	}
}

// sender is what a goroutine keeps from one flight to the next.
type sender struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// context returns the last flight's, unless that was cancelled. This and reusing the client's
// pipeline gain 5% in the benchmark of a fleet.
func (s *sender) context() (context.Context, context.CancelFunc) {
	if s.ctx == nil || s.ctx.Err() != nil {
		s.ctx, s.cancel = context.WithCancel(context.Background())
	}
	return s.ctx, s.cancel
}
