package core

import (
	"maps"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// limitTypes is filled as the package is initialised, and only read after that.
var limitTypes = map[string]Limit{}

// register makes a limit type known by its kind's name. Arithmetic is what it is counted with.
func register[Public Limit, Arithmetic counter.Limit](kind counter.Kind) *counter.Kind {
	limitTypes[kind.Type] = *new(Public)
	return counter.Register[Arithmetic](kind)
}

// LimitTypes returns the zero value of each limit type by its name, such as
// "sliding_window", for code that reads limits from configuration.
func LimitTypes() map[string]Limit { return maps.Clone(limitTypes) }

// Description is what limits of all types have in common.
type Description struct {
	// Type is the limit's name in [LimitTypes].
	Type string
	// Max is the capacity. It is 0 for a type that counts nothing.
	Max int64
	// Window is the span in which Max may be spent: for a TokenBucket, the time that it
	// takes to fill. It is zero if there is none of a fixed length, as for InFlight or a month.
	Window time.Duration

	limit counter.Limit
}

// Describe returns the zero Description for a limit that is not valid.
func Describe(limit Limit) Description {
	counted, err := arithmeticOf(limit)
	if err != nil {
		return Description{}
	}
	shape := counted.Shape()
	return Description{Type: shape.Type, Max: shape.Max, Window: duration(shape.Window), limit: counted}
}

// SharesCounter reports whether the two limits spend one counter, given one Name and Key: they
// do if they have the same type and period.
func (d Description) SharesCounter(other Description) bool {
	return d.limit != nil && d.Type == other.Type && d.limit.Shape().Per == other.limit.Shape().Per
}

// Resized returns the limit with the nearest capacity that its type allows, and the same
// counter. A TokenBucket keeps its Rate. For the zero Description it returns nil.
func (d Description) Resized(capacity int64) Limit {
	if d.limit == nil {
		return nil
	}
	return resized{d.limit.Resize(max(capacity, 1), counter.Ratio{Times: 1, Over: 1})}
}

type resized struct{ limit counter.Limit }

func (r resized) arithmetic() (counter.Limit, *FieldError) { return r.limit, nil }
