package route

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// readTimeout is go-redis's default. With none, a read from a connection that has gone silent
// never ends, and enough of those use up the client's pool for good.
const readTimeout = 5 * time.Second

// Bounded returns the client, or a copy with a read timeout if it has none. They share one pool.
func Bounded(client *redis.Client) *redis.Client {
	if client.Options().ReadTimeout == 0 {
		return client.WithTimeout(readTimeout)
	}
	return client
}

// Direct returns a bounded client of a key's server, if the Ring or Cluster client has no read
// timeout. Those cannot be copied.
func (r *Router) Direct(key string) *redis.Client {
	var client *redis.Client
	switch {
	case r.ring != nil && r.ring.Options().ReadTimeout == -1:
		client, _ = r.ring.GetShardClientForKey(key)
	case r.cluster != nil && r.cluster.Options().ReadTimeout == 0:
		client, _ = r.cluster.MasterForKey(context.Background(), key)
	}
	if client == nil {
		return nil
	}
	return Bounded(client)
}
