// Package queue keeps the calls that wait for a counter in order of arrival, so that only the first of
// them asks about it. It asks no store itself.
package queue

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// The most capped waiters on one counter, and in all.
const (
	MaxOnCounter = 1000
	MaxInAll     = 10_000
)

// Lines has a line for each counter that has waiters. The zero value is ready to use.
type Lines struct {
	mu     sync.Mutex
	byID   map[counter.ID]*line
	capped int

	tickets atomic.Int64
	// present counts the waiters, also those that have yet to line up.
	present atomic.Int64
	// freed counts the times that units were freed, by a hash of their counter. It covers the
	// moment between a denial and the start of its line.
	freed [256]atomic.Uint32
}

// line is the waiters of one counter, and what they last heard of it.
type line struct {
	id      counter.ID
	waiters list.List
	units   int64 // the sum of their costs
	capped  int

	last answer
	// asker is the waiter whose turn it is, or nil. stale says that last may have less room than there is.
	asker *Waiter
	stale bool
}

// InUse reports whether any call waits, or may be about to.
func (ls *Lines) InUse() bool { return ls.present.Load() > 0 }

// Freed tells the first waiter of a counter that this process has given units back to it.
func (ls *Lines) Freed(id counter.ID) {
	ls.freedOf(id).Add(1)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ln := ls.byID[id]; ln != nil {
		ln.stale = true
		ln.wakeFirst()
	}
}

func (ls *Lines) freedOf(id counter.ID) *atomic.Uint32 {
	return &ls.freed[id.Hash()%uint64(len(ls.freed))]
}

func (ln *line) first() *Waiter { return ln.waiters.Front().Value.(*Waiter) }

func (ln *line) wakeFirst() {
	select {
	case ln.first().wake <- struct{}{}:
	default:
	}
}

// placeOf returns the waiter that one with a ticket stands behind, or nil, and the units up to there.
// Calls that are denied together come back in any order, so that is not always the last.
func (ln *line) placeOf(ticket int64) (after *list.Element, ahead int64) {
	ahead = ln.units
	for after = ln.waiters.Back(); after != nil && after.Value.(*Waiter).ticket >= ticket; after = after.Prev() {
		ahead -= after.Value.(*Waiter).cost
	}
	return after, ahead
}

func (ln *line) hear(it *counter.Item, o *counter.Outcome) {
	ln.last = answer{Standing: o.Standing, shape: it.Shape, limit: it.Limit, cost: it.Cost, heard: time.Now(), denied: o.Denied, err: o.Err}
}
