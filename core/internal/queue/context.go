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

type beforeWaitKey struct{}

// BeforeWait gives a context a function to run if its call is about to line up for the first time.
func BeforeWait(ctx context.Context, run func()) context.Context {
	return context.WithValue(ctx, beforeWaitKey{}, run)
}

// RunBeforeWait runs a context's function, if it has one.
func RunBeforeWait(ctx context.Context) {
	if run, found := ctx.Value(beforeWaitKey{}).(func()); found {
		run()
	}
}
