package core

import (
	"reflect"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Limit is how much a client may spend: a [FixedWindow], [SlidingLog],
// [SlidingWindow], [TokenBucket], [Lockout], [Quota], [InFlight], [Blocklist] or
// [Unlimited], passed by value.
type Limit interface {
	// arithmetic validates the limit, and returns it as the stores work with it.
	arithmetic() (counter.Limit, *FieldError)
}

var thisPackage = reflect.TypeFor[Limit]().PkgPath()

// arithmeticOf refuses pointers to the limit types and structs that embed them, which have
// the method too, but may be nil.
func arithmeticOf(limit Limit) (counter.Limit, *FieldError) {
	switch {
	case limit == nil:
		return nil, badField("Limit", "is nil")
	case reflect.TypeOf(limit).PkgPath() != thisPackage:
		return nil, badField("Limit", "is a %T: pass the limit itself, not a pointer to it or a struct that embeds it", limit)
	}
	return limit.arithmetic()
}

const (
	maxCount  = 1_000_000_000_000
	maxLog    = 100_000
	maxPeriod = 366 * 24 * time.Hour
)

func checkCount(field string, n, most int64) *FieldError { return checkRange(field, n, 1, most) }

func checkRange(field string, n, least, most int64) *FieldError {
	if n < least || n > most {
		return badField(field, "is %d, and must be from %d to %d", n, least, most)
	}
	return nil
}

func checkSpan(field string, d time.Duration) *FieldError {
	if d < time.Millisecond || d > maxPeriod {
		return badField(field, "is %v, and must be from 1ms to 366 days", d)
	}
	return nil
}

// micros rounds up to the stores' unit, so that a period never gets shorter.
func micros(d time.Duration) int64 { return counter.CeilDiv(int64(d), int64(time.Microsecond)) }

func duration(micros int64) time.Duration { return time.Duration(micros) * time.Microsecond }

// uncounted is the arithmetic of a limit that charges nothing.
type uncounted struct{}

func (uncounted) Charge(*counter.State, *counter.Item, int64) int64 { return 0 }
func (uncounted) Refund(*counter.State, *counter.Item, int64) int64 { return 0 }
