package route

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var errShardDown = errors.New("the Ring has found one of its shards down; if that is gone for good, take it out of RingOptions.Addrs")

// ring knows which shard a key belongs to. The client itself hands a lost shard's keys to the
// others, where counts, locks and blocks would start afresh.
type ring struct {
	ringClient
	// hash places keys as the client does while every shard is up.
	hash redis.ConsistentHash
	// changed says that the shards are not those of the client's options, as after SetAddrs. The
	// client does not tell their names, so it is then unknown which keys a lost shard had.
	changed atomic.Bool

	mu sync.Mutex
	// known has each shard that was seen up, until it is removed.
	known map[*redis.Client]bool
}

func newRing(client ringClient) *ring {
	opts := client.Options()
	r := &ring{ringClient: client, hash: opts.NewConsistentHash(slices.Collect(maps.Keys(opts.Addrs))), known: map[*redis.Client]bool{}}
	r.changed.Store(len(opts.Addrs) == 0)
	r.survey()
	return r
}

// home returns the address of the shard for a hash tag, by the client's options.
func (r *ring) home(tag string) string { return r.Options().Addrs[r.hash.Get(strings.Trim(tag, "{}"))] }

func (r *ring) sendsHome(tag string) bool {
	shard, err := r.GetShardClientForKey(tag)
	return err == nil && shard.Options().Addr == r.home(tag)
}

// away reports whether a hash tag's own shard may be down.
func (r *ring) away(tag string) bool {
	if !r.changed.Load() && r.sendsHome(tag) {
		return false
	}
	up, down := r.survey()
	if !down && up == len(r.Options().Addrs) && !r.changed.Load() && !r.sendsHome(tag) {
		r.changed.Store(true) // The same shards have other names.
	}
	if r.changed.Load() {
		return down
	}
	return !r.sendsHome(tag)
}

// survey notes the shards that were added or removed. It returns how many are up, and whether
// one that was is now left out.
func (r *ring) survey() (up int, down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	shards, addrs := r.GetShardClients(), slices.Collect(maps.Values(r.Options().Addrs))
	for _, shard := range shards {
		r.known[shard] = true
		if !slices.Contains(addrs, shard.Options().Addr) {
			r.changed.Store(true)
		}
	}
	for shard := range r.known {
		if !slices.Contains(shards, shard) && isClosed(shard) {
			delete(r.known, shard)
			r.changed.Store(true)
		}
	}
	// A shard that is up again gets its keys back a moment later.
	return len(shards), min(len(shards), r.Len()) < len(r.known)
}

// isClosed tells a shard that was removed from one that is down. It sends nothing.
func isClosed(shard *redis.Client) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return errors.Is(shard.Ping(ended).Err(), redis.ErrClosed)
}
