package memory

import (
	"sync"

	"github.com/weir/weir/core/internal/counter"
)

// A tier is how much it would cost to forget a counter. The lowest goes first.
type tier uint8

const (
	ordinary tier = iota
	spent
	locked // a lock, a block or held slots
	tiers
)

// Each tier may keep one part in reservedShare of a shard. Without that, in a shard
// full of spent counters new ones would evict each other, and never be spent.
const reservedShare = 16

func tierOf(it *counter.Item) tier {
	switch exhausted := it.Wait > 0 || it.Remaining == 0; {
	case it.Kind.Leases && it.Reset > 0, it.Kind.Locks && exhausted:
		return locked
	case exhausted:
		return spent
	default:
		return ordinary
	}
}

type denial struct{ at, until, full, remaining, max int64 }

type entry struct {
	id           counter.ID
	older, newer *entry // nil until it is ranked
	tier         tier
	state        counter.State
	denial       denial
}

type shard struct {
	mu       sync.Mutex
	capacity int
	entries  map[counter.ID]*entry
	// Each tier is a ring through its head: head.newer is the least recently used.
	heads [tiers]entry
	sizes [tiers]int
	// scratch stands in for a counter that has no entry, so that a look costs no memory.
	scratch counter.State
}

func (sh *shard) init(capacity int) {
	sh.capacity = capacity
	sh.entries = make(map[counter.ID]*entry)
	for t := range sh.heads {
		head := &sh.heads[t]
		head.older, head.newer = head, head
	}
}

// step runs op on one item.
func (sh *shard) step(op counter.Op, it *counter.Item, now int64, charge bool) {
	e, state := sh.entries[it.ID], &sh.scratch
	if e != nil {
		state = &e.state
	}
	if e == nil || state.Expires <= now {
		*state = counter.State{}
	}
	switch op {
	case counter.Refund:
		it.Kind.Refund(state, it, now)
	case counter.Hold:
		it.Kind.Hold(state, it, now)
	}
	it.Judge(state, now, op, charge)

	switch {
	case op == counter.Peek:
	case op == counter.Reset && e != nil:
		sh.drop(e)
	case state.Expires > now:
		if e == nil {
			e = sh.insert(it.ID, now)
			e.state = sh.scratch
		}
		sh.rank(e, tierOf(it))
	}
}

// insert adds an empty entry, which the caller must rank.
func (sh *shard) insert(id counter.ID, now int64) *entry {
	// Sweep one entry of each tier, or lapsed locks would crowd out live counters.
	for t := range tiers {
		head := &sh.heads[t]
		if oldest := head.newer; oldest != head && !sh.dropIfLapsed(oldest, now) && t != ordinary {
			sh.rank(oldest, t)
		}
	}
	for t := ordinary; len(sh.entries) >= sh.capacity; t++ {
		if sh.sizes[t] > sh.capacity/reservedShare {
			sh.drop(sh.heads[t].newer)
		}
	}
	e := &entry{id: id}
	sh.entries[id] = e
	return e
}

// rank makes e the most recently used of a tier.
func (sh *shard) rank(e *entry, t tier) {
	head := &sh.heads[t]
	sh.unlink(e)
	e.older, e.newer, e.tier = head.older, head, t
	e.older.newer, head.older = e, e
	sh.sizes[t]++
}

func (sh *shard) dropIfLapsed(e *entry, now int64) bool {
	lapsed := max(e.state.Expires, e.denial.until) <= now
	if lapsed {
		sh.drop(e)
	}
	return lapsed
}

func (sh *shard) drop(e *entry) {
	sh.unlink(e)
	delete(sh.entries, e.id)
}

func (sh *shard) unlink(e *entry) {
	if e.older != nil {
		e.older.newer, e.newer.older = e.newer, e.older
		sh.sizes[e.tier]--
	}
}
