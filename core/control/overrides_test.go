package control_test

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/control"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

const entriesKey = "weir:1o{overrides}entries"

func TestAWrongOverrideIsNamedAndChangesNothing(t *testing.T) {
	rdb := redistest.Mini(t).Client
	c, err := control.New(rdb, control.Options{})
	assert.OK(t, err)
	for mention, wrong := range map[string][]control.Override{
		"one of Key":   {{Deny: true}, {Deny: true, Key: "a", Everyone: true}},
		"one of Max":   {{Name: "api", Key: "a"}, {Name: "api", Key: "a", Max: 1, Shadow: true}},
		"Name":         {{Key: "a", Max: 1}, {Name: "a b", Key: "a", Deny: true}, {Name: "*", Key: "a", Deny: true}},
		"Max or Extra": {{Name: "api", Key: "a", Max: -1}, {Name: "api", Key: "a", Extra: 1e12 + 1}},
		"Percent":      {{Name: "api", Key: "a", Percent: -1}, {Name: "api", Key: "a", Percent: 1e6 + 1}},
		"digest":       {{Digest: "short", Deny: true}},
		"Network":      {{Network: netip.PrefixFrom(netip.IPv6Loopback(), 200), Deny: true}},
		"Until":        {{Key: "a", Deny: true, Until: time.Unix(1, 0)}, {Key: "a", Deny: true, Until: time.Now().AddDate(200, 0, 0)}},
		"Reason":       {{Key: "a", Deny: true, Reason: strings.Repeat("r", 501)}},
	} {
		for _, o := range wrong {
			assert.Error(t, c.Set(t.Context(), o), core.ErrInvalid, mention)
		}
	}
	_, err = c.Grant(t.Context(), control.Override{Name: "api", Key: "a", Max: 1})
	assert.Error(t, err, core.ErrInvalid, "Extra")
	assert.Equal(t, "keys", rdb.DBSize(t.Context()).Val(), 0)
}

// grantAtOnce requires that grants from several goroutines all add up.
func (s *site) grantAtOnce(key string) {
	var granters sync.WaitGroup
	for range 8 {
		granters.Go(func() {
			if _, err := s.Grant(s.t.Context(), control.Override{Name: "api", Key: key, Extra: 5}); err != nil {
				s.t.Error(err)
			}
		})
	}
	granters.Wait()
	s.set()
	assert.Equal(s.t, "capacity", s.allow(key).Max, 140)
}

func TestConcurrentGrantsAddUp(t *testing.T) {
	onEachSite(t, func(_ *testing.T, s *site) { s.grantAtOnce("alice") })
}

func TestTheOverrideAfterTheLastIsRefused(t *testing.T) {
	redistest.OnEach(t, func(t *testing.T, store *redistest.Timed) {
		ctx, filler := t.Context(), make([]string, 0, 200_000)
		for i := range 99_999 {
			filler = append(filler, fmt.Sprint("deny everyone n", i), `{"version":1,"deny":true}`)
		}
		assert.OK(t, store.Client.HSet(ctx, entriesKey, filler).Err())
		c, err := control.New(store.Client, control.Options{})
		assert.OK(t, err)
		last, extra := control.Override{Key: "last", Deny: true}, control.Override{Key: "one more", Deny: true}
		assert.OK(t, c.Set(ctx, last))
		assert.Error(t, c.Set(ctx, extra), core.ErrInvalid, "100000")
		assert.OK(t, c.Set(ctx, last))
		_, err = c.Remove(ctx, last)
		assert.OK(t, err)
		assert.OK(t, c.Set(ctx, extra))
	})
}

func TestAnUnreadableOverrideIsSkippedWithOneLogLine(t *testing.T) {
	redistest.OnEach(t, func(t *testing.T, store *redistest.Timed) {
		assert.OK(t, store.Client.HSet(t.Context(), entriesKey, "limit everyone api", `{"max":`).Err())
		s := newSite(t, store.Client)
		s.set()
		s.set(control.Override{Name: "api", Key: "alice", Extra: 1}) // The first change has everything read again.
		assert.Equal(t, "capacity", s.allow("alice").Max, 101)
		assert.Equal(t, "log lines", len(s.log.Lines("cannot be read")), 1)
	})
}
