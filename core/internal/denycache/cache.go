// Package denycache repeats recent denials from memory.
package denycache

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	maxShards = 64
	stripes   = 4096
)

// Cache holds a bounded number of denied calls.
type Cache struct {
	longest time.Duration
	epoch   time.Time
	seeds   [2]maphash.Seed
	shards  []shard
	// A call's entry is valid while the versions of its counters are unchanged.
	// Counters share versions, which at worst sends a call to Redis.
	versions [stripes]atomic.Uint64
}

type shard struct {
	mu       sync.RWMutex
	capacity int
	entries  map[counter.ID]entry
}

type entry struct {
	version           uint64
	answered, expires time.Duration
	outcomes          []counter.Outcome
}

// Ticket is a lookup that missed. It is taken before the store is asked, so
// that a Reset that overtakes the answer still invalidates it.
type Ticket struct {
	call    counter.ID
	version uint64
	asked   time.Duration
}

// New returns a cache of at most capacity calls, each kept for at most longest.
func New(longest time.Duration, capacity int) *Cache {
	count := min(max(capacity/1024, 1), maxShards)
	c := &Cache{longest: longest, epoch: time.Now(), shards: make([]shard, count)}
	c.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	for i := range c.shards {
		c.shards[i] = shard{capacity: capacity / count, entries: make(map[counter.ID]entry)}
	}
	return c
}

func (c *Cache) shard(call counter.ID) *shard {
	return &c.shards[call[1]%uint64(len(c.shards))]
}

// Get sets the outcomes of the chosen items if the same call was denied lately.
func (c *Cache) Get(items []counter.Item, chosen counter.Set) (Ticket, bool) {
	type link struct {
		before, id    counter.ID
		max, cost     int64
		args          [2]int64
		shadow, index int64
	}
	t := Ticket{asked: time.Since(c.epoch)}
	for i := range chosen.All() {
		it := &items[i]
		next := link{before: t.call, id: it.ID, max: it.Max, cost: it.Cost, args: it.Args, index: int64(i)}
		if it.Shadow {
			next.shadow = 1
		}
		t.call = counter.ID{maphash.Comparable(c.seeds[0], next), maphash.Comparable(c.seeds[1], next)}
		t.version += c.versions[next.id[0]%stripes].Load()
	}
	sh := c.shard(t.call)
	sh.mu.RLock()
	e, found := sh.entries[t.call]
	sh.mu.RUnlock()
	if !found || e.version != t.version || e.expires <= t.asked {
		return t, false
	}
	age := max(t.asked-e.answered, 0).Microseconds()
	for i := range chosen.All() {
		o := e.outcomes[i]
		o.Reset, o.Wait = max(o.Reset-age, 0), max(o.Wait-age, 0)
		items[i].Outcome = o
	}
	return t, true
}

// Put remembers a denied call until the first of its waits is over.
func (c *Cache) Put(t Ticket, items []counter.Item, chosen counter.Set) {
	e := entry{version: t.version, answered: time.Since(c.epoch), outcomes: make([]counter.Outcome, len(items))}
	life := c.longest
	for i := range chosen.All() {
		e.outcomes[i] = items[i].Outcome
		if wait := items[i].Wait; wait > 0 {
			life = min(life, time.Duration(wait)*time.Microsecond)
		}
	}
	e.expires = t.asked + life

	sh := c.shard(t.call)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if _, found := sh.entries[t.call]; !found && len(sh.entries) >= sh.capacity {
		for victim := range sh.entries { // an arbitrary one
			delete(sh.entries, victim)
			break
		}
	}
	sh.entries[t.call] = e
}

// Invalidate drops every call that involves the item's counter.
func (c *Cache) Invalidate(it *counter.Item) {
	c.versions[it.ID[0]%stripes].Add(1)
}
