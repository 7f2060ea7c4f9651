package weir_test

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

func init() { maps.Copy(scenarios, sellingScenarios) }

// paidPlan is a chain with 2 included units, 1 prepaid, and 3 of overage.
func paidPlan() []gate.Rule {
	link := func(name, of string, limit core.Limit) gate.Rule {
		return gate.Rule{Name: name, OverflowOf: of, Key: keyfunc.Global(), Limit: limit, History: core.History{Days: 30}}
	}
	return []gate.Rule{
		link("included", "", core.Quota{Max: 2, Per: core.Month}),
		link("prepaid", "included", core.Quota{Max: 1, Per: core.Lifetime}),
		link("overage", "prepaid", core.Quota{Max: 3, Per: core.Day}),
	}
}

// historyOf returns the units in the history of each rule that has one key.
func historyOf(t *testing.T, a *apptest.App, rules ...gate.Rule) string {
	units := make([]int64, len(rules))
	for i, r := range rules {
		days, err := a.Limiter.History(t.Context(), core.Check{Name: r.Name, Key: "global", Limit: r.Limit, History: r.History}, time.Time{}, a.Now().Add(time.Hour))
		assert.OK(t, err)
		for _, d := range days {
			units[i] += d.Units
		}
	}
	return fmt.Sprint(units)
}

var sellingScenarios = map[string]func(*testing.T, *apptest.App){
	"headers show the link that paid": func(t *testing.T, a *apptest.App) {
		a.Stack(apptest.Layer{Rules: paidPlan(), Headers: gate.XRateLimit | gate.IETFDraft10 | gate.PerRule})
		a.Gets(200, "GET /a").Has(t, limitHeader, "2", limitHeader+"-Included", "2", limitHeader+"-Overage", "")
		a.Gets(200, "GET /a")
		a.Gets(200, "GET /a").Has(t, limitHeader, "1", "X-RateLimit-Reset", "", "RateLimit", `"prepaid";r=0`, "RateLimit-Policy", `"prepaid";q=1`)
		for left := 2; left >= 0; left-- {
			a.Gets(200, "GET /a").Has(t, limitHeader, "3", remainingHeader, fmt.Sprint(left), limitHeader+"-Included", "")
		}
		a.Gets(429, "GET /a").Has(t, "Retry-After", "86400", limitHeader, "3")
	},
	"spent prepaid units have no Retry-After": func(t *testing.T, a *apptest.App) {
		a.Use(gate.Rule{Name: "prepaid", Key: keyfunc.Global(), Limit: core.Quota{Per: core.Lifetime}})
		denied := a.Gets(429, "GET /a")
		denied.Has(t, "Retry-After", "", "X-RateLimit-Reset", "", limitHeader, "0", remainingHeader, "0")
		assert.Contains(t, denied.Body, "does not renew")
	},
	"a link takes the routes, costs and refunds of the first": func(t *testing.T, a *apptest.App) {
		rules := paidPlan()
		rules[0].Except, rules[0].Costs = []string{"GET /b"}, map[string]int64{"POST /login": 3}
		rules[0].RefundOn = func(status int) bool { return status == http.StatusInternalServerError }
		a.Use(rules[2], rules[1], rules[0])
		a.Handle = func(apptest.Exchange) { panic("failed") }
		a.Gets(500, "POST /login")
		a.Active.Wait()
		a.Handle = nil
		a.Gets(200, "POST /login")
		a.Gets(429, "POST /login")
		a.Gets(200, "GET /b")
		assert.Equal(t, "histories", historyOf(t, a, rules...), "[0 0 3]")
	},
	"a chain that is mounted twice bills once": func(t *testing.T, a *apptest.App) {
		rules := paidPlan()
		bare := rules[0]
		bare.History = core.History{}
		a.Stack(apptest.Layer{Rules: rules}, apptest.Layer{Rules: rules}, apptest.Layer{Rules: []gate.Rule{bare}})
		for range 4 {
			a.Gets(200, "GET /a")
		}
		assert.Equal(t, "histories", historyOf(t, a, rules...), "[2 1 1]")
	},
	"a request that lacks a key is in no history": func(t *testing.T, a *apptest.App) {
		rules := paidPlan()
		rules[1].Key = keyfunc.Header("Wallet")
		top := gate.Rule{Name: "top", Key: keyfunc.Global(), Limit: core.Unlimited{}, History: core.History{Days: 1}}
		a.Use(append(rules, top)...)
		a.Gets(400, "GET /a")
		a.Gets(200, "GET /a", "Wallet", "w")
		assert.Equal(t, "histories", historyOf(t, a, rules[0], top), "[1 1]")
	},
}

func TestABadChainOfRulesIsRefused(t *testing.T) {
	for problem, spoil := range map[string]func([]gate.Rule){
		`"overage": its Routes is set`:    func(r []gate.Rule) { r[2].Routes = []string{"/a"} },
		`"overage": its Except is set`:    func(r []gate.Rule) { r[2].Except = []string{"/a"} },
		`"overage": its Costs is set`:     func(r []gate.Rule) { r[2].Costs = map[string]int64{"/a": 2} },
		`"overage": its Cost is set`:      func(r []gate.Rule) { r[2].Cost = func(keyfunc.Request) (int64, error) { return 1, nil } },
		`"overage": its When is set`:      func(r []gate.Rule) { r[2].When = keyfunc.Has(keyfunc.IP()) },
		`"overage": its RefundOn is set`:  func(r []gate.Rule) { r[2].RefundOn = apptest.Succeeded },
		`"overage": its ResetOn is set`:   func(r []gate.Rule) { r[2].ResetOn = apptest.Succeeded },
		`"included": its Shadow is set`:   func(r []gate.Rule) { r[0].Shadow = true },
		"cannot fork":                     func(r []gate.Rule) { r[2].OverflowOf = "included" },
		"makes a loop":                    func(r []gate.Rule) { r[0].OverflowOf = "overage" },
		"nothing beside it has that name": func(r []gate.Rule) { r[2].OverflowOf = "Prepaid" },
		"is of the type in_flight":        func(r []gate.Rule) { r[1].Limit, r[1].History = core.InFlight{Max: 1}, core.History{} },
		"History.Days is 900":             func(r []gate.Rule) { r[1].History.Days = 900 },
	} {
		rules := paidPlan()
		spoil(rules)
		_, err := gate.NewRuleSet(rules...)
		assert.Error(t, err, core.ErrInvalid, problem)
	}
}
