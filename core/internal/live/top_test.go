package live

import (
	"encoding/binary"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/internal/testkit/assert"
)

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFloodOfDistinctKeysIsBoundedAndHidesNoFrequentClient(t *testing.T) {
	const flood, frequent, each = 1_000_000, 200, 1250 // Each has 0.1% of the denials.
	var list top
	it := counter.Item{Name: "api", Key: strings.Repeat("k", counter.LongestShownKey)}
	deny := func(client int, shadow bool) {
		binary.BigEndian.PutUint64(it.ID.Client[:], uint64(client))
		list.note(&it, shadow, true)
	}
	before, most := heapBytes(), int64(0)
	for i := range flood {
		deny(frequent+i, false)
		if i%(flood/frequent/each) == 0 {
			deny(i/(flood/frequent/each)%frequent, false)
		}
		if i < maxTallies {
			deny(i, true)
		}
		if i%100_003 == 0 {
			most = max(most, heapBytes()-before)
		}
	}
	assert.Equal(t, "under 4 MB", most < 4e6, true)
	_, tallies := list.take(time.Now())
	found := 0
	for _, tally := range tallies {
		if !tally.Shadow {
			found++
			assert.Equal(t, "the count is within 0.05% of all", tally.Count <= each && tally.Count >= each/2, true)
		}
	}
	assert.Equal(t, "listed", found, frequent)
}
