package core

import (
	"context"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// SetLocalClock gives the in-process store a clock that can also step back.
func (l *Limiter) SetLocalClock(now func() time.Time) { l.memory.Now = now }

// Renew renews the decision's slots once, as its timer would.
func (l *Limiter) Renew(d Decision) error {
	_, _, err := l.settle(context.Background(), counter.Hold, d.receipt, d.receipt.held())
	return err
}
