package core

import (
	"context"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Usage is one change that a limiter made to a count. The Units of all of a counter's
// events add up to what was spent.
type Usage struct {
	_ struct{}

	// Name and Key are the check's.
	Name, Key string
	// Units is what was charged. It is negative when units were given back.
	Units int64
	// Used and Max are the count after the change, and its capacity. In a degraded
	// event they are this process's share.
	Used, Max int64
	// PeriodEnd is as in [Result].
	PeriodEnd time.Time
	// Degraded says that the change was counted in this process, in an outage. Its
	// write-back is not reported again.
	Degraded bool
}

func (l *Limiter) reportUsage(ctx context.Context, items []counter.Item, outcomes []counter.Outcome) {
	if l.opts.OnUsage == nil {
		return
	}
	for i := range outcomes {
		if it, o := &items[i], &outcomes[i]; o.Units != 0 {
			l.opts.OnUsage(ctx, Usage{
				Name: it.Name, Key: it.Key, Units: o.Units, Used: min(o.Used, counter.MaxUsed), Max: o.Max,
				PeriodEnd: periodEnd(o), Degraded: o.Err != nil,
			})
		}
	}
}

// Stats says what became of the units that a limiter could not count in Redis at once.
// All but Owed only grow. Units that were to be given back count like any others.
type Stats struct {
	_ struct{}

	// Owed is the units that are waiting to be written back.
	Owed int64
	// WrittenBack is the units that have been. Those whose window ended first are not counted.
	WrittenBack int64
	// Dropped is the units that were given up, at MaxLocalKeys or at Close.
	Dropped int64
	// Unconfirmed is the units that were sent to Redis and never answered. Redis may
	// have counted them, so they are not sent again.
	Unconfirmed int64
	// Forgotten is the counters, not units, that this process dropped at MaxLocalKeys while they still counted.
	Forgotten int64
}

// Stats returns the limiter's totals, for metrics.
func (l *Limiter) Stats() Stats { return l.backend.Stats() }
