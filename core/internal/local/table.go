package local

import (
	"iter"
	"math/bits"
	"sync"

	"github.com/weir/weir/core/internal/counter"
)

const (
	maxShards = 64 // the width of a lockSet
	// Small shards would fill unevenly, and evict while the table has room.
	minShardSize = 1024
	// Each tier may keep one part in reservedShare of a shard. Without that, in a shard
	// full of spent counters new ones would evict each other, and never be spent.
	reservedShare = 16
)

// entry is all that this process knows of one counter. Its shard's lock guards it, and
// every charge that its account lists.
type entry struct {
	// last is Redis's last answer, or nil.
	last *answer
	// share is the counter as this process counts it: its share in an outage, and without
	// Redis the whole.
	share counter.State
	// account is nil unless the process has units to settle with Redis.
	account *account
	// credit is nil unless the counter is used with a Prefetch.
	credit *credit

	id counter.ID
	// stale says that last is newer than share.
	stale bool
	// worth is the entry's tier whenever it has no account, and tier the one that it is in now.
	worth, tier  tier
	older, newer *entry
	shard        *shard
	// expires is when last and share stop mattering.
	expires int64
}

// tier is how much it would cost to forget an entry. The lowest goes first.
type tier uint8

const (
	ordinary tier = iota
	spent
	locked // a lock, a block, held slots, or the only copy of a history or of prepaid units
	// withAccount is never evicted, and takes no room from the others. Accounts have bounds of their own.
	withAccount
	tiers
)

// table is split into shards, each with a lock of its own.
type table []shard

// shard holds a bounded number of entries. When it is full, it forgets the one that matters
// least and has gone unused for longest.
type shard struct {
	sync.Mutex
	capacity int
	// sole says that no Redis has a copy of its counters.
	sole bool
	// entries is by the hash of their ID. It is seeded and has 64 bits, so no two will share one.
	entries map[uint64]*entry
	// Each tier is a ring through its head: head.newer is the least recently used.
	heads [tiers]entry
	sizes [tiers]int
	// forgotten counts the entries that were evicted before they expired.
	forgotten int64
	// scratch stands in for a state that is not kept, which saves allocating one.
	scratch counter.State
}

func newTable(capacity int, sole bool) table {
	t := make(table, min(max(capacity/minShardSize, 1), maxShards))
	for i := range t {
		sh := &t[i]
		sh.capacity, sh.sole, sh.entries = (capacity+i)/len(t), sole, make(map[uint64]*entry)
		for tier := range sh.heads {
			head := &sh.heads[tier]
			head.older, head.newer = head, head
		}
	}
	return t
}

func (t table) index(id counter.ID) uint64 {
	index, _ := bits.Mul64(id.Hash(), uint64(len(t)))
	return index
}

func (t table) shard(id counter.ID) *shard { return &t[t.index(id)] }

// lockHot takes a shard's lock for a hot key. A caller that parks on it waits behind every
// runnable goroutine, so this first tries again for a moment. In the benchmark of one key
// with Prefetch, that gives half as many decisions again, and a p99 under 10 µs in place of 1 ms.
func (sh *shard) lockHot() {
	const tries = 2000
	for range tries {
		if sh.TryLock() {
			return
		}
	}
	sh.Lock()
}

// lockEntry locks a counter's shard, and returns its entry, which may be new.
func (t table) lockEntry(id counter.ID, now int64) *entry {
	sh := t.shard(id)
	sh.Lock()
	return sh.entry(id, now)
}

// visit calls see with a counter's entry under its lock, if it has one.
func (t table) visit(id counter.ID, see func(*entry)) {
	sh := t.shard(id)
	sh.Lock()
	defer sh.Unlock()
	if e := sh.find(id); e != nil {
		see(e)
	}
}

// withAccounts yields each entry that has an account, under its lock. The loop may close any
// account of that shard, so it runs over a copy of the ring.
func (t table) withAccounts() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		var ring []*entry
		for i, more := 0, true; more && i < len(t); i++ {
			t[i].Lock()
			head := &t[i].heads[withAccount]
			ring = ring[:0]
			for e := head.newer; e != head; e = e.newer {
				ring = append(ring, e)
			}
			for _, e := range ring {
				more = more && (e.account == nil || yield(e))
			}
			t[i].Unlock()
		}
	}
}

// lockSet has a bit for each shard that is locked.
type lockSet uint64

// lock takes the shards of all the items, in ascending order so that calls cannot deadlock.
func (t table) lock(items []counter.Item) (held lockSet) {
	for i := range items {
		held |= 1 << t.index(items[i].ID)
	}
	for rest := uint64(held); rest != 0; rest &= rest - 1 {
		t[bits.TrailingZeros64(rest)].Lock()
	}
	return held
}

func (t table) unlock(held lockSet) {
	for rest := uint64(held); rest != 0; rest &= rest - 1 {
		t[bits.TrailingZeros64(rest)].Unlock()
	}
}

// find returns a counter's entry, which may have expired, or nil.
func (sh *shard) find(id counter.ID) *entry { return sh.entries[id.Hash()] }

// entry returns a counter's entry, which may be new.
func (sh *shard) entry(id counter.ID, now int64) *entry {
	e := sh.find(id)
	if e == nil {
		sh.makeRoom(now)
		e = &entry{id: id, shard: sh}
		sh.entries[id.Hash()] = e
		e.moveToFront()
	}
	return e
}

func (sh *shard) makeRoom(now int64) {
	// Look at one entry of each tier, or lapsed locks would crowd out live counters.
	for tier := range withAccount {
		switch oldest := sh.heads[tier].newer; {
		case sh.sizes[tier] == 0:
		case oldest.expires <= now:
			oldest.forget()
		case tier != ordinary:
			oldest.moveToFront()
		}
	}
	for tier := range withAccount {
		for len(sh.entries)-sh.sizes[withAccount] >= sh.capacity && sh.sizes[tier] > sh.capacity/reservedShare {
			oldest := sh.heads[tier].newer
			if oldest.expires > now {
				sh.forgotten++
			}
			oldest.forget()
		}
	}
}

// keep holds on to an entry whose counter stands as an outcome says, for at least a span. As
// in Redis it lives a second longer than it matters, in case the clock steps back.
func (e *entry) keep(it *counter.Item, o *counter.Outcome, span int64) {
	switch exhausted := o.Used > 0 && (o.Denied || o.Remaining() == 0); {
	case it.Storage == counter.InSlots && o.Used > 0, it.Locks && exhausted, e.shard.sole && (it.Endless || it.Storage == counter.InPages):
		e.worth = locked
	case exhausted:
		e.worth = spent
	default:
		e.worth = ordinary
	}
	e.expires = max(e.expires, o.At+max(o.Reset, span)+counter.Second)
	if it.Memory > 0 {
		e.expires = max(e.expires, o.Record.Time+it.Memory+counter.Second)
	}
	e.moveToFront()
}

// moveToFront makes the entry the most recently used of the tier that it belongs in.
func (e *entry) moveToFront() {
	e.unlink()
	e.tier = e.worth
	if e.account != nil {
		e.tier = withAccount
	}
	head := &e.shard.heads[e.tier]
	e.older, e.newer = head.older, head
	e.older.newer, head.older = e, e
	e.shard.sizes[e.tier]++
}

func (e *entry) forget() {
	e.unlink()
	delete(e.shard.entries, e.id.Hash())
}

func (e *entry) unlink() {
	if e.older != nil {
		e.older.newer, e.newer.older = e.newer, e.older
		e.shard.sizes[e.tier]--
	}
}
