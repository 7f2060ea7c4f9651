// Package failover_test takes a limiter through a real failover, which needs most of a minute.
package failover_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestWhatIsOwedReachesThePrimaryThatSentinelPromotes(t *testing.T) {
	sentinel, quiet := redistest.StartSentinel(t), slog.New(slog.DiscardHandler)
	limiter, err := core.New(sentinel.Client(), core.Options{Logger: quiet})
	assert.OK(t, err)
	witness, err := core.New(sentinel.Replica.Client(), core.Options{Logger: quiet, Timeout: time.Minute})
	assert.OK(t, err)
	c := core.Check{Name: "monthly", Key: "client", Limit: core.Quota{Max: 1e6, Per: core.Month}}
	assert.OK(t, limiter.Ping(t.Context()))

	sentinel.Primary.Freeze()
	for range 3 { // These open the breaker, so that every unit below is owed.
		_, err := limiter.Allow(t.Context(), core.Check{Name: "other", Key: "client", Limit: core.Blocklist{}})
		assert.OK(t, err)
	}
	for range 4000 {
		_, err := limiter.Allow(t.Context(), c)
		assert.OK(t, err)
	}
	assert.Equal(t, "owed", limiter.Stats().Owed, 4000)
	redistest.Eventually(t, "the replica is promoted", func() bool { return sentinel.Replica.Info("role") == "master" })
	sentinel.Primary.Thaw()

	used := func() int64 {
		d, err := witness.Peek(t.Context(), c)
		assert.OK(t, err)
		return d.Used
	}
	redistest.Eventually(t, "the new primary has the units", func() bool { return used() > 0 })
	assert.OK(t, limiter.Close())
	assert.Equal(t, "on the new primary, and written back", [2]int64{used(), limiter.Stats().WrittenBack}, [2]int64{4000, 4000})
	assert.OK(t, witness.Close())
}
