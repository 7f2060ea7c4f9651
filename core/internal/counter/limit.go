package counter

// Limit is the arithmetic of one limit, and the twin of its file in lua/limits. Its
// JSON is stored in the list of rules, so a field keeps its name for ever. It must be comparable.
type Limit interface {
	Shape() Shape
	// Terms returns what that file is told of the limit.
	Terms(now int64) Terms
	// Read says how the counter stands.
	Read(s *State, now int64) Reading
	// Wait returns the time until a cost fits that does not fit now.
	Wait(s *State, cost, now int64) int64
	// Charge spends a cost, and returns the stamp that identifies the charge.
	Charge(s *State, it *Item, now int64) (stamp int64)
	// Refund undoes the item's charge, and returns the units that it gave back.
	Refund(s *State, it *Item, now int64) (units int64)
	// Resize returns the limit with another capacity, and any rate scaled.
	Resize(capacity int64, rate Ratio) Limit
	// Inherit starts a counter in this process from what Redis last said of it. share
	// turns units used of the whole limit into units used of this process's share.
	Inherit(s *State, last *Standing, share func(used int64) int64)
}

// Terms are the numbers that describe a limit to the script. It may get nil for zeros at the end, apart from the first number.
type Terms [4]int64

// Flag is a boolean as the script is told of it.
func Flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// A [Limit] may also have any of these.
type (
	// Mender is a limit that can tell when a counter was written after [Latest]. Mend then
	// brings its times forward to now, and keeps its count.
	Mender interface{ Mend(s *State, now int64) }
	// Blocker is a limit that OpBlock applies to.
	Blocker interface{ Block(s *State, now int64) }
	// Restarter is a limit whose lock starts again when it denies an Allow.
	Restarter interface{ Restart(s *State, now int64) }
	// Grower is a limit whose locks can grow. Its [State]'s record then has the end of the last lock, and their number.
	Grower interface {
		// NextLock returns the length of a lock that begins at a time.
		NextLock(last Record, at int64) int64
		// Partial returns the limit for a share that is less than the whole, whose locks do not count.
		Partial() Limit
	}
	// Restorer is a limit whose charges belong to a window, which their stamp names.
	// Restore adds the item's cost to that window, if it still counts.
	Restorer interface {
		Restore(s *State, it *Item, now int64) (units, stamp int64)
	}
	// Refiller is a limit whose units come back one by one, so that its charges need no stamp.
	Refiller interface {
		// Refilled returns the units that come back in a span, rounded up.
		Refilled(span int64) int64
		// RefillTime returns the span in which some units come back.
		RefillTime(units int64) int64
	}
	// Leaser is a limit whose charges lapse unless they are renewed.
	Leaser interface {
		LeaseLength() int64
		Renew(s *State, it *Item, now int64)
		// Sweep forgets the charges that have lapsed.
		Sweep(s *State, now int64)
	}
)

// Latest is the latest time at which a counter can have been written, unless the clock has
// stepped back by more than is simply waited out.
func Latest(now int64) int64 { return now + Second }

// Ratio is a fraction.
type Ratio struct{ Times, Over int64 }

// Shape is what the stores need to know of a limit, without its arithmetic.
type Shape struct {
	*Kind
	// Max is the capacity.
	Max int64
	// Per is the period, which is part of the counter's identity.
	Per int64
	// Window is the span in which Max may be spent, or zero if it has no fixed length.
	Window int64
	// Restarts says that a denial restarts the lock, as Lockout.Extend asks. The limit is then a [Restarter].
	Restarts bool
	// Memory is how long after its end a lock still lengthens the next, or zero. The limit is then a [Grower].
	Memory int64
	// Endless says that units never come back, so that the limit's window ends [Forever].
	Endless bool
}

// Counts reports whether the limit spends units. A quota for life does, even with no capacity.
func (s *Shape) Counts() bool { return s.Max > 0 || s.Endless }

// Forever is a time that never comes, in the year 2255. It still fits a record, and is exact in Lua.
const Forever = 9_000_000_000_000_000

// Finite returns zero for Forever and for the span until then, and any other time or span as it is.
func Finite(micros int64) int64 {
	if micros > Forever/2 {
		return 0
	}
	return micros
}

// Kind describes a limit type.
type Kind struct {
	// Type is the name of its file in lua/limits.
	Type string
	// Code stands for it in Redis keys.
	Code    byte
	Storage Storage
	// Locks says that a spent counter is a lock, which a full store forgets last.
	Locks bool
	// Paid says that people pay for its units, so that an outage gives few of them on trust.
	Paid bool
	// Quiet says that the type is reported only when it denies.
	Quiet bool
	// Metered says that OpCharge applies, so that the counter can be in debt.
	Metered bool
	// WrittenBack says that what an outage counts in this process is owed to Redis.
	WrittenBack bool
}

// Billable reports whether a check of the type can be settled, have a history, and be a link of a chain.
func (k *Kind) Billable() bool { return k.Metered || k.Storage == NotStored }

// Storage is how a counter is kept.
type Storage uint8

// The kinds of storage.
const (
	NotStored Storage = iota
	InRecord          // a string: see [Record]
	InLog             // a list with one entry for each unit
	InSlots           // a sorted set of holders
	InPages           // a string for each month: see [Page]
)
