package core_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// format1Bills is what TestStoredBillsAreStillWrittenInFormat1 leaves in Redis. As with format1, never edit it.
const format1Bills = "testdata/format1_bills.txt"

func storedBills(t *testing.T) []core.Check {
	return []core.Check{
		costing(recorded(named("included", core.Quota{Max: 1e6, Per: core.Month, Zone: zoneNamed(t, "Europe/Berlin")})), 70_000),
		costing(recorded(named("prepaid", forLife(1e12))), 3e11),
		recorded(named("top", core.Unlimited{})),
		recorded(named("bucket", core.TokenBucket{Rate: 5, Per: time.Minute, Burst: 20})),
	}
}

func TestStoredBillsOpen(t *testing.T) {
	onEachRedis(t, func(t *testing.T, r *rig) {
		r.Advance(29 * day)
		r.load(format1Bills)
		checks := storedBills(t)
		assert.Equal(t, "prepaid units left", r.try(checks...).Results[1].Remaining, 1e11)
		r.hasDays(checks[0], "Mar 3: 70000, Apr 1: 140000")
		r.hasDays(checks[1], "Mar 3: 300000000000, Mar 31: 300000000000, Apr 1: 300000000000")
		r.hasDays(checks[2], "Mar 3: 1, Mar 31: 1, Apr 1: 1")
		r.hasDays(checks[3], "Mar 3: 1, Mar 31: 1, Apr 1: 1")
	})
}

func TestStoredBillsAreStillWrittenInFormat1(t *testing.T) {
	fixture, err := os.ReadFile(format1Bills)
	assert.OK(t, err)
	redistest.OnEach(t, func(t *testing.T, store *redistest.Timed) {
		r := newRig(t, store, core.Options{ShowKeys: []string{"included"}})
		r.try(storedBills(t)...)
		r.Advance(29*day - time.Hour)
		r.try(storedBills(t)...)
		assert.Equal(t, "state", strings.Join(dump(t, r.Client), ""), string(fixture))
	})
}
