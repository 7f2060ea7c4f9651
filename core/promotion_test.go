package core_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/testkit/redistest"
)

func TestAFrozenPrimarysKeysComeBackWithoutWaitingForTheClientsReadTimeout(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	primary := cluster.Nodes[0]
	replica := cluster.AddReplica(primary)
	// Whatever waits for a read from the frozen node outlasts the test.
	rdb := redistest.Closing(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), ReadTimeout: time.Hour}))
	var askedForSlots atomic.Bool
	rdb.OnNewNode(func(node *redis.Client) {
		node.AddHook(redistest.Hook(func(cmd redis.Cmder) {
			if node.Options().Addr == primary.Addr && cmd.Name() == "cluster" {
				askedForSlots.Store(true)
			}
		}))
	})
	l := underLoad(t, rdb)
	lost, redisKey := l.keyOn(primary)
	kept, _ := l.keyOn(cluster.Nodes[1])
	l.exhaust(lost)
	primary.AwaitReplication()
	// A node lists a new replica only once it hears that a write has reached it, and the client may ask any node.
	replicaID := replica.Do("cluster", "myid")
	for _, node := range append(cluster.Nodes, replica) {
		redistest.Eventually(t, "every node lists the replica", func() bool {
			return strings.Contains(fmt.Sprint(node.Admin.Do(t.Context(), "cluster", "slots").Val()), replicaID)
		})
	}
	redistest.Eventually(t, "the client knows that the replica is online", func() bool {
		rdb.ReloadState(t.Context())
		known, err := rdb.SlaveForKey(t.Context(), redisKey)
		return err == nil && known.Options().Addr == replica.Addr
	})
	askedForSlots.Store(false)
	primary.Freeze()

	var bystander sync.WaitGroup
	t.Cleanup(bystander.Wait)
	bystander.Go(func() {
		for i := 0; i < 10_000 && t.Context().Err() == nil; i++ {
			if d, _ := l.Allow(t.Context(), keyed(roomy, kept)); d.Degraded && t.Context().Err() == nil {
				t.Error("a healthy node's key was degraded")
				return
			}
			time.Sleep(10 * ms)
		}
	})
	// The client asks a node at random, and runs one refresh at a time.
	redistest.Eventually(t, "the client's refresh of its slot map hangs on the frozen node", func() bool {
		rdb.ReloadState(t.Context())
		return askedForSlots.Load()
	})
	l.until(true, lost)
	redistest.Eventually(t, "the replica is promoted", func() bool { return replica.Info("role") == "master" })
	l.until(false, lost)
	l.stillDenied(lost)
}
