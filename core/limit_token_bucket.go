package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// TokenBucket allows a steady Rate units each Per, and bursts of up to Burst.
// The bucket starts full and refills smoothly. A changed Rate applies from the
// client's last charge.
type TokenBucket struct {
	_ struct{}

	// Rate is the tokens added each Per.
	Rate int64
	// Per is the time in which Rate tokens are added.
	Per time.Duration
	// Burst is the bucket's capacity. Zero means Rate.
	Burst int64
}

const (
	maxTokensPerMicrosecond = 10
	// century caps a bucket's waits where they are still exact in Lua.
	century = 3_155_760_000_000_000
)

func (b TokenBucket) describe(s *counter.Spec) error {
	s.Kind, s.Max, s.Per, s.Args[0] = &tokenBucket, cmp.Or(b.Burst, b.Rate), micros(b.Per), b.Rate
	err := cmp.Or(
		checkCount("TokenBucket.Rate", b.Rate, maxCount),
		checkSpan("TokenBucket.Per", b.Per),
		checkCount("TokenBucket.Burst", s.Max, maxCount),
	)
	if err == nil && b.Rate > s.Per*maxTokensPerMicrosecond {
		err = fmt.Errorf("TokenBucket.Rate is %d per %v, and must be at most 10,000,000 a second", b.Rate, b.Per)
	}
	return err
}

var tokenBucket = counter.Kind{
	Code: 'b', Record: true, Check: checkBucket, Refund: refundBucket,
	Share: func(spec *counter.Spec, n int64) { spec.Args[0] = ceilDiv(spec.Args[0], n) },
}

// bucket is a token bucket as of an instant. It is kept in Time, A and B.
type bucket struct {
	time      int64
	used      int64 // tokens missing
	progress  int64 // toward the next token, out of per
	rate, per int64
}

// load reads the bucket, and refills it up to now.
func (b *bucket) load(s *counter.State, it *counter.Item, now int64) {
	b.time, b.used, b.progress, b.rate, b.per = max(s.Time, now), s.A, s.B, it.Args[0], it.Per
	if b.used > 0 {
		b.add(mulDiv(b.time-s.Time, b.rate, b.per))
	}
}

func (b *bucket) add(tokens, part int64) {
	b.used, b.progress = b.used-tokens, b.progress+part
	if b.progress >= b.per {
		b.used, b.progress = b.used-1, b.progress-b.per
	}
	if b.used <= 0 {
		b.used, b.progress = 0, 0
	}
}

// delay is how long from now until n more tokens are in.
func (b *bucket) delay(n, now int64) int64 {
	if n <= 0 {
		return 0
	}
	whole, rest := mulDiv(n, b.per, b.rate)
	return b.time - now + min(whole+ceilDiv(rest-b.progress, b.rate), century)
}

// save keeps the bucket as long as the Lua does, and returns the time until it is full.
func (b *bucket) save(s *counter.State, now int64) int64 {
	grid, reset := min(b.per, micros(time.Minute)), b.delay(b.used, now)
	s.Save(b.time, b.used, b.progress, now, max(reset, b.time-b.time%grid+2*grid-now))
	return reset
}

func checkBucket(s *counter.State, it *counter.Item, now int64, _ counter.Op, charge bool) counter.Outcome {
	var b bucket
	b.load(s, it, now)
	if short := b.used + it.Cost - it.Max; short > 0 || !charge {
		return counter.Outcome{Remaining: max(it.Max-b.used, 0), Reset: b.delay(b.used, now), Wait: b.delay(short, now)}
	}
	b.used += it.Cost
	reset := b.save(s, now)
	return counter.Outcome{Remaining: it.Max - b.used, Reset: reset, Stamp: now + reset}
}

// The stamp is when the bucket would have been full again after the charge.
// What has refilled by itself since is not given twice.
func refundBucket(s *counter.State, it *counter.Item, now int64) {
	var b bucket
	b.load(s, it, now)
	left := it.Stamp - b.time
	if b.used == 0 || left <= 0 {
		return
	}
	tokens, part := mulDiv(left, b.rate, b.per)
	if tokens >= it.Cost || left > century/2 {
		tokens, part = it.Cost, 0
	}
	b.add(tokens, part)
	b.save(s, now)
}
