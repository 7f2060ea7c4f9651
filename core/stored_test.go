package core_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
)

// testdata/format1.txt is what storeState leaves in Redis, as commands. Released
// state must open in every later release, so never edit or regenerate it: a new
// format gets a new file, and this one goes on being loaded.
const format1 = "testdata/format1.txt"

// stored has, for each limit type, what is spent 5 s before a minute's end and
// again 5 s after it, and how that stands another 5 s later.
var stored = []struct {
	core.Check
	remaining  int64
	resetAfter time.Duration
}{
	{costing(named("fixed", core.FixedWindow{Max: 10, Per: time.Hour}), 2), 6, time.Hour - 70*sec},
	{named("first-hit", core.FixedWindow{Max: 10, Per: 90_500 * ms, FromFirstHit: true}), 8, 75_500 * ms},
	{costing(named("window", core.SlidingWindow{Max: 20, Per: time.Minute}), 6), 9, 110 * sec},
	{costing(named("window-large", core.SlidingWindow{Max: 1e12, Per: time.Minute}), 6e10), 89e10, 110 * sec},
	{costing(named("bucket", core.TokenBucket{Rate: 1, Per: 4 * sec, Burst: 20}), 5), 13, 25 * sec},
	{costing(named("log", core.SlidingLog{Max: 10, Per: time.Hour}), 2), 6, time.Hour - 5*sec},
	{named("attempts", core.Lockout{Max: 3, Per: time.Hour, LockFor: day}), 1, time.Hour - 5*sec},
	{named("locked", core.Lockout{Max: 2, Per: time.Hour, LockFor: day}), 0, day - 5*sec},
	{named("day", core.Quota{Max: 10, Per: core.Day}), 8, day - 70*sec},
	{named("week", core.Quota{Max: 10, Per: core.Week}), 8, 7*day - 70*sec},
	{costing(named("month", core.Quota{Max: 1e6, Per: core.Month}), 20_000), 960_000, 29*day - 70*sec},
	{costing(named("slots", core.InFlight{Max: 5, Lease: time.Hour}), 2), 1, time.Hour - 5*sec},
	{named("blocked", core.Blocklist{}), 0, time.Hour - 5*sec},
}

func storeState(r *rig) {
	for _, step := range []time.Duration{55 * sec, 10 * sec} {
		r.Advance(step)
		for _, s := range stored {
			r.try(s.Check)
		}
	}
	assert.OK(r.t, r.Block(r.t.Context(), "blocked", "client", time.Hour))
}

// dump returns the commands that rebuild each key, with their arguments quoted.
func dump(t *testing.T, rdb *redis.Client) (lines []string) {
	ctx := t.Context()
	for _, key := range slices.Sorted(slices.Values(allKeys(t, rdb))) {
		command := []string{"set", key, rdb.Get(ctx, key).Val()}
		switch rdb.Type(ctx, key).Val() {
		case "list":
			command = append([]string{"rpush", key}, rdb.LRange(ctx, key, 0, -1).Val()...)
		case "zset":
			command = []string{"zadd", key}
			for _, z := range rdb.ZRangeWithScores(ctx, key, 0, -1).Val() {
				command = append(command, strconv.FormatFloat(z.Score, 'f', 0, 64), fmt.Sprint(z.Member))
			}
		}
		lines = append(lines, strings.Trim(fmt.Sprintf("%+q", command), "[]")+"\n")
	}
	return lines
}

// load runs the commands of a file of stored state.
func (r *rig) load(path string) {
	fixture, err := os.ReadFile(path)
	assert.OK(r.t, err)
	for line := range strings.Lines(string(fixture)) {
		var command []any
		for _, quoted := range regexp.MustCompile(`"(\\.|[^"])*"`).FindAllString(line, -1) {
			arg, err := strconv.Unquote(quoted)
			assert.OK(r.t, err)
			command = append(command, arg)
		}
		assert.OK(r.t, r.Client.Do(r.t.Context(), command...).Err())
		assert.OK(r.t, r.Client.Do(r.t.Context(), "expire", command[1], 3600).Err())
	}
}

func TestStoredStateOpens(t *testing.T) {
	onEachRedis(t, func(t *testing.T, r *rig) {
		r.load(format1)
		r.Advance(70 * sec)
		for _, s := range stored {
			found := peek(t, r.Limiter, s.Check).Results[0]
			assert.Equal(t, s.Name, fmt.Sprint(found.Remaining, found.ResetAfter), fmt.Sprint(s.remaining, s.resetAfter))
			next := r.try(costing(s.Check, 1)).Results[0]
			assert.Equal(t, s.Name+" goes on", fmt.Sprint(next.Allowed, next.Remaining), fmt.Sprint(s.remaining > 0, max(s.remaining-1, 0)))
		}
	})
}

// The older half of a rolling deploy must be able to read what the newer writes.
func TestStoredStateIsStillWrittenInFormat1(t *testing.T) {
	fixture, err := os.ReadFile(format1)
	assert.OK(t, err)
	holder := regexp.MustCompile(`"\d+:`) // a slot's holder is random
	onEachRedis(t, func(t *testing.T, r *rig) {
		storeState(r)
		assert.Equal(t, "state", holder.ReplaceAllString(strings.Join(dump(t, r.Client), ""), ""), holder.ReplaceAllString(string(fixture), ""))
	})
}

func TestALogOutlivesItsNewestHitThoughItsTTLIsSetOnceASecond(t *testing.T) {
	for _, limit := range []core.Limit{core.SlidingLog{Max: 99, Per: time.Minute}, core.Lockout{Max: 99, Per: time.Minute, LockFor: sec}} {
		onEachRedis(t, func(t *testing.T, r *rig) {
			for range 10 {
				r.try(check(limit))
				ttl := r.Client.PTTL(t.Context(), allKeys(t, r.Client)[0]).Val()
				assert.Equal(t, fmt.Sprint("a TTL of ", ttl, " has a second to spare"), ttl >= 61*sec, true)
				r.Advance(450 * ms)
			}
		})
	}
}
