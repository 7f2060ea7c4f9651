package route

import (
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestAPlainClientIsOneServerUntilItIsSharded(t *testing.T) {
	rdb := redistest.Closing(t, redis.NewClient(&redis.Options{Addr: "127.0.0.1:1", TLSConfig: &tls.Config{}}))
	r := New(rdb, false)
	_, named := r.Locate("key")
	assert.Equal(t, "named, and the fallback", fmt.Sprint(named, r.Fallback()), "false {127.0.0.1:1 true <nil>}")
	assert.Equal(t, "sharded", fmt.Sprint(r.Sharded(), r.BecomeSharded(), r.BecomeSharded(), r.Sharded()), "false true false true")
	assert.Equal(t, "by the option", New(rdb, true).Sharded(), true)
	assert.Equal(t, "in a wrapper", New(struct{ redis.UniversalClient }{rdb}, false).Sharded(), true)
}

func TestAClusterIsLocatedOnceItsMapIsLoaded(t *testing.T) {
	cluster := redistest.StartCluster(t)
	r := New(struct{ *redis.ClusterClient }{cluster.Client()}, false)
	_, named := r.Locate("a")
	assert.Equal(t, "loaded or named at first", r.Loaded() || named, false)
	assert.OK(t, r.Load(t.Context(), "a"))
	for node, key := range []string{"b", "c", "a"} { // in slots 3300, 7365 and 15495
		server, _ := r.Locate("any{" + key + "}")
		assert.Equal(t, key, server.Addr, cluster.Nodes[node].Addr)
	}
}
