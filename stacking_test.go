package weir_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/control"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

// mountedTwice is a handler behind two mounts of one middleware.
type mountedTwice struct {
	t       *testing.T
	limiter *core.Limiter
	handler http.Handler
	billed  atomic.Int64
}

func mountTwice(t *testing.T, client *redis.Client, opts core.Options, rule gate.Rule) *mountedTwice {
	m := &mountedTwice{t: t}
	opts.Logger = new(redistest.Log).Logger()
	opts.OnUsage = func(_ context.Context, u core.Usage) { m.billed.Add(u.Units) }
	limiter, err := core.New(client, opts)
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	limit := nethttp.MustNew(limiter, nethttp.Options{Rules: []gate.Rule{rule}})
	m.limiter, m.handler = limiter, limit(limit(endpoint{name: "app"}))
	return m
}

// served sends some requests, and returns how many reached the handler.
func (m *mountedTwice) served(requests int) (served int64) {
	for range requests {
		w := httptest.NewRecorder()
		m.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		if w.Header().Get("Served") != "" {
			served++
		}
	}
	return served
}

// usedAfterClose returns a rule's count in Redis once all that the limiter owed is there.
func (m *mountedTwice) usedAfterClose(client *redis.Client, rule gate.Rule) int64 {
	assert.OK(m.t, m.limiter.Close())
	reader, err := core.New(client, core.Options{Timeout: time.Minute})
	assert.OK(m.t, err)
	defer func() { assert.OK(m.t, reader.Close()) }()
	d, err := reader.Peek(m.t.Context(), core.Check{Name: rule.Name, Key: "global", Limit: rule.Limit})
	assert.OK(m.t, err)
	return d.Results[0].Used
}

func TestTwoMountsChargeOnceUnderEachLimitThatCounts(t *testing.T) {
	prefetched := monthly(300)
	prefetched.Prefetch = 20
	for name, rule := range map[string]gate.Rule{
		"FixedWindow":   {Limit: core.FixedWindow{Max: 10, Per: time.Hour}},
		"SlidingWindow": {Limit: core.SlidingWindow{Max: 10, Per: time.Hour}},
		"SlidingLog":    {Limit: core.SlidingLog{Max: 10, Per: time.Hour}},
		"TokenBucket":   {Limit: core.TokenBucket{Rate: 10, Per: time.Hour}},
		"Lockout":       {Limit: core.Lockout{Max: 10, Per: time.Hour, LockFor: time.Hour}},
		"Prefetch":      prefetched,
	} {
		rule.Name, rule.Key = "api", keyfunc.Global()
		client, capacity := redistest.Mini(t).Client, core.Describe(rule.Limit).Max
		m := mountTwice(t, client, core.Options{Timeout: time.Minute}, rule)
		assert.Equal(t, name+": served", m.served(int(capacity)+5), capacity)
		assert.Equal(t, name+": billed", m.billed.Load(), capacity)
		assert.Equal(t, name+": in Redis", m.usedAfterClose(client, rule), capacity)
	}
}

func TestTwoMountsChargeOnceUnderAnOverride(t *testing.T) {
	client, rule := redistest.Mini(t).Client, monthly(3)
	operator, err := control.New(client, control.Options{})
	assert.OK(t, err)
	_, err = operator.Grant(t.Context(), control.Override{Name: rule.Name, Key: "global", Extra: 4})
	assert.OK(t, err)
	m := mountTwice(t, client, core.Options{Timeout: time.Minute, Live: true}, rule)
	assert.Equal(t, "served", m.served(10), 7)
	assert.Equal(t, "billed", m.billed.Load(), 7)
}

func TestTwoMountsChargeOnceInAnOutage(t *testing.T) {
	server, rule := miniredis.RunT(t), monthly(10)
	client := redistest.Closing(t, redis.NewClient(&redis.Options{Addr: server.Addr(), DialerRetries: 1}))
	m := mountTwice(t, client, core.Options{Timeout: time.Minute, Instances: 1}, rule)
	assert.Equal(t, "served before", m.served(4), 4)
	server.Close()
	assert.Equal(t, "served in the outage", m.served(10), 6)
	assert.OK(t, server.Restart())
	assert.Equal(t, "billed", m.billed.Load(), 10)
	assert.Equal(t, "in Redis", m.usedAfterClose(client, rule), 10)
}

func TestTwoMountsChargeOnceWhenRepliesAreLate(t *testing.T) {
	server, rule, thawed := miniredis.RunT(t), monthly(100), make(chan struct{})
	client := redistest.Closing(t, redis.NewClient(&redis.Options{Addr: server.Addr()}))
	client.AddHook(redistest.Hook(func(redis.Cmder) { <-thawed }))
	m := mountTwice(t, client, core.Options{Timeout: 20 * time.Millisecond, Instances: 1}, rule)
	served := m.served(3)
	close(thawed)
	assert.Equal(t, "served", served, 3)
	assert.Equal(t, "billed", m.billed.Load(), 3)
	assert.Equal(t, "in Redis", m.usedAfterClose(client, rule), 3)
}
