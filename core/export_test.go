package core

import (
	"context"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// SetLocalClock gives the in-process store a clock that can also step back.
func (l *Limiter) SetLocalClock(now func() time.Time) {
	l.memory.Now = func() int64 { return now().UnixMicro() }
}

// Renew renews the decision's slots once, as its timer would.
func (l *Limiter) Renew(d Decision) error {
	if d.receipt == nil {
		return nil
	}
	_, err := d.receipt.settle(context.Background(), counter.Hold, d.receipt.held())
	return err
}
