package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunglas/httpsfv"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
)

// structured requires a valid list of strings, and returns it as another library writes it.
func structured(t *testing.T, header http.Header, name string) string {
	t.Helper()
	list, err := httpsfv.UnmarshalList(header.Values(name))
	assert.OK(t, err)
	for _, member := range list {
		assert.Equal(t, "a policy's name", fmt.Sprintf("%T", member.(httpsfv.Item).Value), "string")
	}
	text, err := httpsfv.Marshal(list)
	assert.OK(t, err)
	return text
}

func through(gates ...*gate.Gate) http.Header {
	header := http.Header{}
	for _, g := range gates {
		if g.Admit(anyRequest(), header).Status != 0 {
			break
		}
	}
	return header
}

func TestDraft10Policies(t *testing.T) {
	for policy, limit := range map[string]core.Limit{
		`"api";q=100;w=60`:                   core.FixedWindow{Max: 100, Per: time.Minute},
		`"api";q=1000000000000;w=1`:          core.SlidingWindow{Max: 1e12, Per: time.Millisecond},
		`"api";q=5;w=3600`:                   core.SlidingLog{Max: 5, Per: time.Hour},
		`"api";q=50;w=5`:                     core.TokenBucket{Rate: 10, Per: time.Second, Burst: 50},
		`"api";q=3;w=60`:                     core.Lockout{Max: 3, Per: time.Minute, LockFor: time.Hour},
		`"api";q=9;w=86400`:                  core.Quota{Max: 9, Per: core.Day},
		`"api";q=9`:                          core.Quota{Max: 9, Per: core.Month},
		`"api";q=2;qu="concurrent-requests"`: core.InFlight{Max: 2},
	} {
		shadow := rule("shadow", hundred)
		shadow.Shadow = true
		header := through(newGate(t, newLocal(t), gate.IETFDraft10, rule("all", hundred), rule("api", limit), shadow, rule("top", core.Unlimited{})))
		assert.Equal(t, "policy", structured(t, header, "RateLimit-Policy"), `"all";q=100;w=3600, `+policy)
		assert.Equal(t, "headers", len(header), 2)
	}
}

func TestAnAlignedWindowResetsOnItsBoundaryHoweverLongTheAnswerTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reset := fmt.Sprint(time.Now().Unix() + 60)
		limiter, err := core.NewLocal(core.Options{Observe: func(context.Context, core.Event) { time.Sleep(time.Millisecond) }})
		assert.OK(t, err)
		g := newGate(t, limiter, gate.XRateLimit, rule("api", core.FixedWindow{Max: 2, Per: time.Minute}))
		for range 3 {
			assert.Equal(t, "reset", through(g).Get("X-RateLimit-Reset"), reset)
		}
	})
}

func TestHeadersOverTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reset := fmt.Sprint(time.Now().Unix() + 61)
		time.Sleep(300 * time.Millisecond)
		g := newGate(t, newLocal(t), gate.XRateLimit|gate.IETFDraft10, rule("api", core.SlidingLog{Max: 2, Per: time.Minute}))
		header := through(g)
		assert.Equal(t, "reset, rounded up", header.Get("X-RateLimit-Reset"), reset)
		assert.Equal(t, "allowed", structured(t, header, "RateLimit"), `"api";r=1;t=60`)
		time.Sleep(48 * time.Second)
		header = through(g, g)
		assert.Equal(t, "denied", structured(t, header, "RateLimit"), `"api";r=0;t=12`)
		assert.Equal(t, "Retry-After", header.Get("Retry-After"), "12")
	})
}

func TestDraft10WhenStacked(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		limiter := newLocal(t)
		gates := []*gate.Gate{
			newGate(t, limiter, gate.IETFDraft10, rule("wide", hundred)),
			newGate(t, limiter, gate.IETFDraft10, rule("narrow", core.SlidingLog{Max: 1, Per: time.Minute})),
		}
		header := through(gates[order[0]], gates[order[1]])
		assert.Equal(t, "the stricter", structured(t, header, "RateLimit"), `"narrow";r=0;t=60`)
		assert.Contains(t, structured(t, header, "RateLimit-Policy"), `"wide";q=100`, `"narrow";q=1`)
	}
}

func TestNoHeadersStillSaysWhenToRetry(t *testing.T) {
	g := newGate(t, newLocal(t), gate.NoHeaders, rule("api", core.SlidingLog{Max: 1, Per: time.Hour}))
	assert.Equal(t, "headers when allowed", len(through(g)), 0)
	assert.Equal(t, "when denied", fmt.Sprint(through(g)), "map[Cache-Control:[no-store] Retry-After:[3600]]")
}

func TestDraft10GivesTheTimeUntilMoreQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, newLocal(t), gate.IETFDraft10, rule("api", core.TokenBucket{Rate: 60, Per: time.Minute}))
		for range 59 {
			through(g)
		}
		assert.Equal(t, "the request that empties the bucket", structured(t, through(g), "RateLimit"), `"api";r=0;t=1`)
	})
}
