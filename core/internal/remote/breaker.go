package remote

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// One lost reply is not worth the exactness that an open breaker costs.
	failuresToOpen = 3
	firstProbe     = 10 * time.Millisecond
	slowestProbe   = 500 * time.Millisecond
	// A flapping node must not flood the log.
	outagesLoggedPerMinute = 10
)

// breaker tracks a node's outage. It starts with the first failure and ends when
// a probe's write succeeds: a read proves nothing, as a replica serves those.
type breaker struct {
	// open holds the cause while calls are failed without being sent.
	open atomic.Pointer[error]

	mu       sync.Mutex
	failures int // in this outage; zero if there is none
	probing  bool
	slot     tag // where the last failure was, and so where to probe
	suspects commands
	started  time.Duration
	ended    time.Duration // the last outage
	minute   time.Duration
	outages  int // that started in that minute
}

// suspect makes probes try the commands that these failed calls need, so that a
// short ACL is one outage. Trying every command would never end an outage under
// an ACL that is enough for the limits in use.
func (b *breaker) suspect(calls []*call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range calls {
		for i := range c.items {
			if kind := c.items[i].Kind; kind.Logs {
				b.suspects.lists = 1
			} else if kind.Leases {
				b.suspects.sortedSets = 1
			}
		}
	}
}

// failure is what a breaker needs of a failed call, which may be reused at once.
type failure struct {
	slot     tag
	deadline time.Duration
}

func (c *call) failure() failure { return failure{c.tag, c.deadline} }

// fail records a round trip that failed. It logs outside the lock, since a log
// handler may itself use the limiter.
func (n *node) fail(cause error, f failure) {
	if n.countFailure(cause, f) {
		n.store.log.Warn("weir: Redis is unavailable; the outage policy applies", "node", n.addr, "cause", cause)
	}
}

// countFailure reports whether the failure starts an outage that should be logged.
func (n *node) countFailure(cause error, f failure) bool {
	s, b := n.store, &n.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	if began := f.deadline - s.timeout; began < b.ended {
		return false // it belongs to an outage that is over
	}
	b.failures++
	b.slot = f.slot

	n.mu.Lock()
	if b.failures >= failuresToOpen {
		b.open.Store(&cause)
		s.topology.lastDown.Store(n)
		n.failQueued(cause, func(c *call) bool { return !c.insists })
	}
	if !b.probing && !n.closed {
		b.probing = true
		s.goroutines.Go(n.probe)
	}
	n.mu.Unlock()

	if b.failures > 1 || s.alive.Err() != nil {
		return false
	}
	b.started = s.clock()
	if minute := b.started.Truncate(time.Minute); minute != b.minute {
		b.minute, b.outages = minute, 0
	}
	b.outages++
	return b.outages <= outagesLoggedPerMinute
}

// recover ends the outage, if there is one.
func (n *node) recover() {
	b := &n.breaker
	b.mu.Lock()
	if b.failures > 0 {
		b.ended = n.store.clock()
	}
	logged, lasted := b.failures > 0 && b.outages <= outagesLoggedPerMinute, b.ended-b.started
	b.failures, b.suspects = 0, commands{}
	b.open.Store(nil)
	b.mu.Unlock()
	if logged {
		n.store.log.Info("weir: Redis is back", "node", n.addr, "after", lasted.Round(time.Millisecond))
	}
}

// probe pings the node until its outage is over.
func (n *node) probe() {
	s, b := n.store, &n.breaker
	for pause := firstProbe; sleep(s.alive, pause); pause = min(2*pause, slowestProbe) {
		b.mu.Lock()
		probing, slot, suspects := b.failures > 0, b.slot, b.suspects
		b.probing = probing
		b.mu.Unlock()
		if !probing {
			return
		}
		if _, err := s.await(s.alive, s.ping(n, slot, suspects)); err != nil {
			s.topology.refresh(s.alive)
			continue
		}
		n.recover()
		pause = firstProbe / 2
	}
}
