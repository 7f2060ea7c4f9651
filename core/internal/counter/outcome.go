package counter

import (
	"context"
	"errors"
)

// Source says who answered for an item.
type Source uint8

// The sources of an outcome.
const (
	Nobody    Source = iota // see Err
	Redis                   // the script
	Local                   // a counter in this process
	Cache                   // the deny cache
	Credit                  // units that Redis charged ahead
	Operator                // an override that denies
	Unchecked               // nobody looked: the item is Unlimited, or failed open
)

// Reading is how a counter stands.
type Reading struct {
	// Used is the units that count now.
	Used int64
	// Reset is the time until all of them are back.
	Reset int64
	// PeriodEnd is when the current window ends, for a limit that has fixed ones.
	PeriodEnd int64
}

// Outcome is the answer for one item.
type Outcome struct {
	Reading
	// Max is the capacity that the item was judged against.
	Max int64
	// Window is that of the same limit.
	Window int64
	// Refill is the time until more units remain than now.
	Refill int64
	// Wait is the time until the item's cost fits, if it is denied.
	Wait int64
	// Units is what the operation charged, or minus what it gave back.
	Units int64
	// Stamp identifies that charge.
	Stamp int64
	// Tab is where a charge in this process is owed to Redis, if it is.
	Tab *Tab
	// Record is the counter as the operation left it, if it is kept in one.
	Record Record
	// At is the store's time, and Turn orders the outcomes that share one.
	At, Turn int64

	// Err is why nobody answered, or else why Redis did not.
	Err    error
	Source Source
	Denied bool
	// Shadow says that a denial does not stop the call.
	Shadow bool
	// MayHaveRun says that Redis may have run the operation, though it did not answer.
	MayHaveRun bool
}

// Remaining is the units that could be spent right now.
func (o *Outcome) Remaining() int64 { return max(o.Max-o.Used, 0) }

// Stops reports whether the outcome denies its call.
func (o *Outcome) Stops() bool { return o.Denied && !o.Shadow }

// Stopped reports whether any of the outcomes denies their call.
func Stopped(outcomes []Outcome) bool {
	for i := range outcomes {
		if outcomes[i].Stops() {
			return true
		}
	}
	return false
}

// FirstFailure returns the index of the first outcome that nobody answered, or -1.
func FirstFailure(outcomes []Outcome) int {
	for i := range outcomes {
		if outcomes[i].Source == Nobody {
			return i
		}
	}
	return -1
}

// Interruption returns the error of a call that failed for a reason other than Redis.
func Interruption(ctx context.Context, cause error) error {
	if errors.Is(cause, ErrClosed) {
		return ErrClosed
	}
	return ctx.Err()
}

// Ask runs op on the items, and returns their outcomes.
func Ask(ctx context.Context, store Store, op Op, items []Item) []Outcome {
	outcomes := make([]Outcome, len(items))
	store.Do(ctx, op, items, outcomes)
	return outcomes
}

// Pick returns the items at some indexes.
func Pick(items []Item, indexes []int) []Item {
	picked := make([]Item, len(indexes))
	for n, i := range indexes {
		picked[n] = items[i]
	}
	return picked
}

// DoSome runs op on the items at some indexes, and writes their outcomes at the same.
func DoSome(ctx context.Context, store Store, op Op, items []Item, outcomes []Outcome, indexes []int) {
	if len(indexes) == 0 {
		return
	}
	for n, o := range Ask(ctx, store, op, Pick(items, indexes)) {
		outcomes[indexes[n]] = o
	}
}

// GiveBack refunds what an Allow charged before another part of it was denied, and
// changes the outcomes to match.
func GiveBack(ctx context.Context, store Store, items []Item, outcomes []Outcome) {
	var charged []int
	var refunds []Item
	for i := range outcomes {
		if o := &outcomes[i]; o.Units > 0 {
			charged, refunds = append(charged, i), append(refunds, items[i].Charged(o))
		}
	}
	if len(charged) == 0 {
		return
	}
	for n, after := range Ask(ctx, store, Refund, refunds) {
		o := &outcomes[charged[n]]
		if after.Source != Nobody {
			*o = after
		}
		o.Units, o.Denied, o.Wait = 0, false, 0 // It passed, whatever others have spent since.
	}
}

// Charged returns the item as Refund and Renew need it, after an outcome has charged it.
func (it Item) Charged(o *Outcome) Item {
	it.Cost, it.Stamp, it.Local, it.Tab = o.Units, o.Stamp, o.Source == Local, o.Tab
	return it
}
