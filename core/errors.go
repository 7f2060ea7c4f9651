package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/core/internal/counter"
)

// The errors that a [Limiter] returns, apart from its context's. Match them with
// [errors.Is]. A denial is not an error.
var (
	// ErrInvalid means that an option or a check is wrong. Nothing was charged.
	ErrInvalid = errors.New("weir: invalid")
	// ErrCostTooHigh means that a cost is above its limit's capacity, so no wait
	// would let it pass. Nothing was charged.
	ErrCostTooHigh = counter.ErrCostTooHigh
	// ErrUnavailable means that Redis did not answer in time, or refused.
	ErrUnavailable = errors.New("weir: Redis is unavailable")
	// ErrClosed means that Close has been called.
	ErrClosed = counter.ErrClosed
)

// FieldError says what is wrong with one field of a [Check]. It matches [ErrInvalid].
type FieldError struct {
	_ struct{}

	// Name is the check's.
	Name string
	// Field is spelled as in Go: "Prefetch" for the check's own, or "Quota.Max" for its limit's.
	Field string
	// Problem completes a sentence that starts with the field, such as "is 0, and must be from 1 to 31".
	Problem string
}

// Error names the check, the field and the problem.
func (e *FieldError) Error() string {
	return fmt.Sprintf("%v check %.70q: its %s %s", ErrInvalid, e.Name, e.Field, e.Problem)
}

// Unwrap returns [ErrInvalid].
func (*FieldError) Unwrap() error { return ErrInvalid }

func badField(field, format string, args ...any) *FieldError {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// of names the check that the field belongs to.
func (e *FieldError) of(name string) error {
	e.Name = name
	return e
}

// failure turns a store's error, if any, into the caller's.
func failure(ctx context.Context, cause error) error {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, ErrClosed):
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return unavailable{cause}
	}
}

// firstFailure returns the caller's error for the first item that Redis did not answer.
func firstFailure(ctx context.Context, outcomes []counter.Outcome) error {
	for i := range outcomes {
		if err := outcomes[i].Err; err != nil {
			return failure(ctx, err)
		}
	}
	return nil
}

// unavailable is ErrUnavailable with its cause. It is made for every call of an
// outage, so its text waits until someone asks.
type unavailable struct{ cause error }

func (u unavailable) Error() string   { return ErrUnavailable.Error() + ": " + u.cause.Error() }
func (u unavailable) Unwrap() []error { return []error{ErrUnavailable, u.cause} }
