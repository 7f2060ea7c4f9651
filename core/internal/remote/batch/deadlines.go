package batch

import (
	"runtime"
	"slices"
	"time"
)

const (
	// stepsPerTimeout is how often the watcher must get its turn before Redis is late.
	stepsPerTimeout = 16
	longestStep     = 10 * time.Millisecond
	// handshakeTrips is what a new connection takes: TCP, TLS and the client's greetings.
	handshakeTrips = 6
)

func (q *Queue[Job]) step() time.Duration { return min(q.cfg.Timeout/stepsPerTimeout+1, longestStep) }

func (q *Queue[Job]) startWatching() {
	if !q.watching {
		q.watching = true
		q.clock.advance(time.Since(q.epoch), q.step())
		q.cfg.Go(q.watch)
	}
}

// watch drives the clock and enforces the timeout, until no call is left. The
// Redis client cannot do that: once it is reading, it ignores a context.
func (q *Queue[Job]) watch() {
	for pause, watching := q.step(), true; watching; {
		time.Sleep(pause)
		// A timer jumps the scheduler's line. This goes to its back, as a reply does.
		runtime.Gosched()

		q.mu.Lock()
		flights := len(q.flights)
		s := q.sweep()
		pause, watching = s.next-s.now, len(q.cheap)+len(q.costly)+len(q.flights) > 0
		q.clock.advance(time.Since(q.epoch), pause)
		if q.watching = watching; !watching {
			q.alarm.stop()
			q.resting = 0
			q.wake.Broadcast()
		}
		changed := len(s.late)+len(s.expired) > 0 || len(q.flights) < flights
		q.mu.Unlock()

		if changed {
			q.cfg.Go(func() { q.report(s) })
		}
	}
}

// report runs apart from the watcher, because Late logs, and a log handler may be slow
// or make a call of its own.
func (q *Queue[Job]) report(s *sweep[Job]) {
	for _, job := range s.late {
		q.cfg.Late(job)
	}
	for _, c := range s.expired {
		c.done <- q.cfg.ErrTimeout
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dispatch()
}

// sweep is one look at all the deadlines.
type sweep[Job any] struct {
	now, next time.Duration
	late      []Job        // one for each round trip that timed out
	expired   []*Call[Job] // abandoned, but not yet woken
}

// passed reports whether a deadline has passed, and otherwise plans to look again by then.
func (s *sweep[Job]) passed(deadline time.Duration) bool {
	if deadline > s.now {
		s.next = min(s.next, deadline)
	}
	return deadline <= s.now
}

func (s *sweep[Job]) expire(calls []*Call[Job]) {
	for _, c := range calls {
		if c.Abandon() {
			s.expired = append(s.expired, c)
		}
	}
}

func (q *Queue[Job]) sweep() *sweep[Job] {
	now := q.now()
	s := &sweep[Job]{now: now, next: now + q.step()}
	for _, f := range slices.Clone(q.flights) {
		q.sweepFlight(s, f)
	}
	// While the flights ahead of it are in time, a queued call has nothing to blame Redis for.
	if q.failing || len(q.flights) == 0 {
		overdue := q.remove(func(c *Call[Job]) bool { return s.passed(max(c.since, q.heard) + q.cfg.Timeout) })
		if len(overdue) > 0 {
			s.late = append(s.late, overdue[0].Job)
			s.expire(overdue)
		}
	}
	return s
}

// sweepFlight expires the flight's overdue calls. One that its caller has abandoned
// counts too: it shows just as well that Redis is not answering.
func (q *Queue[Job]) sweepFlight(s *sweep[Job], f *Flight[Job]) {
	var overdue, inTime []*Call[Job]
	for _, c := range f.Calls {
		if s.passed(q.deadline(f, c)) {
			overdue = append(overdue, c)
		} else {
			inTime = append(inTime, c)
		}
	}
	if len(overdue) == 0 {
		return
	}
	if !f.foundLate {
		s.late = append(s.late, overdue[0].Job)
	}
	f.foundLate, q.failing = true, true
	s.expire(overdue)
	if !f.written {
		q.recall(f, inTime)
	}
	if f.recalled || len(inTime) == 0 {
		f.cancel() // It may still be waiting for a connection.
		q.forget(f)
	}
}

// deadline returns when Redis is late with a call in flight. Opening a connection
// takes round trips of its own, so that time is excused: all of it once the
// connection works, and until then as much as it should take.
func (q *Queue[Job]) deadline(f *Flight[Job], c *Call[Job]) time.Duration {
	began, excused := max(c.since, f.heard), c.Patience
	if f.written {
		excused = max(f.wroteAt-max(f.tookOff, began), 0)
	} else if !q.failing {
		excused = max(excused, handshakeTrips*q.roundTrip)
	}
	return began + excused + q.cfg.Timeout
}
