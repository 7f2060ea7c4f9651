package gate_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

// charge returns what a rule charges for "METHOD /path", optionally followed by the router's template.
func charge(t *testing.T, r gate.Rule, request string) int64 {
	t.Helper()
	parts := append(strings.Fields(request), "")
	target, err := url.ParseRequestURI(parts[1])
	assert.OK(t, err)
	return chargeFor(t, r, keyfunc.NewRequest(&http.Request{Method: parts[0], URL: target}, parts[2], nil))
}

func chargeFor(t *testing.T, r gate.Rule, req keyfunc.Request) int64 {
	r.Name, r.Key, r.Limit = "api", keyfunc.Global(), hundred
	v := newGate(t, newLocal(t), 0, r).Admit(req, http.Header{})
	return v.Decision.Max - v.Decision.Remaining
}

func TestRoutesApplyToEverySpelling(t *testing.T) {
	for _, c := range []struct{ routes, applies, spares []string }{
		{
			[]string{"POST /login", "post /login", "POST  /login", " POST\t/login ", "POST //l%6Fgin"},
			[]string{
				"POST /login", "post /login", "POST /login/", "POST //login", "POST /a/../login", "POST /%6cogin", "POST /LOGIN",
				"POST /login?x=1", "POST /./login", "POST /login;a", "POST /a/..;/login", "POST /login.x", "POST /v1/login /login",
			},
			[]string{"GET /login", "POST /login2", "POST /login/x", "POST /"},
		},
		{
			[]string{"/users/:id", "/users/{uid}", "* /users/{id:[0-9]+}"},
			[]string{"GET /users/1", "DELETE /users/1/", "GET /users/a%2Fb", "GET /%75sers/%2e%2e", "GET /users/..", "GET /users%2F."},
			[]string{"GET /users", "GET /users/1/posts"},
		},
		{
			[]string{"/api/", "/api/*", "/api/*rest", "/api/{rest...}"},
			[]string{"GET /api/", "GET /api", "PUT /api/a/b", "GET /api/../x", "GET /api/%2e%2e/x"},
			[]string{"GET /apix", "GET /x/api/"},
		},
		{[]string{"/u/{id}/send"}, []string{"GET /u//send", "GET /u/%2e/send", "GET /u/a%2Fb/send", `GET /u/a%2Fb"/send`}, []string{"GET /u/send", "GET /u/a/b/send"}},
		{[]string{"GET /{$}"}, []string{"GET /", "HEAD /"}, []string{"GET /a", "POST /"}},
	} {
		for _, route := range c.routes {
			for wanted, requests := range [][]string{c.spares, c.applies} {
				for _, request := range requests {
					assert.Equal(t, route+" on "+request, charge(t, gate.Rule{Routes: []string{route}}, request), int64(wanted))
				}
			}
		}
	}
}

func TestExemptionsErrTowardLimiting(t *testing.T) {
	exempt := []string{"GET /health", "/static/", "/users/{id}"}
	free := map[string]int64{exempt[0]: 0, exempt[1]: 0, exempt[2]: 0}
	for request, wanted := range map[string]int64{
		"GET /health": 0, "HEAD /health": 0, "GET /static/a/b": 0, "GET /users/1 /users/:id": 0,
		"POST /health": 1, "get /health": 1, "GET /Health": 1, "GET /health/": 1, "GET /x/../health": 1, "GET /%68ealth": 1,
		"GET /static/../login": 1, "GET /static/%2e%2e/login": 1, "GET /static": 1, "GET /static/..;/login": 1, "GET /users/export /users/export": 1,
	} {
		assert.Equal(t, "Except on "+request, charge(t, gate.Rule{Except: exempt}, request), wanted)
		assert.Equal(t, "Costs on "+request, charge(t, gate.Rule{Costs: free}, request), wanted)
	}
}

func TestTheMostSpecificCostWins(t *testing.T) {
	costs := map[string]int64{"/api/": 5, "/api/{x}": 4, "/api/export": 9, "POST /api/export": 20, "/api/cheap": 2}
	for request, wanted := range map[string]int64{
		"POST /api/export": 20, "GET /api/export": 9, "GET /api/other": 4, "GET /api/a/b": 5, "GET /api/cheap": 2, "GET /x": 1,
		"POST /api//%65xport": 20, "GET /api/x/../cheap": 5,
	} {
		assert.Equal(t, request, charge(t, gate.Rule{Costs: costs}, request), wanted)
	}
}

func TestResetOnOnlyRefundsWhatMayHaveReachedAnotherHandler(t *testing.T) {
	for request, left := range map[string]int64{
		"POST /login": 99, "POST /LOGIN": 96, "POST /login/": 96, "POST //login": 96, "POST /%6cogin": 96, "GET /login": 96,
	} {
		login := rule("login", hundred)
		login.Routes, login.ResetOn = []string{"POST /login"}, func(status int) bool { return status == 200 }
		g := newGate(t, newLocal(t), 0, login)
		serve := func(line string, status int) int64 {
			method, target, _ := strings.Cut(line, " ")
			req := keyfunc.NewRequest(httptest.NewRequest(method, "http://host"+target, nil), "/", oneHandler{})
			v := g.Admit(req, http.Header{})
			v.Finish(status)
			return v.Decision.Remaining
		}
		for range 3 {
			serve("POST /login", 401)
		}
		serve(request, 200)
		assert.Equal(t, "left after "+request, serve("POST /login", 401), left)
	}
}

// FuzzRoutes holds that a route is understood or refused, that whatever it would
// exempt it would also limit, and that the spelling of a path does not escape it.
func FuzzRoutes(f *testing.F) {
	f.Add("POST /login", "/a/../login")
	f.Add("/u/:id/*", "/u/1//x")
	f.Add("/a%2Fb/{$}", "/a/b/")
	f.Fuzz(func(t *testing.T, route, rawPath string) {
		only := rule("api", hundred)
		only.Routes = []string{route}
		if _, err := gate.New(newLocal(t), gate.Options{Rules: []gate.Rule{only}}); err != nil {
			assert.Error(t, err, core.ErrInvalid, "Routes")
			return
		}
		to := func(path string) keyfunc.Request {
			return keyfunc.NewRequest(&http.Request{Method: "POST", URL: &url.URL{Path: path}}, "", nil)
		}
		limited := chargeFor(t, only, to(rawPath))
		assert.Equal(t, "only the clean path is limited", chargeFor(t, only, to(path.Clean("/"+rawPath))) > limited, false)
		assert.Equal(t, "exempt but not limited", limited+chargeFor(t, gate.Rule{Except: only.Routes}, to(rawPath)) == 0, false)
	})
}

// oneHandler is a router that sends every method to the same handler.
type oneHandler struct{}

func (oneHandler) Value(any) any       { return nil }
func (oneHandler) Param(string) string { return "" }

func (oneHandler) Dispatch(keyfunc.Request, string) keyfunc.Dispatch { return keyfunc.AnyMethod }
