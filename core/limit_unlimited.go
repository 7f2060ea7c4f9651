package core

import "github.com/weir/weir/core/internal/counter"

// Unlimited always passes and asks no store: the top plan. Its result has Max 0.
type Unlimited struct{ _ struct{} }

//nolint:unparam // it implements Limit
func (Unlimited) spec() (counter.Spec, error) { return counter.Spec{Kind: &unlimited}, nil }

var unlimited = counter.Kind{Quiet: true}
