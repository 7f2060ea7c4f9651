package core

import "github.com/weir/weir/core/internal/counter"

// Unlimited always passes and asks no store: the top plan. Its result has Max 0.
type Unlimited struct{ _ struct{} }

func (Unlimited) describe(s *counter.Spec) error { //nolint:unparam // it implements Limit
	s.Kind = &unlimited
	return nil
}

var unlimited = counter.Kind{Quiet: true}
