package remote

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// The parts of go-redis's sharded clients that routing needs. They are
// interfaces so that a type that embeds a client is routed like it.
type (
	clusterClient interface {
		MasterForKey(ctx context.Context, key string) (*redis.Client, error)
		ReloadState(ctx context.Context)
	}
	ringClient interface {
		GetShardClientForKey(key string) (*redis.Client, error)
	}
)

// topology finds the node that serves a key. Commands still go through the
// user's client, which follows redirections and runs the user's hooks.
type topology struct {
	sharded bool
	cluster clusterClient
	ring    ringClient
	// loaded is set once the cluster client has its slot map. Until then,
	// asking it for a node would wait on the network.
	loaded atomic.Bool
	// root takes every call that no particular node can be found for.
	root *node
	// lastDown is the node whose breaker opened last.
	lastDown atomic.Pointer[node]

	byClient sync.Map // *redis.Client to *node, for the hot path
	mu       sync.Mutex
	byAddr   map[string]*node
}

func (t *topology) init(s *Store) {
	addr := "redis"
	if single, ok := s.rdb.(*redis.Client); ok {
		addr = single.Options().Addr
	} else {
		t.sharded = true
		t.cluster, _ = s.rdb.(clusterClient)
		t.ring, _ = s.rdb.(ringClient)
	}
	t.root = newNode(s, addr)
	t.byAddr = make(map[string]*node)
}

// known reports whether route can tell the nodes apart.
func (t *topology) known() bool { return t.cluster == nil || t.loaded.Load() }

// load fetches the slot map, waiting on the network.
func (t *topology) load(ctx context.Context, key string) error {
	if _, err := t.cluster.MasterForKey(ctx, key); err != nil {
		return err
	}
	t.loaded.Store(true)
	return nil
}

// refresh looks for a replica that has taken over from a failed node.
func (t *topology) refresh(ctx context.Context) {
	if t.cluster != nil && t.loaded.Load() {
		t.cluster.ReloadState(ctx)
	}
}

func (t *topology) route(key string) *node {
	var client *redis.Client
	switch {
	case t.ring != nil:
		client, _ = t.ring.GetShardClientForKey(key)
	case t.cluster != nil && t.loaded.Load():
		client, _ = t.cluster.MasterForKey(context.Background(), key)
	}
	if client == nil {
		// Clients stop naming a node that they know is down. That is not a second outage.
		if down := t.lastDown.Load(); down != nil && down.breaker.open.Load() != nil {
			return down
		}
		return t.root
	}
	if n, ok := t.byClient.Load(client); ok {
		return n.(*node)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	addr := client.Options().Addr
	if t.byAddr[addr] == nil {
		t.byAddr[addr] = newNode(t.root.store, addr)
	}
	t.byClient.Store(client, t.byAddr[addr])
	return t.byAddr[addr]
}

func (t *topology) all() []*node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append(slices.Collect(maps.Values(t.byAddr)), t.root)
}
