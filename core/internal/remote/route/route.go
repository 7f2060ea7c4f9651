// Package route says which Redis server holds a key. Commands still go through the
// user's client, which follows redirections and runs the user's hooks.
package route

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// These are the parts of go-redis's sharded clients that routing needs. They are
// interfaces so that a type that embeds such a client is routed like it.
type (
	clusterClient interface {
		MasterForKey(ctx context.Context, key string) (*redis.Client, error)
		SlaveForKey(ctx context.Context, key string) (*redis.Client, error)
		ReloadState(ctx context.Context)
		Options() *redis.ClusterOptions
	}
	ringClient interface {
		GetShardClientForKey(key string) (*redis.Client, error)
		GetShardClients() []*redis.Client
		Len() int
		Options() *redis.RingOptions
	}
)

// Server is what the store needs to know of one.
type Server struct {
	Addr string
	TLS  bool
	// Detour, if set, is the client to send to, in place of the Cluster client.
	Detour *redis.Client
}

func serverOf(client *redis.Client) Server {
	opts := client.Options()
	return Server{Addr: opts.Addr, TLS: opts.TLSConfig != nil}
}

// Router is safe for concurrent use.
type Router struct {
	fallback Server
	cluster  clusterClient
	ring     *ring
	sharded  atomic.Bool
	loaded   atomic.Bool // the Cluster client has its slot map
	detours  sync.Map    // from a failed primary's client to that of the replica which took over
}

// New returns a router for a client. Any client but a *redis.Client is taken to be
// sharded, whatever sharded says.
func New(rdb redis.UniversalClient, sharded bool) *Router {
	r := &Router{fallback: Server{Addr: "redis"}}
	plain, isPlain := rdb.(*redis.Client)
	if isPlain {
		r.fallback = serverOf(plain)
	}
	r.cluster, _ = rdb.(clusterClient)
	if client, is := rdb.(ringClient); is {
		r.ring = newRing(client)
	}
	r.sharded.Store(sharded || !isPlain)
	return r
}

// Sharded reports whether the keys of one script must share a hash tag.
func (r *Router) Sharded() bool { return r.sharded.Load() }

// BecomeSharded turns Sharded on, and reports whether it was off.
func (r *Router) BecomeSharded() bool { return !r.sharded.Swap(true) }

// SeesServers reports whether the client tells its servers apart.
func (r *Router) SeesServers() bool { return r.cluster != nil || r.ring != nil }

// Fallback stands for every server that Locate cannot name.
func (r *Router) Fallback() Server { return r.fallback }

// Locate returns the server that holds a key, if the client can name it. It never
// waits on the network.
func (r *Router) Locate(key string) (Server, bool) {
	var client *redis.Client
	switch {
	case r.ring != nil:
		if !r.ring.changed.Load() {
			return Server{Addr: r.ring.home(key), TLS: r.ring.Options().TLSConfig != nil}, true
		}
		client, _ = r.ring.GetShardClientForKey(key)
	case r.cluster != nil && r.loaded.Load():
		client, _ = r.cluster.MasterForKey(context.Background(), key)
		if promoted, found := r.detours.Load(client); found {
			server := serverOf(promoted.(*redis.Client))
			server.Detour = promoted.(*redis.Client)
			return server, true
		}
	}
	if client == nil {
		return Server{}, false
	}
	return serverOf(client), true
}

// Away returns an error if the client would send a key to a server that is not its own.
func (r *Router) Away(key string) error {
	if r.ring != nil && r.ring.away(key) {
		return errShardDown
	}
	return nil
}

// Loaded is false until a Cluster client has been given the time to fetch its slot map.
func (r *Router) Loaded() bool { return r.cluster == nil || r.loaded.Load() }

// Load fetches a Cluster's slot map, waiting on the network.
func (r *Router) Load(ctx context.Context, key string) error {
	_, err := r.cluster.MasterForKey(ctx, key)
	if err == nil {
		r.loaded.Store(true)
	}
	return err
}
