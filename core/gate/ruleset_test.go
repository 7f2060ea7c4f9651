package gate_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
)

func newRuleSet(t *testing.T, rules ...gate.Rule) *gate.RuleSet {
	set, err := gate.NewRuleSet(rules...)
	assert.OK(t, err)
	return set
}

func used(t *testing.T, limiter *core.Limiter, r gate.Rule) int64 {
	d, err := limiter.Peek(t.Context(), core.Check{Name: r.Name, Key: "global", Limit: r.Limit})
	assert.OK(t, err)
	return d.Results[0].Used
}

func TestAGateNeedsEitherRulesOrARuleSet(t *testing.T) {
	api := rule("api", hundred)
	for mention, opts := range map[string]gate.Options{
		"no Rules and no RuleSet": {},
		"both":                    {Rules: []gate.Rule{api}, RuleSet: newRuleSet(t, api)},
		"NewRuleSet":              {RuleSet: &gate.RuleSet{}},
	} {
		_, err := gate.New(newLocal(t), opts)
		assert.Error(t, err, core.ErrInvalid, mention)
	}
}

func TestOnlyAValidReplaceChangesARuleSet(t *testing.T) {
	api := rule("api", hundred)
	api.Routes = []string{"/a"}
	set := newRuleSet(t, api)
	assert.Error(t, set.Replace(rule("good", hundred), rule("bad", nil)), core.ErrInvalid, "Rules[1]")
	assert.Error(t, set.Replace(), core.ErrInvalid, "no Rules")
	api.Routes[0], set.Rules()[0].Routes[0] = "/given", "/returned"
	assert.Equal(t, "rules", len(set.Rules()), 1)
	assert.Equal(t, "route", set.Rules()[0].Routes[0], "/a")
}

func TestARequestKeepsTheRulesThatItBeganWith(t *testing.T) {
	limiter, refunded, slots := newLocal(t), rule("api", hundred), rule("slots", core.InFlight{Max: 1})
	refunded.RefundOn = func(int) bool { return true }
	set := newRuleSet(t, refunded, slots)
	g, err := gate.New(limiter, gate.Options{RuleSet: set})
	assert.OK(t, err)
	v := g.Admit(anyRequest(), http.Header{})
	assert.OK(t, set.Replace(rule("api", hundred)))
	assert.Equal(t, "units under way", used(t, limiter, refunded)+used(t, limiter, slots), 2)
	v.Finish(http.StatusOK)
	assert.Equal(t, "units afterwards", used(t, limiter, refunded)+used(t, limiter, slots), 0)
}

func TestReplacedRulesGetAdviceOnce(t *testing.T) {
	var log bytes.Buffer
	limiter, err := core.NewLocal(core.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	assert.OK(t, err)
	login := rule("login", hundred)
	set := newRuleSet(t, login)
	g, err := gate.New(limiter, gate.Options{RuleSet: set})
	assert.OK(t, err)
	login.Routes = []string{"PSOT /login"}
	assert.OK(t, set.Replace(login))
	g.Admit(anyRequest(), http.Header{})
	g.Admit(anyRequest(), http.Header{})
	assert.Equal(t, "warnings", strings.Count(log.String(), "did you mean POST?"), 1)
}

func TestReplacingUnderLoadLosesNothing(t *testing.T) {
	const replacements, clients, requestsEach = 1000, 8, 500
	count := func(extra int) gate.Rule {
		return rule("count", core.SlidingLog{Max: int64(clients*requestsEach + extra), Per: hundred.Per})
	}
	slots, refunded := rule("slots", core.InFlight{Max: clients}), rule("refunded", hundred)
	refunded.Routes, refunded.RefundOn = []string{"/a"}, func(int) bool { return true }
	for framework, mount := range apptest.Frameworks {
		t.Run(framework, func(t *testing.T) {
			limiter, set := newLocal(t), newRuleSet(t, count(0))
			// Each replacement waits for a handler, so that all of them fall among requests.
			inHandler := make(chan struct{})
			app := mount(limiter, []apptest.Layer{{RuleSet: set}}, func(x apptest.Exchange) {
				inHandler <- struct{}{}
				x.WriteHeader(http.StatusNoContent)
			})
			var load sync.WaitGroup
			for range clients {
				load.Go(func() {
					for range requestsEach {
						w := httptest.NewRecorder()
						if app.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/a", nil)); w.Code != http.StatusNoContent {
							t.Errorf("a request got %d: %s", w.Code, w.Body)
							return
						}
					}
				})
			}
			go func() { load.Wait(); close(inHandler) }()
			served, replaced := 0, 0
			for range inHandler {
				if served++; served%(clients*requestsEach/replacements) == 0 {
					replaced++
					editions := [][]gate.Rule{{count(replaced)}, {slots, count(replaced)}, {count(replaced), refunded, slots}}
					assert.OK(t, set.Replace(editions[replaced%len(editions)]...))
				}
			}
			assert.Equal(t, "replacements", replaced, replacements)
			assert.Equal(t, "counted", used(t, limiter, count(0)), clients*requestsEach)
			assert.Equal(t, "slots held", used(t, limiter, slots), 0)
			assert.Equal(t, "units not refunded", used(t, limiter, refunded), 0)
		})
	}
}
