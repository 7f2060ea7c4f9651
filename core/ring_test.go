package core_test

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestALostRingShardKeepsItsKeys(t *testing.T) {
	t.Parallel()
	for _, setLater := range []bool{false, true} {
		t.Run(fmt.Sprint("SetAddrs ", setLater), func(t *testing.T) {
			t.Parallel()
			doomed, survivor := redistest.Start(t), redistest.Start(t)
			addrs, opts := map[string]string{"a": doomed.Addr, "b": survivor.Addr}, &redis.RingOptions{}
			if !setLater {
				opts.Addrs = addrs
			}
			ring, l := redistest.Closing(t, redis.NewRing(opts)), &loaded{t: t}
			l.Limiter = newLimiter(t, ring, core.Options{OnOutage: core.FailClosed, Timeout: faultTimeout, Logger: l.log.Logger()})
			ring.SetAddrs(addrs)
			lost, _ := l.keyOn(doomed)
			kept, _ := l.keyOn(survivor)
			checks := []core.Check{keyed(named("quota", monthly(100)), lost), keyed(login, lost), keyed(named("block", core.Blocklist{}), lost)}
			allow(t, l.Limiter, costing(checks[0], 100), costing(checks[1], 5))
			assert.OK(t, l.Block(t.Context(), "block", lost, day))
			doomed.Do("save")
			before := len(allKeys(t, survivor.Admin))

			doomed.Kill()
			redistest.Eventually(t, "the client gives the shard's keys to the other", func() bool { return ring.Len() == 1 })
			newcomer := newLimiter(t, ring, core.Options{OnOutage: core.FailClosed})
			for range 5 {
				for _, c := range checks {
					_, err := l.Allow(t.Context(), c)
					assert.Error(t, err, core.ErrUnavailable)
					if !setLater { // Otherwise the client does not tell a newcomer which shards it had.
						_, err = newcomer.Allow(t.Context(), c)
						assert.Error(t, err, core.ErrUnavailable)
					}
				}
			}
			assert.Error(t, l.Ping(t.Context()), core.ErrUnavailable)
			assert.Equal(t, "keys on the other shard, and lines", fmt.Sprint(len(allKeys(t, survivor.Admin)), l.log.Lines("is back")), fmt.Sprint(before, " []"))
			if !setLater {
				assert.Equal(t, "the other shard's key is degraded", allow(t, l.Limiter, keyed(roomy, kept)).Degraded, false)
			}

			doomed.Restart()
			for _, c := range checks {
				redistest.Eventually(t, "the shard is back", func() bool {
					d, err := l.Allow(t.Context(), c)
					assert.Equal(t, c.Name+" passes", d.Allowed, false)
					return err == nil
				})
			}
		})
	}
}
