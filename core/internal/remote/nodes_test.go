package remote

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestNodesThatHaveLeftAreRetired(t *testing.T) {
	ring := redistest.Closing(t, redis.NewRing(&redis.RingOptions{HeartbeatFrequency: time.Hour}))
	s := New(ring, Config{Timeout: time.Second, Logger: slog.New(slog.DiscardHandler)})
	defer s.Close(t.Context())
	now := time.Unix(1e9, 0)
	for port := range 100 {
		addr := fmt.Sprint("127.0.0.1:", port+1) // never dialled
		ring.SetAddrs(map[string]string{"only": addr})
		now = now.Add(retireAfter/2 + time.Second)
		assert.Equal(t, "routed to", s.nodeFor(counter.Digest{}, now).Addr, addr)
	}
	assert.Equal(t, "nodes", len(s.nodes.byServer), 2)
}
