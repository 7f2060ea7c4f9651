package core

import "github.com/weir/weir/core/internal/counter"

// Unlimited always passes and asks no store: the top plan. Its result has Max 0.
type Unlimited struct{ _ struct{} }

func (Unlimited) arithmetic() (counter.Limit, *FieldError) { return unlimited{}, nil }

var unlimitedKind = register[Unlimited, unlimited](counter.Kind{Type: "unlimited", Quiet: true})

type unlimited struct{ uncounted }

func (unlimited) Shape() counter.Shape                       { return counter.Shape{Kind: unlimitedKind} }
func (unlimited) Read(*counter.State, int64) counter.Reading { return counter.Reading{} }
func (unlimited) Wait(*counter.State, int64, int64) int64    { return 0 }
func (unlimited) Terms(int64) counter.Terms                  { return counter.Terms{} }

func (l unlimited) Resize(int64, counter.Ratio) counter.Limit                  { return l }
func (unlimited) Inherit(*counter.State, *counter.Standing, func(int64) int64) {}
