package core_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// idling is a limiter with a pool of TLS connections, which the server closes once
// they are idle. go-redis cannot see that until it has sent a command on one.
type idling struct {
	*core.Limiter
	t      *testing.T
	server *redistest.Server
	rdb    *redis.Client
	log    redistest.Log
}

func newIdling(t *testing.T, protocol int) *idling {
	server, opts := redistest.StartTLS(t)
	opts.Protocol, opts.ClientName = protocol, "pooled"
	l := &idling{t: t, server: server, rdb: redistest.Closing(t, redis.NewClient(opts))}
	l.Limiter = newLimiter(t, l.rdb, core.Options{Logger: l.log.Logger()})
	assert.OK(t, l.Ping(t.Context()))
	// Pipelines have a pool of their own, and overflow into the main one. This fills both.
	l.holdConnections(redis.DefaultPipelinePoolSize + 4)()
	server.Do("config", "set", "timeout", 1)
	return l
}

// holdConnections blocks n of the application's own pipelines until they are released.
func (l *idling) holdConnections(n int) (release func()) {
	var blocked sync.WaitGroup
	for range n {
		blocked.Go(func() {
			pipe := l.rdb.Pipeline()
			pipe.BLPop(l.t.Context(), 0, "gate")
			if _, err := pipe.Exec(l.t.Context()); err != nil {
				l.t.Error(err)
			}
		})
	}
	redistest.Eventually(l.t, "the pipelines block", func() bool { return l.server.Info("blocked_clients") == fmt.Sprint(n) })
	return func() {
		for range n {
			l.server.Do("rpush", "gate", "open")
		}
		blocked.Wait()
	}
}

func (l *idling) openConnections() int {
	return strings.Count(l.server.Do("client", "list"), " name=pooled ")
}

// trickle keeps one connection in use until the server has closed the others.
func (l *idling) trickle() {
	redistest.Eventually(l.t, "the spare connections are closed", func() bool {
		assert.Equal(l.t, "degraded", allow(l.t, l.Limiter, roomy).Degraded, false)
		return l.openConnections() == 1
	})
}

// burst requires that Redis answers many calls at once, and charges each once.
func (l *idling) burst() {
	c := named("burst", counting(1000)["FixedWindow"])
	race(l.t, []*core.Limiter{l.Limiter}, 64, 5, always(c))
	assert.Equal(l.t, "charged", 1000-peek(l.t, l.Limiter, c).Remaining, 64*5)
	assert.Equal(l.t, "logged", fmt.Sprint(l.log.Lines("")), "[]")
}

// afterIdling runs a test in each protocol, as go-redis checks a pooled connection differently in each.
// It runs apart from other tests: in a starved process a freed connection can still count as in use.
func afterIdling(t *testing.T, test func(*idling)) {
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			t.Parallel()
			test(newIdling(t, protocol))
		})
	}
}

func TestIdleTLSConnectionsAreAllClosedInAPause(t *testing.T) {
	afterIdling(t, func(l *idling) {
		redistest.Eventually(l.t, "every connection is closed", func() bool { return l.openConnections() == 0 })
		l.burst()
	})
}

func TestIdleTLSConnectionsAreClosedBesideOneInUse(t *testing.T) {
	afterIdling(t, func(l *idling) {
		l.trickle()
		l.burst()
	})
}
