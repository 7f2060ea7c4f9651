package remote

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxBatch bounds the weight of a flight, and so how long one script holds
	// Redis. The plan's one-byte indexes need it below 256.
	maxBatch = 250
	// steadyFlights keeps Redis busy with one batch while Go fills the next.
	steadyFlights = 2
	// ripeBatch is enough calls that waiting for more would only leave Redis idle.
	ripeBatch = 64
	// maxFlights is how many go at once when callers are too few to be worth
	// batching, or when ripe batches are waiting.
	maxFlights = 8
	// maxWorkers also counts those stuck in a read from a hung server.
	maxWorkers = 20
)

// node queues the calls for one Redis server, and sends them in batches. No
// timer holds a call back: a batch is whatever has queued while others flew.
type node struct {
	store *Store
	addr  string
	skew  atomic.Int64 // Redis's clock minus ours, in microseconds

	mu       sync.Mutex
	queue    []*call
	flights  []*flight // those that someone still waits for
	airborne int       // calls in flights
	crowd    int       // calls queued or in flights, when the last one landed
	workers  int
	idle     []chan bool
	waking   bool // a worker is on its way to the queue
	closed   bool
	watchdog watchdog
	breaker  breaker
}

// flight is one round trip.
type flight struct {
	calls  []*call
	cancel context.CancelFunc
	late   bool // already counted as a failure
}

func newNode(s *Store, addr string) *node {
	return &node{store: s, addr: addr, closed: s.alive.Err() != nil}
}

func (n *node) submit(c *call) {
	c.node = n
	n.mu.Lock()
	defer n.mu.Unlock()
	switch cause := n.breaker.open.Load(); {
	case n.closed:
		c.finish(failed, ErrClosed)
	case cause != nil && !c.insists:
		c.finish(failed, *cause)
	default:
		n.queue = append(n.queue, c)
		n.watch(c.deadline)
		n.dispatch()
	}
}

func (n *node) mayFly() bool {
	queued, flights := len(n.queue), len(n.flights)
	if queued == 0 || flights >= maxFlights {
		return false
	}
	return flights < steadyFlights || max(n.crowd, n.airborne+queued) <= maxFlights || queued >= ripeBatch
}

// dispatch sends a worker to the queue if a flight may leave.
func (n *node) dispatch() {
	if n.waking || !n.mayFly() {
		return
	}
	if last := len(n.idle) - 1; last >= 0 {
		n.waking = true
		n.idle[last] <- n.crowd > maxFlights
		n.idle = n.idle[:last]
	} else if n.workers < maxWorkers {
		n.waking = true
		n.workers++
		n.store.goroutines.Go(n.work)
	}
}

// work flies batches until the node closes.
func (n *node) work() {
	wake := make(chan bool, 1)
	w := worker{node: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waking = false
	for !n.closed {
		if !n.mayFly() {
			n.idle = append(n.idle, wake)
			n.mu.Unlock()
			if crowded := <-wake; crowded {
				runtime.Gosched() // let the callers that are ready to run join this batch
			}
			n.mu.Lock()
			n.waking = false
			continue
		}
		if n.board(&w.flight); len(w.flight.calls) > 0 {
			w.prepare()
			n.dispatch()
			n.mu.Unlock()
			w.fly()
			n.mu.Lock()
		}
	}
}

// board moves the next batch from the queue to f.
func (n *node) board(f *flight) {
	clear(f.calls)
	f.calls, f.late = f.calls[:0], false
	now, weight, taken := n.store.clock(), 0, 0
	for _, c := range n.queue {
		if weight += c.weight(); weight > maxBatch && len(f.calls) > 0 {
			break
		}
		taken++
		if c.deadline <= now {
			c.finish(failed, n.store.errTimeout)
		} else if c.wanted() {
			c.sent = true
			f.calls = append(f.calls, c)
		}
	}
	n.queue = slices.Delete(n.queue, 0, taken)
	if len(f.calls) > 0 {
		n.flights = append(n.flights, f)
		n.airborne += len(f.calls)
	}
}

// land stops counting f among the flights.
func (n *node) land(f *flight) {
	if i := slices.Index(n.flights, f); i >= 0 {
		n.flights = slices.Delete(n.flights, i, i+1)
		n.crowd = n.airborne + len(n.queue)
		n.airborne -= len(f.calls)
	}
}

// failQueued fails and removes the queued calls that meet the condition.
func (n *node) failQueued(err error, condition func(*call) bool) {
	n.queue = slices.DeleteFunc(n.queue, func(c *call) bool {
		if !condition(c) {
			return false
		}
		c.finish(failed, err)
		return true
	})
}

// redisNow estimates the server's clock, in microseconds.
func (n *node) redisNow() int64 { return time.Now().UnixMicro() + n.skew.Load() }

func (n *node) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	n.failQueued(ErrClosed, func(*call) bool { return true })
	for _, wake := range n.idle {
		close(wake)
	}
	n.idle = nil
	if len(n.flights) == 0 {
		n.watchdog.stop()
	}
}
