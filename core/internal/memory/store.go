// Package memory counts in this process, with the same answers as the Lua. It
// starts no goroutine.
package memory

import (
	"math/bits"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	maxShards = 64 // the width of the mask in Store.lock
	// Small shards would fill unevenly, and evict while the store has room.
	minShardSize = 1024
)

// Store holds a bounded number of counters.
type Store struct {
	// Now is the clock. Tests replace it, to step it back.
	Now    func() time.Time
	shards []shard
}

// New returns a store for at most capacity counters.
func New(capacity int) *Store {
	count := min(max(capacity/minShardSize, 1), maxShards)
	s := &Store{Now: time.Now, shards: make([]shard, count)}
	for i := range s.shards {
		s.shards[i].init((capacity + i) / count)
	}
	return s
}

func (s *Store) index(id counter.ID) uint64 {
	index, _ := bits.Mul64(id[1], uint64(len(s.shards)))
	return index
}

// lock takes shards in ascending order, so that calls cannot deadlock.
func (s *Store) lock(mask uint64) {
	for ; mask != 0; mask &= mask - 1 {
		s.shards[bits.TrailingZeros64(mask)].mu.Lock()
	}
}

func (s *Store) unlock(mask uint64) {
	for ; mask != 0; mask &= mask - 1 {
		s.shards[bits.TrailingZeros64(mask)].mu.Unlock()
	}
}

// Do runs op atomically on the chosen items and sets their outcomes.
func (s *Store) Do(op counter.Op, items []counter.Item, chosen counter.Set) {
	s.do(op, items, chosen, op == counter.Allow)
}

// Try is an Allow that something else has already denied: it charges nothing.
func (s *Store) Try(items []counter.Item, chosen counter.Set) {
	s.do(counter.Allow, items, chosen, false)
}

func (s *Store) do(op counter.Op, items []counter.Item, chosen counter.Set, charge bool) {
	var mask uint64
	for i := range chosen.All() {
		mask |= 1 << s.index(items[i].ID)
	}
	s.lock(mask)
	defer s.unlock(mask)
	now := s.Now().UnixMicro()

	if alone := chosen&(chosen-1) == 0; !alone || !charge {
		for i := range chosen.All() {
			s.shards[s.index(items[i].ID)].step(op, &items[i], now, false)
			charge = charge && !items[i].Denies()
		}
	}
	if charge {
		for i := range chosen.All() {
			s.shards[s.index(items[i].ID)].step(op, &items[i], now, true)
		}
	}
}

// Note records Redis's verdict on an item. A denial is then repeated, until its
// wait is over, if the store is asked in Redis's place; a pass cancels one.
func (s *Store) Note(it *counter.Item) {
	sh := &s.shards[s.index(it.ID)]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	e := sh.entries[it.ID]
	if it.Wait == 0 {
		if e != nil {
			e.denial = denial{}
			sh.dropIfLapsed(e, s.Now().UnixMicro())
		}
		return
	}
	now := s.Now().UnixMicro()
	if e == nil {
		e = sh.insert(it.ID, now)
	}
	e.denial = denial{until: now + it.Wait, full: now + it.Reset, remaining: it.Remaining, max: it.Max}
	sh.rank(e, tierOf(it))
}

// Recall reports whether a denial given to Note still holds for the item, and
// if so sets its outcome. A smaller cost that fits, or a higher Max, is a new
// question.
func (s *Store) Recall(it *counter.Item) bool {
	sh := &s.shards[s.index(it.ID)]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	e := sh.entries[it.ID]
	if e == nil {
		return false
	}
	now, d := s.Now().UnixMicro(), e.denial
	if d.until <= now || it.Max > 0 && it.Cost <= d.remaining || it.Max > d.max {
		return false
	}
	it.Outcome = counter.Outcome{Remaining: d.remaining, Reset: max(d.full, d.until) - now, Wait: d.until - now}
	return true
}
