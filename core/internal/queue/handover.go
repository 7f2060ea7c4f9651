package queue

import (
	"context"
	"slices"
)

type handoverKey struct{}

// HandingOver marks a context for a call that has had its turn under some names, and gives those units
// back only to take them again. Its refund wakes no waiter, and it does not line up anew.
func HandingOver(ctx context.Context, names []string) context.Context {
	return context.WithValue(ctx, handoverKey{}, names)
}

// IsHandedOver reports whether a context has that mark for a name.
func IsHandedOver(ctx context.Context, name string) bool {
	names, _ := ctx.Value(handoverKey{}).([]string)
	return slices.Contains(names, name)
}
