package gate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

func newLocal(t testing.TB) *core.Limiter {
	limiter, err := core.NewLocal(core.Options{})
	assert.OK(t, err)
	return limiter
}

func newGate(t testing.TB, limiter *core.Limiter, headers gate.Headers, rules ...gate.Rule) *gate.Gate {
	g, err := gate.New(limiter, gate.Options{Rules: rules, Headers: headers})
	assert.OK(t, err)
	return g
}

func rule(name string, limit core.Limit) gate.Rule {
	return gate.Rule{Name: name, Key: keyfunc.Global(), Limit: limit}
}

func anyRequest() keyfunc.Request {
	return keyfunc.NewRequest(httptest.NewRequest(http.MethodGet, "/", nil), "", nil)
}

var hundred = core.SlidingLog{Max: 100, Per: time.Hour}

func TestAClientThatLeftWhileAllowRanIsRefunded(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	// Observe runs inside Allow, after the charge.
	limiter, err := core.NewLocal(core.Options{Observe: func(context.Context, core.Event) { leave() }})
	assert.OK(t, err)
	req := keyfunc.NewRequest(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), "", nil)
	v := newGate(t, limiter, 0, rule("api", hundred)).Admit(req, http.Header{})
	assert.Equal(t, "status", v.Status, 499)
	d, err := limiter.Peek(t.Context(), core.Check{Name: "api", Key: "global", Limit: hundred})
	assert.OK(t, err)
	assert.Equal(t, "left", d.Remaining, 100)
}

func TestNewNamesTheRuleAndTheField(t *testing.T) {
	for mention, change := range map[string]func(*gate.Rule){
		"pattern would be": func(r *gate.Rule) { r.Except = []string{"/u/{id:[0-9]+}"} },
		"Key is nil":       func(r *gate.Rule) { r.Key = nil },
		"one of Limit":     func(r *gate.Rule) { r.Limit = nil },
		"LimitFor":         func(r *gate.Rule) { r.LimitFor = func(keyfunc.Request) (core.Limit, error) { return hundred, nil } },
		"SlidingLog.Per":   func(r *gate.Rule) { r.Limit = core.SlidingLog{Max: 5, Per: 60} },
		"OnOutage":         func(r *gate.Rule) { r.OnOutage = 9 },
		"Name must":        func(r *gate.Rule) { r.Name = "api v2" },
		`Routes entry "l`:  func(r *gate.Rule) { r.Routes = []string{"login"} },
		"one method":       func(r *gate.Rule) { r.Routes = []string{"GET,POST /login"} },
		"must come last":   func(r *gate.Rule) { r.Routes = []string{"/users/*/posts"} },
		"whole segment":    func(r *gate.Rule) { r.Routes = []string{"/users/{id}.json"} },
		"no query":         func(r *gate.Rule) { r.Routes = []string{"/search?q"} },
		`".." segment`:     func(r *gate.Rule) { r.Routes = []string{"/a/../b"} },
		`Except entry ""`:  func(r *gate.Rule) { r.Except = []string{""} },
		`Costs entry "h`:   func(r *gate.Rule) { r.Costs = map[string]int64{"https://example.com/a": 1} },
		`"/a" is negative`: func(r *gate.Rule) { r.Costs = map[string]int64{"/a": -1} },
		"two costs":        func(r *gate.Rule) { r.Costs = map[string]int64{"/u/:id": 1, "/u/{x}": 2} },
		"Cost and Costs": func(r *gate.Rule) {
			r.Costs, r.Cost = map[string]int64{"/a": 1}, func(keyfunc.Request) (int64, error) { return 1, nil }
		},
	} {
		bad := rule("api", hundred)
		change(&bad)
		_, err := gate.New(newLocal(t), gate.Options{Rules: []gate.Rule{rule("fine", hundred), bad}})
		assert.Error(t, err, core.ErrInvalid, `"api`, "Rules[1]", mention)
	}
}

func TestAnErrorHoldsItsRuleFieldAndEntry(t *testing.T) {
	keyless, patterned := rule("keyless", hundred), rule("patterned", hundred)
	keyless.Key, patterned.Except = nil, []string{"/a", "/u/{id:[0-9]+}"}
	for place, opts := range map[[3]string]gate.Options{
		{"keyless", "Key", ""}:                    {Rules: []gate.Rule{keyless}},
		{"patterned", "Except", "/u/{id:[0-9]+}"}: {Rules: []gate.Rule{patterned}},
		{"", "Headers", ""}:                       {Rules: []gate.Rule{rule("api", hundred)}, Headers: gate.NoHeaders | gate.PerRule},
	} {
		_, err := gate.New(newLocal(t), opts)
		bad, ok := errors.AsType[*gate.FieldError](err)
		if !ok {
			t.Fatalf("got %#v, want a FieldError at %q", err, place)
		}
		assert.Equal(t, "place", [3]string{bad.Name, bad.Field, bad.Entry}, place)
		assert.Contains(t, err.Error(), bad.Problem)
	}
}

func TestNewRefusesBadOptions(t *testing.T) {
	api := rule("api", hundred)
	var many []gate.Rule
	for i := range 33 {
		many = append(many, rule(fmt.Sprint(i), hundred))
	}
	for mention, opts := range map[string]gate.Options{
		"no Rules":   {},
		"repeated":   {Rules: []gate.Rule{api, api}},
		"most is 32": {Rules: many},
		"Headers":    {Rules: many[:1], Headers: gate.NoHeaders | gate.XRateLimit},
	} {
		_, err := gate.New(newLocal(t), opts)
		assert.Error(t, err, core.ErrInvalid, mention)
	}
	_, err := gate.New(nil, gate.Options{Rules: many[:1]})
	assert.Error(t, err, core.ErrInvalid, "limiter is nil")
	_, err = gate.Rule{Name: "api"}.Check(anyRequest())
	assert.Error(t, err, core.ErrInvalid, "Key is nil")
}

func TestAPanickingCallbackStillFreesTheSlot(t *testing.T) {
	slots := rule("slots", core.InFlight{Max: 1})
	slots.RefundOn = func(int) bool { panic("callback") }
	g := newGate(t, newLocal(t), 0, slots)
	v := g.Admit(anyRequest(), http.Header{})
	func() {
		defer func() { assert.Equal(t, "the panic", fmt.Sprint(recover()), "callback") }()
		v.Finish(200)
	}()
	assert.Equal(t, "status", g.Admit(anyRequest(), http.Header{}).Status, 0)
}

func TestShadowsNeverFailARequest(t *testing.T) {
	var log redistest.Log
	limiter, err := core.NewLocal(core.Options{Logger: log.Logger()})
	assert.OK(t, err)
	var rules []gate.Rule
	for i := range 32 {
		shadow := rule(fmt.Sprint(i), hundred)
		shadow.Shadow, shadow.Routes, shadow.RefundOn = true, []string{"/"}, func(int) bool { return true }
		rules = append(rules, shadow)
	}
	v := newGate(t, limiter, 0, append(rules, rule("api", hundred))...).Admit(anyRequest(), http.Header{})
	v.Finish(200)
	assert.Equal(t, "with too many rules", fmt.Sprint(v.Status, v.Decision.Remaining, len(log.Lines("")), len(log.Lines("left out"))), "0 99 1 1")
	assert.OK(t, limiter.Close())
	assert.Equal(t, "on a closed limiter", newGate(t, limiter, 0, rules...).Admit(anyRequest(), http.Header{}).Status, 0)
}

func TestAfterADeadlineOnlyAFailureIsAKnownStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, left := range map[int]int64{504: 99, 200: 98} {
			api := rule("api", hundred)
			api.RefundOn = func(int) bool { return true }
			g, req := newGate(t, newLocal(t), 0, api), anyRequest()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			req.HTTP = req.HTTP.WithContext(ctx)
			v := g.Admit(req, http.Header{})
			<-ctx.Done()
			v.Finish(status)
			cancel()
			assert.Equal(t, fmt.Sprint("left after a ", status), g.Admit(anyRequest(), http.Header{}).Decision.Remaining, left)
		}
	})
}
