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

// through passes one request through stacked gates.
func through(gates ...*gate.Gate) http.Header {
	header, req := http.Header{}, anyRequest()
	for _, g := range gates {
		v := g.Admit(req, header)
		if v.Status != 0 {
			break
		}
		req.HTTP = req.HTTP.WithContext(context.WithValue(req.HTTP.Context(), gate.VerdictKey, &v)) //nolint:staticcheck // the key that gin and echo take
	}
	return header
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
		through(g)
		header = through(g)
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
