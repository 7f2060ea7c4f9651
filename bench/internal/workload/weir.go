package workload

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/core"
)

// LimitNames name the separate limits on each client.
var LimitNames = [...]string{"api", "bpi", "cpi"}

// ErrDegraded spoils a turn, because a decision made without Redis is much cheaper.
var ErrDegraded = errors.New("degraded decision")

// Limit returns a limit of the named type for a rate, or nil if there is no such type.
func Limit(limitType string, units int64, per time.Duration) core.Limit {
	// A log holds at most 100,000 units, so a larger one keeps its rate over a shorter span.
	shrink := (units + 99_999) / 100_000
	logUnits, logSpan := units/shrink, per/time.Duration(shrink)
	switch limitType {
	case "FixedWindow":
		return core.FixedWindow{Max: units, Per: per}
	case "SlidingWindow":
		return core.SlidingWindow{Max: units, Per: per}
	case "TokenBucket":
		return core.TokenBucket{Rate: units, Per: per}
	case "Quota":
		return core.Quota{Max: units, Per: core.Month}
	case "SlidingLog":
		return core.SlidingLog{Max: logUnits, Per: logSpan}
	case "Lockout":
		return core.Lockout{Max: logUnits, Per: logSpan, LockFor: per}
	case "InFlight":
		return core.InFlight{Max: units}
	}
	return nil
}

// Weir decides some limits of one type in one call, and releases any slots that it took.
func Weir(limiter *core.Limiter, limits ...core.Limit) Decide {
	_, holdsSlots := limits[0].(core.InFlight)
	return func(ctx context.Context, key string) (bool, error) {
		var checks [len(LimitNames)]core.Check
		for i, limit := range limits {
			checks[i] = core.Check{Name: LimitNames[i], Key: key, Limit: limit}
		}
		d, err := limiter.Allow(ctx, checks[:len(limits)]...)
		if d.Degraded {
			err = ErrDegraded
		} else if holdsSlots && err == nil {
			err = limiter.Release(ctx, d)
		}
		return d.Allowed, err
	}
}
