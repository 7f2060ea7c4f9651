package remote

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core/internal/counter"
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
	started  time.Duration
	minute   time.Duration
	outages  int // that started in that minute
}

// fail records a round trip that failed.
func (n *node) fail(cause error, slot tag) {
	s, b := n.store, &n.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures++
	b.slot = slot

	n.mu.Lock()
	closed := n.closed
	if b.failures >= failuresToOpen {
		b.open.Store(&cause)
		s.topology.lastDown.Store(n)
		n.failQueued(cause, func(c *call) bool { return c.op != counter.Ping })
	}
	if !b.probing && !closed {
		b.probing = true
		s.goroutines.Go(n.probe)
	}
	n.mu.Unlock()

	if b.failures > 1 || s.alive.Err() != nil {
		return
	}
	b.started = s.clock()
	if minute := b.started.Truncate(time.Minute); minute != b.minute {
		b.minute, b.outages = minute, 0
	}
	if b.outages++; b.outages <= outagesLoggedPerMinute {
		s.log.Warn("weir: Redis is unavailable; the outage policy applies", "node", n.addr, "cause", cause)
	}
}

// recover ends the outage, if there is one.
func (n *node) recover() {
	b := &n.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures > 0 && b.outages <= outagesLoggedPerMinute {
		n.store.log.Info("weir: Redis is back", "node", n.addr, "after", (n.store.clock() - b.started).Round(time.Millisecond))
	}
	b.failures = 0
	b.open.Store(nil)
}

// probe pings the node until its outage is over.
func (n *node) probe() {
	s, b := n.store, &n.breaker
	for pause := firstProbe; sleep(s.alive, pause); pause = min(2*pause, slowestProbe) {
		b.mu.Lock()
		probing, slot := b.failures > 0, b.slot
		b.probing = probing
		b.mu.Unlock()
		if !probing {
			return
		}
		if _, err := s.await(s.alive, s.ping(n, slot)); err != nil {
			s.topology.refresh(s.alive)
			continue
		}
		n.recover()
		pause = firstProbe / 2
	}
}
