package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// prepare finds out what must be known before a flight is sent, and returns why it cannot be.
func (n *node) prepare(f *flight, tag string) error {
	s := n.store
	if !s.router.Loaded() {
		// The calls go back, to be routed by the Cluster's slot map.
		return cmp.Or(s.router.Load(f.Context(), tag), errAgain)
	}
	if !s.keysHold.Load() && mixesKeys(f) {
		// It goes on if the flight is late, or a slow Redis would never be checked.
		if err := s.findKeysThatHold(context.WithoutCancel(f.Context())); err != nil {
			return err
		}
		f.Heard()
	}
	if slices.ContainsFunc(f.Calls, func(c *call) bool { return s.mustSplit(c.Job) }) {
		return errAgain
	}
	return s.router.Away(tag)
}

// mixesKeys reports whether a flight's calls could put two counters in one script.
func mixesKeys(f *flight) bool {
	first := make(map[counter.Op]location)
	for _, c := range f.Calls {
		for i := range c.Job.Items {
			key := keyOf(&c.Job.Items[i])
			if other, found := first[c.Job.Op]; found && other != key && !c.Job.alone || key != keyOf(&c.Job.Items[0]) {
				return true
			}
			first[c.Job.Op] = key
		}
	}
	return false
}

// turnBack ends a flight that was not sent.
func (n *node) turnBack(f *flight, err error) {
	again := errors.Is(err, errAgain)
	landing := f.Land(again)
	if landing.Recalled {
		return
	}
	if isFault(err) && !landing.Late {
		n.fail(f.Calls[0].Job, err)
	}
	for _, c := range f.Calls {
		if again && n.store.mustSplit(c.Job) {
			c.Finish(errCrossSlot)
		} else {
			c.Finish(err)
		}
	}
}
