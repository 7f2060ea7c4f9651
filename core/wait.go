package core

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/queue"
)

// Wait blocks until Allow passes the checks, as if each had a [Check.Queue] with no end and no cap. It
// holds nothing meanwhile. In one process, the calls that wait for a counter pass in order of arrival.
//
// If ctx will surely end before the checks can pass, with those ahead of them, Wait returns at once with the
// denial and an error that matches [context.DeadlineExceeded]. A [Lockout] with
// Extend is [ErrInvalid], because each try would restart its lock. A denial that no wait
// would end, as by a [Lifetime] quota, comes at once with [ErrCostTooHigh].
func (l *Limiter) Wait(ctx context.Context, checks ...Check) (Decision, error) {
	return l.admit(ctx, checks, true)
}

// waiting is a call of Wait, or of Allow with a Queue.
type waiting struct {
	*queue.Waiter
	// patience is how long the call waits if each item denies it. It is nil for Wait.
	patience []time.Duration
	began    time.Time
	// lined says that it has been in a line.
	lined bool
}

// mayQueue reports whether any check has a Queue.
func mayQueue(checks []Check) bool {
	for i := range checks {
		if checks[i].Queue > 0 {
			return true
		}
	}
	return false
}

// patienceOf returns each check's Queue. A link has the longest of its chain.
func patienceOf(checks []Check, chains []counter.Chain) []time.Duration {
	patience := make([]time.Duration, len(checks))
	for i := range checks {
		patience[i] = checks[i].Queue
		for _, link := range counter.ChainOf(chains, i) {
			patience[i] = max(patience[i], checks[link].Queue)
		}
	}
	return patience
}

func (w *waiting) queuesAt(i int) bool { return w.patience == nil || w.patience[i] > 0 }

// judgeInTurn is judge for a call that waits. After an error its outcomes are those of its last denial.
func (l *Limiter) judgeInTurn(ctx context.Context, checks []Check, c *call, endless bool) (waited time.Duration, err error) {
	w := &waiting{Waiter: l.lines.Arrive(!endless), began: time.Now()}
	defer w.Leave()
	if !endless {
		w.patience = patienceOf(checks, c.chains)
	}
	for unjudged := slices.Clone(c.items); ; waited = time.Since(w.began) {
		copy(c.items, unjudged) // Overrides may have changed.
		clear(c.outcomes)
		for i := range c.items {
			nameSlot(&c.items[i]) // The last try's may still be on its way back.
		}
		w.WillAsk(c.items)
		l.judge(ctx, counter.OpAllow, c, w)
		if counter.FirstUnanswered(c.outcomes) >= 0 {
			return waited, nil
		}
		if !counter.Denied(c.items, c.outcomes) {
			w.Passed(c.items, c.outcomes)
			return waited, nil
		}
		denier, deadline, err := w.lineUp(ctx, c)
		if denier < 0 {
			return waited, err
		}
		if err := w.Turn(ctx, deadline, l.closing); err != nil {
			c.outcomes[denier].Standing = w.Denial().Standing
			if errors.Is(err, queue.ErrTimeUp) {
				err = nil
			}
			return time.Since(w.began), err
		}
	}
}
