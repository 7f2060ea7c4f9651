// Package wire is the format in which calls go to the script and come back, as
// lua/request.lua and lua/driver.lua describe it. It does no I/O.
package wire

import (
	"errors"
	"strings"

	"github.com/weir/weir/core/internal/counter"
)

// Call is the part of an operation that the script runs atomically.
type Call struct {
	Op    counter.Op
	Items []counter.Item
	// At is the time whose period a Quota is sent with. Zero means the best estimate.
	At int64

	// Decode sets these.
	Outcomes []counter.Outcome
	Err      error
}

// Weight is about the call's work in Redis, where a check on a record is 1.
func (c *Call) Weight() (weight int) {
	const entriesPerUnit = 32
	for i := range c.Items {
		if c.Items[i].Once != nil {
			weight++
		}
		switch it := &c.Items[i]; it.Storage {
		case counter.InLog:
			weight += 2 + int(it.Cost/entriesPerUnit)
		case counter.InSlots:
			weight += 3
		default:
			weight++
		}
	}
	return weight
}

// The script turns a call away with these, having charged nothing for it.
var (
	// ErrWrongPeriod means that Redis's clock is outside the period that a Quota came with.
	ErrWrongPeriod = errors.New("WEIR_WRONG_PERIOD")
	// ErrOutOfBudget means that the run had already done its share of costly work.
	ErrOutOfBudget = errors.New("WEIR_OUT_OF_BUDGET")
	// ErrKeyMoved means that an earlier call of the run emptied the key while its slot was moving.
	ErrKeyMoved = errors.New("non local key")
)

// CallError is an error that Redis raised in one call, while it ran the others.
type CallError string

func (e CallError) Error() string { return string(e) }

// RefusesWrites reports whether the server takes no write from anyone.
func (e CallError) RefusesWrites() bool {
	for _, code := range [...]string{"OOM ", "READONLY ", "MISCONF ", "NOREPLICAS "} {
		if strings.Contains(string(e), code) {
			return true
		}
	}
	return false
}

// callError reads an error's text, which each version of Redis wraps in its own way.
func callError(text string) error {
	for _, known := range [...]error{ErrWrongPeriod, ErrOutOfBudget, ErrKeyMoved} {
		if strings.Contains(text, known.Error()) {
			return known
		}
	}
	return CallError(text)
}
