package core_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// It counts the process's goroutines, so it cannot run in parallel.
func TestShardsThatLeaveARingLeaveNoGoroutines(t *testing.T) {
	// Only the Dialer reads these addresses. They are numeric because go-redis looks up a host name.
	const up, down = "127.0.0.1:", "127.0.0.2:"
	server := redistest.Start(t)
	ring := redistest.Closing(t, redis.NewRing(&redis.RingOptions{
		DialerRetries: 1,
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if strings.HasPrefix(addr, down) {
				return nil, errors.New("the shard is down")
			}
			return new(net.Dialer).DialContext(ctx, network, server.Addr)
		},
	}))
	l := newLimiter(t, ring, core.Options{})
	useShard := func(addr string) {
		ring.SetAddrs(map[string]string{"only": addr})
		assert.Equal(t, addr+" is degraded", allow(t, l, roomy).Degraded, strings.HasPrefix(addr, down))
	}
	useShard(up + "1000")
	before := runtime.NumGoroutine()
	for i := range 100 {
		// Some shards leave in an outage, and must not be probed for ever.
		if i%5 == 0 {
			useShard(fmt.Sprint(down, i))
		} else {
			useShard(fmt.Sprint(up, i))
		}
	}
	const slack = 10
	redistest.Eventually(t, "the goroutines of the shards that left have ended", func() bool {
		allow(t, l, roomy)
		return runtime.NumGoroutine() <= before+slack
	})
}

func TestAnAutoPipelineSendsAFlushedScriptAgain(t *testing.T) {
	for name, wrap := range map[string]func(*redis.Client) (*redis.AutoPipeliner, error){
		"blocking": (*redis.Client).AutoPipeline,
		"async":    (*redis.Client).AsyncAutoPipeline,
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t)
			rdb, err := wrap(server.Client())
			assert.OK(t, err)
			l := newLimiter(t, rdb, core.Options{})
			for left := int64(4); left >= 0; left-- {
				// One check is sent as a command, and many as a pipeline.
				for _, checks := range [][]core.Check{{check(hourly)}, spread()} {
					server.Do("script", "flush")
					d := allow(t, l, checks...)
					assert.Equal(t, "degraded", d.Degraded, false)
					for _, result := range d.Results {
						assert.Equal(t, "left", result.Remaining, left)
					}
				}
			}
		})
	}
}

func TestAClusterClientInsideAWrapper(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	hidden := underLoad(t, struct{ redis.UniversalClient }{cluster.Client()})
	hidden.exhaust("while every node is up")
	embedded := underLoad(t, struct{ *redis.ClusterClient }{cluster.Client()})
	lost, _ := embedded.keyOn(cluster.Nodes[0])
	kept, _ := embedded.keyOn(cluster.Nodes[1])
	cluster.Nodes[0].Kill()

	// These are more failures than it takes to open a breaker.
	for range 5 {
		embedded.until(true, lost)
	}
	embedded.exhaust(kept)

	// The manual names this limit: the interface does not show the nodes.
	redistest.Eventually(t, "the hidden client's other keys degrade too", func() bool {
		allow(t, hidden.Limiter, keyed(roomy, lost))
		return allow(t, hidden.Limiter, keyed(roomy, kept)).Degraded
	})
}
