// Package counter is the vocabulary that the limiter and its stores share.
// Times and spans are microseconds, as in the Lua.
package counter

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"time"
)

// Op is what a store does with a set of items.
type Op uint8

// The operations. Each reports the items' outcomes as it leaves them, except
// Reset, which reports what it found.
const (
	Allow  Op = iota + 1 // charge all or none
	Peek                 // change nothing
	Refund               // undo the charge at Stamp
	Hold                 // renew a lease, or set a block
	Reset                // forget
	Ping                 // prove that Redis takes writes
)

// Kind is a limit type: its name in Redis, and the in-process twin of its Lua.
type Kind struct {
	// Code stands for the type in Redis keys and in the script.
	Code byte
	// Check judges an item, and spends its cost if it passes and charge is true.
	Check func(s *State, it *Item, now int64, op Op, charge bool) Outcome
	// Refund undoes a charge. It is nil for a type that charges nothing.
	Refund func(s *State, it *Item, now int64)
	// Hold renews a lease or sets a block, for a type that has one.
	Hold func(s *State, it *Item, now int64)
	// Window, if set, gives the script's two arguments in place of Args.
	Window func(spec Spec, now int64) (starts, ends int64)
	// Share, if set, divides the rest of a spec when Max is split among n processes.
	Share func(spec *Spec, n int64)
	// Record says that the state is a record. The script then replies with that,
	// and Check works out the outcome.
	Record bool
	// Logs says that a charge writes one entry for each unit of its cost.
	Logs bool
	// Locks says that a spent counter is a lock, to be evicted last.
	Locks bool
	// Leases says that a charge is a slot, held until it is released.
	Leases bool
	// Quiet says that the type is reported only when it denies.
	Quiet bool
}

// Spec is a validated limit.
type Spec struct {
	Kind *Kind
	Max  int64
	Per  int64    // part of the counter's identity
	Args [2]int64 // the type's own
	Zone *time.Location
	// Restarts says that a denial changes the counter.
	Restarts bool
}

// Item is one limit on one client, with what a store answered for it.
type Item struct {
	Name, Key string
	ID        ID
	Spec
	Cost   int64
	Shadow bool
	Outcome
	// At is Redis's time, if Redis answered.
	At int64
}

// Outcome is a store's answer for one item. Four fields are the most that the
// compiler keeps in registers.
type Outcome struct {
	Remaining int64
	Reset     int64
	Wait      int64 // zero if the item passes
	// Stamp identifies a charge to Refund and Hold. The limiter chooses a
	// lease's before asking; the store chooses any other.
	Stamp int64
}

// Judge sets the item's outcome from its type's Check. A stamp outlasts a look.
func (it *Item) Judge(s *State, now int64, op Op, charge bool) {
	stamp := it.Stamp
	if it.Outcome = it.Kind.Check(s, it, now, op, charge); it.Stamp == 0 {
		it.Stamp = stamp
	}
}

// Denies reports whether the item stops its call.
func (it *Item) Denies() bool { return it.Wait > 0 && !it.Shadow }

// ID identifies a counter in this process, in a size that no Key can grow. The
// hash is seeded at start-up, so clients cannot search for collisions.
type ID [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// Identify sets the item's ID from its Name, its Key, and its limit's type and period.
func (it *Item) Identify() {
	// Clients choose only the Key, so 64 bits tell the rest apart. The odd factors
	// keep Name and Key from cancelling or changing places.
	rule := maphash.String(seeds[0], it.Name)*0x9e3779b97f4a7c15 + (uint64(it.Per)<<8|uint64(it.Kind.Code))*0xc2b2ae3d27d4eb4f
	it.ID[0], it.ID[1] = maphash.String(seeds[0], it.Key)+rule, maphash.String(seeds[1], it.Key)+rule
}

// MaxItems is the most items in one call, and the width of a Set.
const MaxItems = 32

// Set selects items of a call by index.
type Set uint32

// All yields the indexes in the set, in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint32(s); rest != 0 && yield(bits.TrailingZeros32(rest)); rest &= rest - 1 {
		}
	}
}

// Has reports whether index i is in the set.
func (s Set) Has(i int) bool { return s&(1<<i) != 0 }

// Where returns the members of the set whose item meets the condition.
func (s Set) Where(items []Item, condition func(*Item) bool) Set {
	var chosen Set
	for i := range s.All() {
		if condition(&items[i]) {
			chosen |= 1 << i
		}
	}
	return chosen
}

// Charged returns the members of a set, sent to a store as one Allow, that the
// store charged.
func (s Set) Charged(items []Item) Set {
	var charged Set
	for i := range items {
		switch it := &items[i]; {
		case !s.Has(i):
		case it.Denies():
			return 0
		case it.Wait == 0 && it.Cost > 0:
			charged |= 1 << i
		}
	}
	return charged
}
