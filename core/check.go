package core

import (
	"errors"
	"fmt"

	"github.com/weir/weir/core/internal/counter"
)

// Check is one limit on one client.
type Check struct {
	_ struct{}

	// Name names the counter, also in headers and metrics: 1 to 64 of
	// A-Z a-z 0-9 _ . and -.
	Name string
	// Key says whose counter it is: any bytes, but not none. Only a digest of it
	// reaches Redis.
	Key string
	// Limit is how much the client may spend.
	Limit Limit
	// Cost is the units to spend. Zero means 1.
	Cost int64
	// Shadow counts and reports the check, but never lets it deny the call. It
	// is charged only if it would pass and the call is allowed.
	Shadow bool
	// OnOutage answers when Redis does not. Zero means the limiter's policy.
	OnOutage Outage
}

// Validate returns the error that Allow would return for the check itself,
// [ErrInvalid] or [ErrCostTooHigh], without asking a store. Use it on limits
// that come from configuration.
func (c Check) Validate() error {
	var it counter.Item
	if err := c.fill(&it); err != nil {
		return err
	}
	if unaffordable(&it) && !c.Shadow {
		return costError(&it)
	}
	return nil
}

// fill validates the check and writes it to an item.
func (c *Check) fill(it *counter.Item) error {
	var err error
	switch {
	case !validName(c.Name):
		err = errors.New("its Name must be 1 to 64 of A-Z a-z 0-9 _ . -")
	case c.Key == "":
		err = errors.New("its Key is empty")
	case c.Limit == nil:
		err = errors.New("its Limit is nil")
	case !isPlain(c.Limit):
		err = fmt.Errorf("its Limit is a %T: pass the limit itself, not a pointer to it or a struct that embeds it", c.Limit)
	case c.Cost < 0:
		err = fmt.Errorf("its Cost is %d, and must not be negative", c.Cost)
	case !c.OnOutage.valid():
		err = errors.New("its OnOutage is not FailLocal, FailOpen or FailClosed")
	default:
		err = c.Limit.describe(&it.Spec)
	}
	if err != nil {
		return invalidCheck(c.Name, err)
	}
	it.Name, it.Key, it.Cost, it.Shadow = c.Name, c.Key, max(c.Cost, 1), c.Shadow
	if it.Max == 0 {
		it.Cost = 0 // a limit with no capacity charges nothing
	}
	it.Identify()
	return nil
}

func invalidCheck(name string, cause error) error {
	return fmt.Errorf("%w check %.70q: %w", ErrInvalid, name, cause)
}

func unaffordable(it *counter.Item) bool { return it.Cost > it.Max }

func costError(it *counter.Item) error {
	return fmt.Errorf("%w: check %q has Cost %d and a capacity of %d", ErrCostTooHigh, it.Name, it.Cost, it.Max)
}

func validName(name string) bool {
	for i := range len(name) {
		switch c := name[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '.', c == '-':
		default:
			return false
		}
	}
	return len(name) >= 1 && len(name) <= 64
}
