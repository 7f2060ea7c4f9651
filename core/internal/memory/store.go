// Package memory counts in this process, with the same answers as the Lua. It
// starts no goroutine.
package memory

import (
	"math/bits"

	"github.com/weir/weir/core/internal/clock"
	"github.com/weir/weir/core/internal/counter"
)

const (
	maxShards = 64 // the width of the mask in Store.lock
	// Small shards would fill unevenly, and evict while the store has room.
	minShardSize = 1024
)

// Store holds a bounded number of counters.
type Store struct {
	// Now is the clock, in microseconds. Tests replace it, to step it back.
	Now    func() int64
	shards []shard
}

// New returns a store for at most capacity counters.
func New(capacity int) *Store {
	count := min(max(capacity/minShardSize, 1), maxShards)
	s := &Store{Now: clock.Now, shards: make([]shard, count)}
	for i := range s.shards {
		s.shards[i].init((capacity + i) / count)
	}
	return s
}

func (s *Store) index(id counter.ID) uint64 {
	index, _ := bits.Mul64(id[1], uint64(len(s.shards)))
	return index
}

// lock takes the items' shards, in ascending order so that calls cannot deadlock,
// and then reads the clock.
func (s *Store) lock(items []counter.Item, chosen counter.Set) (mask uint64, now int64) {
	for i := range chosen.All() {
		mask |= 1 << s.index(items[i].ID)
	}
	for rest := mask; rest != 0; rest &= rest - 1 {
		s.shards[bits.TrailingZeros64(rest)].mu.Lock()
	}
	return mask, s.Now()
}

func (s *Store) unlock(mask uint64) {
	for ; mask != 0; mask &= mask - 1 {
		s.shards[bits.TrailingZeros64(mask)].mu.Unlock()
	}
}

// Do runs an op other than Allow on the chosen items, and sets their outcomes.
func (s *Store) Do(op counter.Op, items []counter.Item, chosen counter.Set) {
	if chosen == 0 {
		return
	}
	mask, now := s.lock(items, chosen)
	defer s.unlock(mask)
	s.each(op, items, chosen, now, false)
}

// Allow judges the chosen items atomically, and returns those that it charged.
// Without charge, it is part of a call that something else has denied.
func (s *Store) Allow(items []counter.Item, chosen counter.Set, charge bool) counter.Set {
	mask, now := s.lock(items, chosen)
	defer s.unlock(mask)
	if alone := chosen&(chosen-1) == 0; !alone || !charge {
		if denied := s.each(counter.Allow, items, chosen, now, false); denied || !charge {
			return 0
		}
	}
	s.each(counter.Allow, items, chosen, now, true)
	return chosen.Charged(items)
}

// each runs op on the items, and reports whether one denies.
func (s *Store) each(op counter.Op, items []counter.Item, chosen counter.Set, now int64, charge bool) (denied bool) {
	for i := range items {
		if it := &items[i]; chosen.Has(i) {
			s.shards[s.index(it.ID)].step(op, it, now, charge)
			denied = denied || it.Denies()
		}
	}
	return denied
}

// Note records Redis's verdict on an item. A denial is then repeated, until its
// wait is over, if the store is asked in Redis's place. A later pass cancels
// one: callers wake in any order, so only Redis's time says which came last.
func (s *Store) Note(it *counter.Item) {
	sh := &s.shards[s.index(it.ID)]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	e := sh.entries[it.ID]
	if it.Wait == 0 {
		if e != nil && it.At > e.denial.at {
			e.denial = denial{}
			sh.dropIfLapsed(e, s.Now())
		}
		return
	}
	now := s.Now()
	if e == nil {
		e = sh.insert(it.ID, now)
	}
	e.denial = denial{at: it.At, until: now + it.Wait, full: now + it.Reset, remaining: it.Remaining, max: it.Max}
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
	if e == nil || e.denial.until == 0 {
		return false
	}
	now, d := s.Now(), e.denial
	if d.until <= now || it.Max > 0 && it.Cost <= d.remaining || it.Max > d.max {
		return false
	}
	it.Outcome = counter.Outcome{Remaining: d.remaining, Reset: max(d.full, d.until) - now, Wait: d.until - now}
	return true
}
