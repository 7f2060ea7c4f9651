package core

import (
	"errors"

	"github.com/weir/weir/core/internal/remote"
)

// The errors that a [Limiter] returns, apart from its context's. Match them with
// [errors.Is]. A denial is not an error.
var (
	// ErrInvalid means that an option or a check is wrong. Nothing was charged.
	ErrInvalid = errors.New("weir: invalid")
	// ErrCostTooHigh means that a cost is above its limit's capacity, so no wait
	// would let it pass. Nothing was charged.
	ErrCostTooHigh = errors.New("weir: cost is above capacity")
	// ErrUnavailable means that Redis did not answer in time, or refused.
	ErrUnavailable = errors.New("weir: Redis is unavailable")
	// ErrClosed means that Close has been called.
	ErrClosed = remote.ErrClosed
)
