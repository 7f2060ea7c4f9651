package core

import (
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Limit is how much a client may spend: a [FixedWindow], [SlidingLog],
// [SlidingWindow], [TokenBucket], [Lockout], [Quota], [InFlight], [Blocklist] or
// [Unlimited], passed by value.
type Limit interface {
	// describe validates the limit and writes it to an empty spec. An error names
	// the field at fault.
	describe(*counter.Spec) error
}

// isPlain tells the limit types from pointers to them and structs that embed them,
// which have the method too, but may be nil and would escape type switches.
func isPlain(limit Limit) bool {
	switch limit.(type) {
	case FixedWindow, SlidingLog, SlidingWindow, TokenBucket, Lockout, Quota, InFlight, Blocklist, Unlimited:
		return true
	}
	return false
}

const (
	maxCount  = 1_000_000_000_000
	maxLog    = 100_000
	maxPeriod = 366 * 24 * time.Hour
)

func checkCount(field string, n, most int64) error {
	if n < 1 || n > most {
		return fmt.Errorf("%s is %d, and must be from 1 to %d", field, n, most)
	}
	return nil
}

func checkSpan(field string, d time.Duration) error {
	if d < time.Millisecond || d > maxPeriod {
		return fmt.Errorf("%s is %v, and must be from 1ms to 366 days", field, d)
	}
	return nil
}

// micros rounds up to the stores' unit, so that a period never gets shorter.
func micros(d time.Duration) int64 {
	return ceilDiv(int64(d), int64(time.Microsecond))
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// ceilDiv is a/b rounded up, for positive b.
func ceilDiv(a, b int64) int64 {
	return a/b + flag(a%b > 0)
}

// mulDiv returns the quotient and remainder of a*b/c. A quotient too large to
// mean anything is capped, with room left to add to it.
func mulDiv(a, b, c int64) (quotient, rest int64) {
	const huge = math.MaxInt64 / 2
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return huge, 0
	}
	q, r := bits.Div64(high, low, uint64(c))
	return int64(min(q, huge)), int64(r)
}
