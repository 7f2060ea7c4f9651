package remote

import (
	"slices"
	"time"
)

// watchdog enforces the deadlines of a node's calls with a single timer. The
// client cannot: by default it ignores a context once it is reading.
type watchdog struct {
	timer *time.Timer
	due   time.Duration // zero while the timer is not running
}

func (w *watchdog) stop() {
	if w.timer != nil {
		w.timer.Stop()
	}
	w.due = 0
}

// watch makes sure that expire runs by deadline.
func (n *node) watch(deadline time.Duration) {
	w := &n.watchdog
	if w.due != 0 && w.due <= deadline {
		return
	}
	w.due = deadline
	if wait := deadline - n.store.clock(); w.timer == nil {
		w.timer = time.AfterFunc(wait, n.expire)
	} else {
		w.timer.Reset(wait)
	}
}

// expire fails the calls whose deadline has passed. One whose caller has
// cancelled counts too: it shows just as well that Redis is not answering.
func (n *node) expire() {
	var failures []failure
	var expired []*call
	n.mu.Lock()
	now := n.store.clock()
	n.watchdog.due = 0
	overdue := func(c *call) bool {
		if c.deadline > now {
			n.watch(c.deadline)
			return false
		}
		expired = append(expired, c)
		return true
	}
	if n.queue = slices.DeleteFunc(n.queue, overdue); len(expired) > 0 {
		failures = append(failures, expired[0].failure())
	}
	for _, f := range slices.Clone(n.flights) {
		count := 0
		for _, c := range f.calls {
			if overdue(c) {
				count++
			}
		}
		if count > 0 && !f.late {
			f.late = true
			failures = append(failures, f.calls[0].failure())
		}
		if count == len(f.calls) {
			f.cancel() // in case it still waits for a connection
			n.land(f)
		}
	}
	// Claim them now, so that no worker can answer and recycle one, but wake
	// their callers only when the breaker knows.
	expired = slices.DeleteFunc(expired, func(c *call) bool { return !c.claim(failed) })
	n.dispatch()
	n.mu.Unlock()

	for _, f := range failures {
		n.fail(n.store.errTimeout, f)
	}
	for _, c := range expired {
		c.wake(n.store.errTimeout)
	}
}
