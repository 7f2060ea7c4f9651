package core

import (
	"context"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/denycache"
	"github.com/weir/weir/core/internal/failover"
	"github.com/weir/weir/core/internal/live"
	"github.com/weir/weir/core/internal/memory"
	"github.com/weir/weir/core/internal/owed"
	"github.com/weir/weir/core/internal/prefetch"
	"github.com/weir/weir/core/internal/remote"
	"github.com/weir/weir/core/internal/screen"
	"github.com/weir/weir/core/internal/seen"
)

// backend is the part of a limiter that has connections and goroutines.
type backend interface {
	Ping(context.Context) error
	Stats() Stats
	// Now is the stores' clock, in microseconds.
	Now() int64
	Close()
}

type noBackend struct {
	now       func() int64
	forgotten *atomic.Int64
}

func (noBackend) Ping(context.Context) error { return nil }
func (b noBackend) Stats() Stats             { return Stats{Forgotten: b.forgotten.Load()} }
func (b noBackend) Now() int64               { return b.now() }
func (noBackend) Close()                     {}

type redisBackend struct {
	*remote.Store
	ledger *owed.Ledger
	credit *prefetch.Store
}

func (b redisBackend) Stats() Stats {
	totals := b.ledger.Totals()
	return Stats{Owed: totals.Owed, WrittenBack: totals.WrittenBack, Dropped: totals.Dropped, Unconfirmed: totals.Unconfirmed}
}

func (b redisBackend) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), b.Timeout)
	defer cancel()
	b.Insist()
	b.credit.Close(ctx)
	b.ledger.Close(ctx)
	b.Store.Close(ctx)
}

type liveBackend struct {
	backend
	service *live.Service
}

func (b liveBackend) Ping(ctx context.Context) error {
	if err := b.backend.Ping(ctx); err != nil {
		return err
	}
	return b.service.Ping(ctx)
}

func (b liveBackend) Close() {
	b.service.Close()
	b.backend.Close()
}

// overRedis stacks the layers from the bottom up. A call passes them in the other order:
//
//	overrides -> screen -> prefetch -> deny cache -> failover -> seen -> Redis
func overRedis(rdb redis.UniversalClient, opts Options) (counter.Store, backend) {
	sightings := seen.New(opts.MaxLocalKeys, opts.DenyCache)
	inRedis := remote.New(rdb, remote.Config{
		Prefix: opts.Prefix, Timeout: opts.Timeout, MaxWait: opts.MaxWait, Sharded: opts.Sharded, Logger: opts.Logger,
		Unawaited: sightings.Note,
	})
	store := sightings.Watch(inRedis)
	ledger := owed.New(owed.Config{Redis: store, Down: inRedis.Down, Now: inRedis.Now, Capacity: opts.MaxLocalKeys, Logger: opts.Logger})
	// Local counters run on Redis's clock, so that their windows are the same.
	share := &failover.Share{Memory: memory.New(opts.MaxLocalKeys, inRedis.Now), Seen: sightings, Instances: int64(opts.Instances)}
	store = &failover.Store{Next: store, Share: share, Ledger: ledger}
	if opts.DenyCache > 0 {
		store = &denycache.Store{Next: store, Seen: sightings, Longest: opts.DenyCache}
	}
	credit := prefetch.New(store, opts.Instances)
	store = &screen.Store{Next: credit}
	if !opts.Live {
		return store, redisBackend{inRedis, ledger, credit}
	}
	service := live.Start(rdb, live.Config{Prefix: opts.Prefix, ShowKeys: opts.ShowKeys, MaxWait: opts.MaxWait, Logger: opts.Logger})
	return &live.Store{Next: store, Service: service}, liveBackend{redisBackend{inRedis, ledger, credit}, service}
}

// inProcess stacks the layers of a limiter without Redis.
func inProcess(store counter.Store, opts Options) counter.Store {
	if opts.DenyCache > 0 {
		sightings := seen.New(opts.MaxLocalKeys, opts.DenyCache)
		store = &denycache.Store{Next: sightings.Watch(store), Seen: sightings, Longest: opts.DenyCache}
	}
	return &screen.Store{Next: store}
}
