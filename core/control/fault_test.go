package control_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/control"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func block(key string) control.Override { return control.Override{Key: key, Deny: true} }

// blocks asks about an Unlimited check, so that no counter's server has a say.
func (s *site) blocks(key string) bool {
	return !s.decide(core.Check{Name: "api", Key: key, Limit: core.Unlimited{}}).Allowed
}

func TestOverridesSurviveARestartAndReloadAfterAFlush(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	newSite(t, server.Client()).set(block("old"))
	s := newSite(t, server.Client())
	assert.Equal(t, "a new process's first decision", s.blocks("old"), true)
	server.Do("flushall")
	assert.OK(t, s.Set(t.Context(), block("new")))
	redistest.Eventually(t, "only the new block holds", func() bool { return s.blocks("new") && !s.blocks("old") })
}

func TestOverridesReloadAfterASentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t)
	s := newSite(t, sentinel.Client())
	s.set(block("old"))
	sentinel.Primary.AwaitReplication()
	sentinel.Primary.Kill()
	redistest.Eventually(t, "a new block is obeyed", func() bool {
		assert.Equal(t, "the old block holds", s.blocks("old"), true)
		return s.Set(t.Context(), block("new")) == nil && s.blocks("new")
	})
}

func ringOf(t *testing.T, addrs map[string]string) *redis.Ring {
	return redistest.Closing(t, redis.NewRing(&redis.RingOptions{Addrs: addrs}))
}

func TestNoOneShardOfARingLiftsOrRevivesABlock(t *testing.T) {
	t.Parallel()
	for _, faulty := range []string{"a", "b"} {
		t.Run(faulty, func(t *testing.T) {
			t.Parallel()
			bad, good := redistest.Start(t), redistest.Start(t)
			addrs := map[string]string{"a": good.Addr, "b": good.Addr}
			addrs[faulty] = bad.Addr
			s := newSite(t, ringOf(t, addrs))
			want := func(when string, blocked map[string]bool) {
				for _, process := range []*site{s, newSite(t, ringOf(t, addrs))} {
					for key, is := range blocked {
						assert.Equal(t, when+": "+key, process.blocks(key), is)
					}
				}
			}
			s.set(block("kept"), block("lifted"))

			bad.Do("acl", "setuser", "default", "-hget")
			_, err := s.Remove(t.Context(), block("lifted"))
			assert.OK(t, err)
			s.set(block("missed"))
			bad.Do("acl", "setuser", "default", "+hget")
			assert.Equal(t, "on the stale shard", bad.Admin.HLen(t.Context(), entriesKey).Val(), 2)
			blocked := map[string]bool{"kept": true, "lifted": false, "missed": true}
			s.set()
			want("stale", blocked)

			bad.Do("flushall")
			s.set()
			want("emptied", blocked)

			s.set(block("refills"))
			good.Kill()
			want("lost", blocked)
		})
	}
}

func TestAnotherRingThanTheApplicationsIsRefused(t *testing.T) {
	t.Parallel()
	a, b := redistest.Start(t), redistest.Start(t)
	s := newSite(t, ringOf(t, map[string]string{"a": a.Addr, "b": b.Addr}))
	s.allow("alice")
	redistest.Eventually(t, "a shard has the rule and the names", func() bool { return a.Admin.ZCard(t.Context(), "weir:1o{rules}").Val() == 2 })
	for _, rdb := range []redis.UniversalClient{ringOf(t, map[string]string{"x": a.Addr, "y": b.Addr}), a.Client()} {
		c, err := control.New(rdb, control.Options{})
		assert.OK(t, err)
		assert.Error(t, c.Set(t.Context(), block("alice")), core.ErrInvalid, `["a" "b"]`)
		_, err = c.Reset(t.Context(), control.Client{Key: "alice"}, "")
		assert.Error(t, err, core.ErrInvalid, `["a" "b"]`)
	}
}
