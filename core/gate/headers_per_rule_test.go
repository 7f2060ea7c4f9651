package gate_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func figuresOf(header http.Header, name string) string {
	return header.Get("X-RateLimit-Limit-"+name) + " " + header.Get("X-RateLimit-Remaining-"+name) + " " + header.Get("X-RateLimit-Reset-"+name)
}

func TestPerRuleDescribesEachEnforcedRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now, shadow := time.Now().Unix(), rule("shadow", hundred)
		shadow.Shadow = true
		g := newGate(t, newLocal(t), gate.PerRule, shadow, rule("top", core.Unlimited{}), rule("blocked", core.Blocklist{}),
			rule("requests", core.SlidingLog{Max: 1, Per: time.Minute}), rule("llm_tokens.v2", hundred))
		for _, headers := range []int{6, 8} { // The denial adds Retry-After and Cache-Control.
			header := through(g)
			assert.Equal(t, "requests", figuresOf(header, "requests"), fmt.Sprint("1 0 ", now+60))
			assert.Equal(t, "tokens", figuresOf(header, "llm_tokens.v2"), fmt.Sprint("100 99 ", now+3600))
			assert.Equal(t, fmt.Sprint(header), len(header), headers)
		}
	})
}

func TestPerRuleShowsSlotsWhenNoOtherRuleApplies(t *testing.T) {
	limiter := newLocal(t)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	header := through(newGate(t, limiter, gate.PerRule, rule("slots", core.InFlight{Max: 3})))
	assert.Equal(t, "slots left", header.Get("X-RateLimit-Remaining-Slots"), "2")
}

func TestPerRuleKeepsTheStricterOfOneNameWhenStacked(t *testing.T) {
	outer := newGate(t, newLocal(t), gate.PerRule, rule("api", core.SlidingLog{Max: 2, Per: time.Minute}))
	header := through(outer, newGate(t, newLocal(t), gate.PerRule, rule("api", hundred), rule("inner", hundred)))
	assert.Equal(t, "api", header.Get("X-RateLimit-Remaining-Api"), "1")
	assert.Equal(t, "inner", header.Get("X-RateLimit-Remaining-Inner"), "99")
}

func TestPerRuleLeavesOutARuleThatFailedOpen(t *testing.T) {
	client := redistest.Mini(t).Client
	limiter, err := core.New(client, core.Options{Logger: slog.New(slog.DiscardHandler)})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	defer redistest.Cut(client)()
	open := rule("open", hundred)
	open.OnOutage = core.FailOpen
	header := through(newGate(t, limiter, gate.PerRule, open, rule("local", hundred)))
	assert.Equal(t, "local", header.Get("X-RateLimit-Remaining-Local"), "99")
	assert.Equal(t, fmt.Sprint(header), len(header), 3)
}

func TestPerRuleCombinesWithAllButNoHeaders(t *testing.T) {
	all := gate.PerRule | gate.XRateLimit | gate.IETFDraft10
	assert.Equal(t, "headers", len(through(newGate(t, newLocal(t), all, rule("api", hundred)))), 8)
	for _, headers := range []gate.Headers{gate.PerRule | gate.NoHeaders, gate.PerRule << 1} {
		_, err := gate.New(newLocal(t), gate.Options{Rules: []gate.Rule{rule("api", hundred)}, Headers: headers})
		assert.Error(t, err, core.ErrInvalid, "Headers")
	}
}
