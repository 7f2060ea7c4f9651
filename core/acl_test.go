package core_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/assert"
	"github.com/weir/weir/internal/redistest"
)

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

func TestAnOutageEndsUnderAnACLThatIsEnoughForTheLimitsInUse(t *testing.T) {
	server := redistest.Start(t)
	setUser(server, append(documentedACL(t), "-@list", "-@sortedset"))
	proxy, l := redistest.StartProxy(t, server.Addr, 0), &loaded{t: t}
	rdb := redistest.Closing(t, redis.NewClient(&redis.Options{Addr: proxy.Addr, Username: asApp.Username, Password: asApp.Password}))
	l.Limiter = newLimiter(t, rdb, core.Options{Logger: l.log.Logger()})
	proxy.DropReplyTo("allow")
	l.until(true, "any")
	l.recovered("cause=")
}

func TestAnACLThatIsShortForALimitInUseIsOneOutage(t *testing.T) {
	for gap, limit := range map[string]core.Limit{"rpush": hourly, "zadd": core.InFlight{Max: 1}} {
		onGatedRedis(t, impatient, func(t *testing.T, g *gated) {
			assert.OK(t, g.Client.Do(t.Context(), "acl", "setuser", "default", "-"+gap).Err())
			for range 5 {
				g.locally(1, check(limit))
				time.Sleep(sec)
			}
			assert.Equal(t, "log lines without "+gap, len(g.log.Lines("")), 1)
		})
	}
}
