package core_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// Giving back the last unit removes the key, which a node that is handing over the
// slot then refuses to touch.
func TestTheLastUnitIsGivenBackWhileItsSlotMigrates(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	for name, limit := range counting(5) {
		for _, place := range []string{"old node", "new node"} {
			t.Run(name+" on the "+place, func(t *testing.T) {
				l := &loaded{t: t}
				l.Limiter = newLimiter(t, cluster.Client(), core.Options{Timeout: 5 * faultTimeout, Logger: l.log.Logger()})
				key, redisKey := l.keyOn(cluster.Nodes[0])
				c := keyed(named(name, limit), key)
				d := allow(t, l.Limiter, c)
				giveBack := func() error { return l.Refund(t.Context(), d) }
				if name == "InFlight" {
					giveBack = func() error { return l.Release(t.Context(), d) }
				}

				migration := cluster.BeginMigration(redisKey, cluster.Nodes[0], cluster.Nodes[1])
				if place == "new node" {
					migration.MoveKeys(func() {})
				}
				err := giveBack()
				migration.MoveKeys(func() {})
				migration.Finish()

				assert.OK(t, err)
				assert.Equal(t, "left", peek(t, l.Limiter, c).Results[0].Remaining, 5)
				assert.Equal(t, "logged", fmt.Sprint(l.log.Lines("")), "[]")
			})
		}
	}
}

func TestCreditThatCannotGoBackWhileItsSlotMigratesDegradesNoCall(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	l := &loaded{t: t, Limiter: newLimiter(t, cluster.Client(), core.Options{Timeout: faultTimeout})}
	key, _ := l.keyOn(cluster.Nodes[0])
	c := keyed(check(monthly(1e9)), key)
	c.Prefetch = 1000
	race(t, []*core.Limiter{l.Limiter}, 1, 3000, always(c))
	migration := cluster.BeginMigration(allKeys(t, cluster.Nodes[0].Admin)[0], cluster.Nodes[0], cluster.Nodes[1])
	redistest.Eventually(t, "the credit has ended", func() bool { return l.Stats().Owed > 0 })
	for range 2 { // on the old node, and on the new one
		race(t, []*core.Limiter{l.Limiter}, 1, 5, always(c))
		migration.MoveKeys(func() {})
	}
	migration.Finish()
	redistest.Eventually(t, "the credit is back", func() bool { return l.Stats().Owed == 0 })
	assert.Equal(t, "used", peek(t, l.Limiter, c).Used, 3010)
}
