package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/redistest"
)

// trial is a limiter on a Redis of its own, so that the backlog of one hard turn
// cannot spill into the next.
type trial struct {
	server  *redistest.Server
	client  *redis.Client
	limiter *core.Limiter
}

// startTrial connects a limiter to a new server that is roundTrip away.
func (b *bench) startTrial(roundTrip time.Duration, opts core.Options) *trial {
	server := redistest.Start(b)
	addr := server.Addr
	if roundTrip > 0 {
		addr = b.startLink(addr, roundTrip)
	}
	client := redis.NewClient(&redis.Options{Addr: addr})
	opts.Logger = slog.New(slog.DiscardHandler) // The tables report the outages.
	limiter, err := core.New(client, opts)
	b.must(err)
	return &trial{server, client, limiter}
}

func (t *trial) ping() error {
	if err := t.limiter.Ping(context.Background()); err != nil {
		return fmt.Errorf("the first Ping failed: %w", err)
	}
	return nil
}

func (t *trial) end() {
	_, _ = t.limiter.Close(), t.client.Close()
	t.server.Kill()
}

// charge makes a call that Redis must allow.
func (t *trial) charge(check core.Check, cost int64) (core.Decision, error) {
	check.Cost = cost
	d, err := t.limiter.Allow(context.Background(), check)
	if err == nil && (!d.Allowed || d.Degraded) {
		err = fmt.Errorf("a charge of %d had Allowed %v and Degraded %v", cost, d.Allowed, d.Degraded)
	}
	return d, err
}

// expectRemaining confirms that a counter is in the state that a row claims to measure.
func (t *trial) expectRemaining(check core.Check, want int64) error {
	d, err := t.limiter.Peek(context.Background(), check)
	if got := d.Results; err == nil && got[0].Remaining != want {
		err = fmt.Errorf("%d units remain, not %d", got[0].Remaining, want)
	}
	return err
}
