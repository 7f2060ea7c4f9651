package counter

// Source says who answered for an item.
type Source uint8

// The sources of an outcome.
const (
	Nobody    Source = iota // see Err
	Redis                   // the script
	Local                   // a counter in this process
	Cache                   // the deny cache
	Credit                  // units that Redis charged ahead
	Line                    // the calls that wait for the counter, and came earlier
	Operator                // an override that denies
	Unchecked               // nobody looked: the item is Unlimited, failed open, or its call was already refused
)

// Reading is what a limit's arithmetic reads from a counter.
type Reading struct {
	// Used is the units that count now.
	Used int64
	// Reset is the time until all of them are back.
	Reset int64
	// PeriodEnd is when the current window ends, for a limit that has fixed ones.
	PeriodEnd int64
}

// Standing is how a counter stood when a store answered.
type Standing struct {
	Reading
	// Max is the capacity that the item was judged against.
	Max int64
	// Refill is the time until more units remain than now.
	Refill int64
	// Wait is the time until the item's cost fits, if it is denied.
	Wait int64
	// Record is the counter as the operation left it, if it is kept in one.
	Record Record
	// At is the store's time, and Turn orders Redis's answers that share one.
	At, Turn int64
}

// Remaining is the units that could be spent right now.
func (s *Standing) Remaining() int64 { return max(s.Max-s.Used, 0) }

// Outcome is the answer for one item.
type Outcome struct {
	Standing
	// Units is what the operation charged, or minus what it gave back.
	Units int64
	// Stamp and In are those of that [Charge].
	Stamp int64
	In    *Charge
	// Recorded is what the operation added to the item's history, or nil.
	Recorded *Charge
	// Page is what a Peek found of a history, or nil.
	Page *Page

	// Err is why Redis did not answer, or why the item was refused without asking.
	Err error
	// Late is set if Redis's reply may still come. It waits for that, and returns the final outcome.
	Late   func() Outcome
	Source Source
	Denied bool
	// MayHaveRun says that Redis may have run the operation, though it did not answer.
	MayHaveRun bool
	// PastShare says that a charge has gone beyond what this process may serve in an outage, though it is no debt.
	PastShare bool
	// ByShare says that only an outage's share denied the item: Redis's last answer had room for it.
	ByShare bool
	// Bypassed says that another link of the item's chain stands for it.
	Bypassed bool
}

// FailedOpen reports whether the item passed unbilled, because Redis did not answer.
func (o *Outcome) FailedOpen() bool { return o.Source == Unchecked && o.Err != nil }

// Open reports whether the item has yet to be asked about. Each step of a call leaves
// the other items alone.
func (o *Outcome) Open() bool { return o.Source == Nobody && o.Err == nil }

// Denied reports whether an item that is no shadow was denied.
func Denied(items []Item, outcomes []Outcome) bool {
	for i := range outcomes {
		if outcomes[i].Denied && !items[i].Shadow {
			return true
		}
	}
	return false
}

// FirstUnanswered returns the index of the first outcome that nobody answered, or -1.
func FirstUnanswered(outcomes []Outcome) int {
	for i := range outcomes {
		if outcomes[i].Source == Nobody {
			return i
		}
	}
	return -1
}

// FoundState reports whether the item's counter had anything to forget.
func (o *Outcome) FoundState(it *Item) bool {
	return o.Reset > 0 || it.Memory > 0 && o.Record.A > 0 && o.At < o.Record.Time+it.Memory
}
