package core_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/assert"
	"github.com/weir/weir/internal/redistest"
)

// deployment is real servers, and a way to make clients with go-redis's defaults.
type deployment struct {
	servers []*redistest.Server
	connect func(*redis.Options) redis.UniversalClient // takes credentials and a Dialer
}

func onEveryTopology(t *testing.T, test func(*testing.T, deployment)) {
	t.Run("single", func(t *testing.T) {
		server := redistest.Start(t)
		test(t, deployment{[]*redistest.Server{server}, func(o *redis.Options) redis.UniversalClient {
			return redistest.Closing(t, redis.NewClient(&redis.Options{Addr: server.Addr, Username: o.Username, Password: o.Password, Dialer: o.Dialer}))
		}})
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := redistest.StartCluster(t)
		test(t, deployment{cluster.Nodes, func(o *redis.Options) redis.UniversalClient {
			return redistest.Closing(t, redis.NewClusterClient(&redis.ClusterOptions{
				Addrs: cluster.Addrs(), Username: o.Username, Password: o.Password, Dialer: o.Dialer,
			}))
		}})
	})
	t.Run("ring", func(t *testing.T) {
		a, b := redistest.Start(t), redistest.Start(t)
		test(t, deployment{[]*redistest.Server{a, b}, func(o *redis.Options) redis.UniversalClient {
			return redistest.Closing(t, redis.NewRing(&redis.RingOptions{
				Addrs: map[string]string{"a": a.Addr, "b": b.Addr}, Username: o.Username, Password: o.Password, Dialer: o.Dialer,
			}))
		}})
	})
}

func (d deployment) limiter(t *testing.T) *core.Limiter {
	return newLimiter(t, d.connect(&redis.Options{}), core.Options{})
}

func TestLimitsHoldOnEveryTopology(t *testing.T) {
	onEveryTopology(t, func(t *testing.T, d deployment) {
		limiters := []*core.Limiter{d.limiter(t), d.limiter(t), d.limiter(t), d.limiter(t)}
		for name, limit := range counting(40) {
			for _, key := range []string{"a", "{}", "}x{"} {
				assert.Equal(t, name+" "+key, race(t, limiters, 64, 1, always(keyed(named(name, limit), key))), 40)
			}
			assert.Equal(t, name+" on many keys", race(t, limiters, 64, 3, func(caller int) []core.Check {
				return []core.Check{costing(keyed(named(name, limit), fmt.Sprint(caller/2)), 10)}
			}), 32*4)
		}
		for _, server := range d.servers {
			assert.Equal(t, "a server has keys", len(allKeys(t, server.Admin)) > 0, true)
			wantTTLs(t, server.Admin)
		}
	})
}

func TestADenialByOneKeyLeavesTheOthersOnEveryTopology(t *testing.T) {
	onEveryTopology(t, func(t *testing.T, d deployment) {
		l, blocked := d.limiter(t), named("blocked", core.Blocklist{})
		checks := []core.Check{blocked}
		for name, limit := range counting(3) {
			checks = append(checks, keyed(named(name, limit), name), keyed(named(name, limit), "shared"))
		}
		remaining := func(d core.Decision) (sum int64) {
			for _, result := range d.Results {
				sum += result.Remaining
			}
			return sum
		}
		allow(t, l, checks...)
		last := allow(t, l, checks...)
		assert.OK(t, l.Block(t.Context(), "blocked", "client", day))
		for range 3 {
			denied := allow(t, l, checks...)
			assert.Equal(t, "denied by", denied.Name, "blocked")
			assert.Equal(t, "left, as reported and in Redis", [2]int64{remaining(denied), remaining(peek(t, l, checks...))}, [2]int64{16, 16})
		}
		assert.OK(t, l.Refund(t.Context(), last))
		assert.Equal(t, "refunded", remaining(peek(t, l, checks...)), 32)
		_, err := l.Reset(t.Context(), checks...)
		assert.OK(t, err)
		assert.Equal(t, "reset", remaining(peek(t, l, checks...)), 48)
	})
}

// spread is one check on each of 20 keys, which makes a pipeline on a sharded client.
func spread() (checks []core.Check) {
	for i := range 20 {
		checks = append(checks, keyed(check(hourly), fmt.Sprint(i)))
	}
	return checks
}

func TestScriptFlushOnEveryTopology(t *testing.T) {
	onEveryTopology(t, func(t *testing.T, d deployment) {
		l := underLoad(t, d.connect(&redis.Options{}))
		for left := int64(4); left >= 0; left-- {
			for _, server := range d.servers {
				server.Do("script", "flush")
			}
			assert.Equal(t, "one check", allow(t, l.Limiter, check(hourly)).Remaining, left)
			for _, result := range allow(t, l.Limiter, spread()...).Results {
				assert.Equal(t, "one of many", result.Remaining, left)
			}
		}
		assert.Equal(t, "logged", fmt.Sprint(l.log.Lines("")), "[]")
	})
}

func TestALostReplyChargesOnceOnEveryTopology(t *testing.T) {
	onEveryTopology(t, func(t *testing.T, d deployment) {
		proxies, witness := map[string]*redistest.Proxy{}, d.limiter(t)
		for _, server := range d.servers {
			proxies[server.Addr] = redistest.StartProxy(t, server.Addr, 0)
		}
		viaProxy := &redis.Options{Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, proxies[addr].Addr)
		}}
		for _, checks := range [][]core.Check{{check(hourly)}, spread()} {
			l := newLimiter(t, d.connect(viaProxy), core.Options{})
			assert.OK(t, l.Ping(t.Context()))
			for _, proxy := range proxies {
				proxy.DropReplyTo("allow")
			}
			assert.Equal(t, "degraded", allow(t, l, checks...).Degraded, true)
			for _, result := range peek(t, witness, checks...).Results {
				assert.Equal(t, "left", result.Remaining, 4)
			}
		}
	})
}

// documentedACL returns the rules of the manual's ACL SETUSER line.
func documentedACL(t *testing.T) []string {
	page, err := os.ReadFile("../docs/production.md")
	assert.OK(t, err)
	return strings.Fields(string(regexp.MustCompile(`ACL SETUSER app (.*)`).FindSubmatch(page)[1]))
}

func setUser(server *redistest.Server, rules []string) {
	command := []any{"acl", "setuser", "app", "reset"}
	for _, rule := range rules {
		command = append(command, rule)
	}
	server.Do(command...)
}

var asApp = &redis.Options{Username: "app", Password: "PASSWORD"}

func TestTheDocumentedACLIsEnoughOnEveryTopology(t *testing.T) {
	onEveryTopology(t, func(t *testing.T, d deployment) {
		for _, server := range d.servers {
			setUser(server, documentedACL(t))
		}
		l := underLoad(t, d.connect(asApp))
		for name, limit := range counting(2) {
			c := named(name, limit)
			allow(t, l.Limiter, c)
			last := allow(t, l.Limiter, c)
			assert.OK(t, l.Renew(last))
			assert.OK(t, l.Refund(t.Context(), last))
			_, err := l.Reset(t.Context(), c)
			assert.OK(t, err)
		}
		assert.OK(t, l.Block(t.Context(), "blocked", "client", sec))
		l.exhaust("denied")
		assert.Equal(t, "logged", fmt.Sprint(l.log.Lines("")), "[]")
	})
}

func TestPingFindsEachGapInAnACL(t *testing.T) {
	server, rules := redistest.Start(t), documentedACL(t)
	for i, rule := range rules {
		if rule[0] != '+' || slices.Contains([]string{"+ping", "+asking", "+cluster|slots"}, rule) { // the clients' own
			continue
		}
		setUser(server, slices.Delete(slices.Clone(rules), i, i+1))
		server.Do("script", "flush")
		rdb := redistest.Closing(t, redis.NewClient(&redis.Options{Addr: server.Addr, Username: asApp.Username, Password: asApp.Password}))
		assert.Error(t, newLimiter(t, rdb, core.Options{}).Ping(t.Context()), core.ErrUnavailable)
	}
}
