package core

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/memory"
)

// Limiter decides checks. It is safe for concurrent use, and one is enough for a
// whole program.
type Limiter struct {
	opts Options
	// store is the first of the layers, and backend what lies behind the last.
	store   counter.Store
	backend backend

	closed   atomic.Bool
	closing  chan struct{}
	renewals renewals
}

// New returns a limiter that counts in Redis 6.2 or later, or Valkey. It works
// while Redis is down. The caller owns rdb, and closes it after the limiter.
//
// The checks of one call are atomic together on a *redis.Client, which includes
// Sentinel. With [Options.Sharded], or any other client, checks that share a Key
// are atomic, and across Keys what was charged is given back if another denies.
func New(rdb redis.UniversalClient, opts Options) (*Limiter, error) {
	if v := reflect.ValueOf(rdb); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, fmt.Errorf("%w Redis client: it is nil; use NewLocal to count in this process", ErrInvalid)
	}
	if opts.Now != nil {
		return nil, fmt.Errorf("%w options: Now is only for NewLocal; with Redis, the clock is Redis's", ErrInvalid)
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	store, backend := overRedis(rdb, opts)
	return &Limiter{opts: opts, store: store, backend: backend, closing: make(chan struct{})}, nil
}

// NewLocal returns a limiter with the same behaviour that counts in this
// process, for a single instance or for tests. It works inside testing/synctest.
// It ignores [Check.Prefetch], and refuses [Options.Live].
func NewLocal(opts Options) (*Limiter, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	if opts.Live {
		return nil, fmt.Errorf("%w options: Live needs Redis; use New", ErrInvalid)
	}
	clock := opts.Now
	if clock == nil {
		clock = time.Now
	}
	now, forgotten := func() int64 { return clock().UnixMicro() }, new(atomic.Int64)
	counters := memory.New(opts.MaxLocalKeys, now)
	counters.OnEviction(func() { forgotten.Add(1) })
	return &Limiter{opts: opts, store: inProcess(counters, opts), backend: noBackend{now, forgotten}, closing: make(chan struct{})}, nil
}

// Logger returns the logger from the limiter's options, for middleware to share.
func (l *Limiter) Logger() *slog.Logger { return l.opts.Logger }

// Ping runs the real script, with a write and with every command that it needs,
// on each Redis node. Its error names a wrong set-up and the fix, such as a proxy
// that needs [Options.Sharded]. It allows for opening a connection, so it can take
// several times Timeout. With [Options.Live] it also waits until the overrides are loaded.
// Use it at start-up and in health checks.
func (l *Limiter) Ping(ctx context.Context) error {
	switch {
	case l.closed.Load():
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return failure(ctx, l.backend.Ping(ctx))
}

// Close takes up to Timeout to give back unused prefetched credit, and to try once
// more to write back what an outage left owed. It stops the limiter's goroutines
// and its renewal of InFlight slots. Later calls return [ErrClosed]. It leaves the
// Redis client open; a goroutine that is reading from a hung server ends when the
// client times out or is closed.
func (l *Limiter) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	close(l.closing)
	l.renewals.stopAll()
	l.backend.Close()
	return nil
}
