// Package batch queues the calls for one Redis server, sends them in batches, and
// decides when Redis is late. It knows nothing of what a call means.
//
// No timer holds a call back: a lone call leaves at once, and a batch is whatever
// has queued while other batches were in flight.
package batch

import (
	"slices"
	"sync"
	"time"
)

const (
	// MaxWeight bounds a flight, and so how long its scripts hold Redis. A call
	// that is heavier still flies alone.
	MaxWeight = 250
	// heavy is the weight from which a call waits its turn behind the cheap ones.
	heavy = MaxWeight / 2
	// MaxFlights is the most round trips that are waited for at once.
	MaxFlights = 8
	// steadyFlights keeps Redis busy with one batch while Go fills the next.
	steadyFlights = 2
	// ripeBatch is enough calls that waiting for more would only leave Redis idle.
	ripeBatch = 64
	// longTrip is a round trip that is worth another connection to avoid waiting for.
	longTrip = 5 * time.Millisecond
	// maxSenders also counts the goroutines that are stuck in a read from a hung server.
	maxSenders = 20
)

// Config is what a [Queue] needs from its owner.
type Config[Job any] struct {
	// Timeout is the time that Redis gets to answer.
	Timeout time.Duration
	// ErrTimeout is the result of a call that Redis did not answer in that time.
	ErrTimeout error
	// ErrOverloaded is the result of a call that was still waiting at its Until.
	ErrOverloaded error
	// Send makes a flight's round trip on a goroutine of its own. It must call Land.
	Send func(*Flight[Job])
	// Late is told of one job of each round trip that timed out, before its callers are.
	Late func(Job)
	// Go starts a goroutine.
	Go func(func())
}

// Queue holds the calls for one server. It runs no goroutine while no call waits.
type Queue[Job any] struct {
	cfg   Config[Job]
	epoch time.Time

	mu            sync.Mutex
	cheap, costly []*Call[Job]
	flights       []*Flight[Job] // those that someone may wait for, oldest first
	airborne      int            // calls in flights
	crowd         int            // calls queued or in flights, when the last one landed
	senders       int
	resting       int // senders that wait on wake
	wake          sync.Cond
	boarding      bool // a sender is on its way to the queue
	spare         bool // a connection has been freed since the last flight left
	closed        error

	clock     fairClock
	watching  bool
	alarm     alarm
	heard     time.Duration // when Redis last answered
	roundTrip time.Duration // how long that answer took
	failing   bool          // a call has timed out since then
}

// New returns an empty queue.
func New[Job any](cfg Config[Job]) *Queue[Job] {
	q := &Queue[Job]{cfg: cfg, epoch: time.Now()}
	q.wake.L = &q.mu
	return q
}

func (q *Queue[Job]) now() time.Duration { return q.clock.read(time.Since(q.epoch)) }

// Submit queues a call. now saves reading the clock again.
func (q *Queue[Job]) Submit(c *Call[Job], now time.Time) {
	c.prepare()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed != nil {
		c.Finish(q.closed)
		return
	}
	q.startWatching()
	c.since = q.clock.read(now.Sub(q.epoch))
	q.setAlarm(c.Until)
	lane := q.lane(c.Costly || c.Weight >= heavy)
	*lane = append(*lane, c)
	q.dispatch()
}

func (q *Queue[Job]) lane(costly bool) *[]*Call[Job] {
	if costly {
		return &q.costly
	}
	return &q.cheap
}

// hasRoom lets only one flight at a time look for a new connection. Opening several at
// once would fill the client's pool with handshakes, and keep calls from those that work.
func (q *Queue[Job]) hasRoom() bool {
	return len(q.flights) < MaxFlights &&
		(q.spare || !slices.ContainsFunc(q.flights, func(f *Flight[Job]) bool { return !f.written }))
}

// cheapMayFly reports whether a batch of cheap calls should leave now, rather than
// wait for a flight to land and grow meanwhile.
func (q *Queue[Job]) cheapMayFly() bool {
	queued, flights := len(q.cheap), len(q.flights)
	if queued == 0 || !q.hasRoom() {
		return false
	}
	// A few callers are not worth batching. Nor are some more, if the wait would be long.
	callers := max(q.crowd, q.airborne+queued)
	tooFewToBatch := callers <= MaxFlights || callers <= ripeBatch && q.roundTrip >= longTrip
	return flights < steadyFlights || tooFewToBatch || queued >= ripeBatch
}

// costlyMayFly allows one costly flight at a time, so that a cheap call never finds
// more than one ahead of it in Redis.
func (q *Queue[Job]) costlyMayFly() bool {
	return len(q.costly) > 0 && q.hasRoom() &&
		!slices.ContainsFunc(q.flights, func(f *Flight[Job]) bool { return f.costly })
}

// board takes the next batch from a lane. It returns nil if nobody wanted one.
func (q *Queue[Job]) board(costly bool) *Flight[Job] {
	lane := q.lane(costly)
	calls := make([]*Call[Job], 0, min(len(*lane), MaxWeight))
	weight, taken := 0, 0
	for _, c := range *lane {
		if len(calls) > 0 && weight+c.Weight > MaxWeight {
			break
		}
		taken++
		// In this order, a caller that abandons the call now either stops it or sees it boarded.
		if c.boarded.Store(true); c.wanted() {
			calls, weight = append(calls, c), weight+c.Weight
		}
	}
	if *lane = slices.Delete(*lane, 0, taken); len(calls) == 0 {
		return nil
	}
	f := &Flight[Job]{Calls: calls, queue: q, costly: costly, tookOff: q.now(), heard: q.heard}
	q.flights, q.airborne, q.spare = append(q.flights, f), q.airborne+len(calls), false
	return f
}

// Reject fails the queued calls whose job meets the condition.
func (q *Queue[Job]) Reject(err error, condition func(Job) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.remove(func(c *Call[Job]) bool { return condition(c.Job) }) {
		c.Finish(err)
	}
}

// Close fails the calls that have not left, and every later one, with err.
func (q *Queue[Job]) Close(err error) {
	q.mu.Lock()
	q.closed = err
	for _, f := range slices.Clone(q.flights) {
		if !f.written {
			q.recall(f, f.Calls)
			f.cancel()
		}
	}
	q.mu.Unlock()
	q.Reject(err, func(Job) bool { return true })
}

// remove takes out the queued calls that meet the condition.
func (q *Queue[Job]) remove(condition func(*Call[Job]) bool) (removed []*Call[Job]) {
	for _, lane := range []*[]*Call[Job]{&q.cheap, &q.costly} {
		*lane = slices.DeleteFunc(*lane, func(c *Call[Job]) bool {
			met := condition(c)
			if met {
				c.finishLate(ErrUnsent)
				removed = append(removed, c)
			}
			return met
		})
	}
	return removed
}
