package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/weir/weir/core"
)

const (
	allSlots  = 10_000
	liveSlots = allSlots / 2
	// deadLease is short, because each round waits for it to lapse.
	deadLease = time.Second
	// quietLease brings no renewal during a round, so the timed calls are the first to meet the dead.
	quietLease   = time.Hour
	renewedLease = 3 * time.Second
)

var slotJobs = []heavyJob{
	slotJob("100 Allows at once", quietLease, func(t *trial, check core.Check, _ []core.Decision) error {
		return atOnce(100, func(int) error {
			_, err := t.charge(check, 1)
			return err
		})
	}),
	slotJob("100 Peeks at once", quietLease, func(t *trial, check core.Check, _ []core.Decision) error {
		return atOnce(100, func(int) error {
			_, err := t.limiter.Peek(context.Background(), check)
			return err
		})
	}),
	slotJob("renewals of the rest", renewedLease, func(t *trial, check core.Check, held []core.Decision) error {
		defer runtime.KeepAlive(held) // The slots of a dropped Decision are not renewed.
		// After a whole lease, only slots that were renewed are still held.
		time.Sleep(renewedLease)
		return t.expectRemaining(check, allSlots-liveSlots)
	}),
	slotJob("100 Releases at once", quietLease, func(t *trial, _ core.Check, held []core.Decision) error {
		return atOnce(100, func(i int) error { return t.limiter.Release(context.Background(), held[i]) })
	}),
}

func slotCheck(lease time.Duration) core.Check {
	return core.Check{Name: "slots", Key: "client", Limit: core.InFlight{Max: allSlots, Lease: lease}}
}

// slotJob times work on a full InFlight, half of whose slots were held by a process that has died.
func slotJob(name string, lease time.Duration, work func(t *trial, check core.Check, held []core.Decision) error) heavyJob {
	return heavyJob{"InFlight, 5,000 of 10,000 slots lapsed: " + name, func(t *trial) (func() error, error) {
		check := slotCheck(lease)
		held, err := takeSlots(t, check, liveSlots)
		return func() error {
			// The wait is timed too, since a renewal may be the first to meet the dead.
			time.Sleep(deadLease)
			return work(t, check, held)
		}, cmp.Or(err, abandonSlots(t, allSlots-liveSlots))
	}}
}

// abandonSlots takes the remaining slots with a second limiter, and closes it without releasing them.
func abandonSlots(t *trial, count int) error {
	limiter, err := core.New(t.client, core.Options{Timeout: 10 * time.Second, OnOutage: core.FailClosed})
	if err != nil {
		return err
	}
	dying, check := &trial{t.server, t.client, limiter}, slotCheck(deadLease)
	_, err = takeSlots(dying, check, count)
	return cmp.Or(err, dying.expectRemaining(check, 0), limiter.Close())
}

func takeSlots(t *trial, check core.Check, count int) ([]core.Decision, error) {
	held := make([]core.Decision, count)
	err := atOnce(count, func(i int) (err error) {
		held[i], err = t.charge(check, 1)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("taking %d slots: %w", count, err)
	}
	return held, nil
}
