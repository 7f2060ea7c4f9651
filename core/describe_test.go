package core_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
)

func TestEachTypeDescribesItself(t *testing.T) {
	described := map[string]bool{}
	for limit, want := range map[core.Limit]string{
		core.FixedWindow{Max: 5, Per: sec}:                 "fixed_window 5 1s 1000000000000",
		core.SlidingWindow{Max: 5, Per: sec}:               "sliding_window 5 1s 1000000000000",
		core.SlidingLog{Max: 5, Per: sec}:                  "sliding_log 5 1s 100000",
		core.Lockout{Max: 5, Per: sec, LockFor: time.Hour}: "lockout 5 1s 100000",
		core.TokenBucket{Rate: 2, Per: sec, Burst: 5}:      "token_bucket 5 2.5s 1000000000000",
		core.Quota{Max: 5, Per: core.Week}:                 "quota 5 168h0m0s 1000000000000",
		core.Quota{Max: 5, Per: core.Month}:                "quota 5 0s 1000000000000",
		core.InFlight{Max: 5}:                              "in_flight 5 0s 1000000000000",
		core.Blocklist{}:                                   "blocklist 0 0s 0",
		core.Unlimited{}:                                   "unlimited 0 0s 0",
	} {
		d := core.Describe(limit)
		assert.Equal(t, "type, capacity, window, largest", fmt.Sprint(d.Type, " ", d.Max, d.Window, core.Describe(d.Resized(math.MaxInt64)).Max), want)
		assert.Equal(t, d.Type, reflect.TypeOf(core.LimitTypes()[d.Type]), reflect.TypeOf(limit))
		described[d.Type] = true
	}
	assert.Equal(t, "types", len(core.LimitTypes()), len(described))
	assert.Equal(t, "an invalid limit, resized", core.Describe(core.Quota{}).Resized(5), nil)
}

func TestAResizedLimitKeepsItsCounter(t *testing.T) {
	onEachStore(t, func(t *testing.T, r *rig) {
		for name, limit := range counting(2) {
			r.admits(2, named(name, limit))
			assert.Equal(t, name, r.admits(9, named(name, core.Describe(limit).Resized(5))), 3)
		}
	})
}

func TestABadFieldIsAValue(t *testing.T) {
	bad, _ := errors.AsType[*core.FieldError](check(core.Quota{Max: 1, Per: core.Month, StartDay: 32}).Validate())
	assert.Equal(t, "error", *bad, core.FieldError{Name: "rule", Field: "Quota.StartDay", Problem: "is 32, and must be from 1 to 31"})
}
