package weir_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	echomw5 "github.com/weir/weir/echomw/v5"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/nethttp"
)

// spent returns what a request adds to the count of the key "global".
func spent(t *testing.T, a *apptest.App, rule gate.Rule, handler http.Handler, line string, status int) int64 {
	t.Helper()
	before := a.Left(rule)
	assert.Equal(t, "status of "+line, ask(handler, line, status), status)
	return before - a.Left(rule)
}

func TestNamingTheRoutesOfEchosAnyUncoversNoMethod(t *testing.T) {
	for _, named := range []string{"", "POST"} {
		a, quota, router := apptest.New(t, redistest.Mini(t)), exportQuota(), echo.New()
		router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{quota}}))
		for _, route := range router.Any("/api/export", echo.WrapHandler(http.HandlerFunc(obedient))) {
			if named == "" || named == route.Method {
				route.Name = "export." + route.Method
			}
		}
		for _, request := range []string{"GET /api/export", "PUT /api/export"} {
			assert.Equal(t, request, spent(t, a, quota, router, request, 200), 1)
		}
	}
}

func exportQuota() gate.Rule {
	quota := monthly(99)
	quota.Routes = []string{"POST /api/export"}
	return quota
}

func TestAMethodThatTheRouterTurnsAwayIsNotBilled(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), exportQuota()
	routers := routersWith(a.Limiter, quota, "/api/export", "POST")
	// A group with middleware has a route of its own for whatever is not found.
	router, router5 := echo.New(), echo5.New()
	router.Group("/api", echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{quota}})).POST("/export", echo.WrapHandler(http.HandlerFunc(obedient)))
	router5.Group("/api", echomw5.MustNew(a.Limiter, echomw5.Options{Rules: []gate.Rule{quota}})).POST("/export", echo5.WrapHandler(http.HandlerFunc(obedient)))
	routers["echo's group"], routers["echo5's group"] = router, router5
	for name, handler := range routers {
		for _, request := range []string{"PUT /api/export", "post /api/export"} {
			before := a.Left(quota)
			assert.AtLeast(t, name+": status of "+request, ask(handler, request, 200), 404)
			assert.Equal(t, name+": left after "+request, a.Left(quota), before)
		}
		assert.Equal(t, name+": a POST's own 405", spent(t, a, quota, handler, "POST /api/export", 405), 1)
	}
}

func TestA404FromAHandlerForEveryMethodIsBilled(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), exportQuota()
	for name, handler := range routersWith(a.Limiter, quota, "/api/export") {
		assert.Equal(t, name+": a 404", spent(t, a, quota, handler, "PUT /api/export", 404), 1)
		assert.Equal(t, name+": a 405", spent(t, a, quota, handler, "PUT /api/export", 405), 0)
	}
}

func TestBesideAPostsOwnRouteOnlyAWriteThatIsServedIsBilled(t *testing.T) {
	for _, rest := range []string{"/*", "/api/export"} {
		a, quota := apptest.New(t, redistest.Mini(t)), exportQuota()
		for name, handler := range withFallbacks(a.Limiter, quota, "/api/export", rest) {
			what := name + " " + rest
			assert.Equal(t, what+": the page", spent(t, a, quota, handler, "GET /api/export", 200), 0)
			assert.Equal(t, what+": a PUT that is served", spent(t, a, quota, handler, "PUT /api/export", 200), 1)
			assert.Equal(t, what+": one that is not", spent(t, a, quota, handler, "PUT /api/export", 404), 0)
			assert.Equal(t, what+": the POST's own 404", spent(t, a, quota, handler, "POST /api/export", 404), 1)
		}
	}
}

func TestARequestThatIsTurnedAwayPaysItsOwnCost(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), monthly(999)
	quota.Costs = map[string]int64{"POST /api/export": 20, "/api/": 2}
	for name, handler := range withFallbacks(a.Limiter, quota, "/api/export", "/*") {
		assert.Equal(t, name+": served", spent(t, a, quota, handler, "PUT /api/export", 200), 20)
		assert.Equal(t, name+": turned away", spent(t, a, quota, handler, "PUT /api/export", 404), 2)
	}
}

func TestAMethodPaysTheCostThatIsNamedForIt(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), monthly(999)
	quota.Costs = map[string]int64{"POST /api/export": 20, "PUT /api/export": 2, "DELETE /api/": 3}
	for name, handler := range routersWith(a.Limiter, quota, "/api/export") {
		for request, cost := range map[string]int64{"POST /api/export": 20, "PUT /api/export": 2, "DELETE /api/export": 20} {
			assert.Equal(t, name+": "+request, spent(t, a, quota, handler, request, 200), cost)
		}
		before, r := a.Left(quota), httptest.NewRequest(http.MethodPut, "/api/export", nil)
		r.Header.Set("X-Http-Method", "POST")
		handler.ServeHTTP(httptest.NewRecorder(), r)
		assert.Equal(t, name+": a PUT that asks to be a POST", before-a.Left(quota), 20)
	}
}

func TestNoSpellingOfTheRoutesOwnMethodEarnsARefund(t *testing.T) {
	engine, cost := ginWithExportQuota(t)
	engine.NoRoute(gin.WrapF(obedient))
	assert.Equal(t, "a 404 from a proxy", cost("PUT /api/export", 404), 1)
	assert.Equal(t, "an escape", cost("POST /api/%65xport", 405), 1)
}

func TestWhatIsExempt(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), monthly(999)
	quota.Except = []string{"GET /files/", "GET /health"}
	for name, handler := range routersWith(a.Limiter, quota, "/files/{rest...}", "GET") {
		for path, cost := range map[string]int64{"a(1).txt": 0, "[id].js": 0, "logo%402x.png": 0, "a%2fb": 1, `a\b`: 1} {
			assert.Equal(t, name+": "+path, spent(t, a, quota, handler, "GET /files/"+path, 200), cost)
		}
	}
	router := echo.New()
	router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{quota}}))
	router.GET("/health", echo.WrapHandler(http.HandlerFunc(obedient)))
	router.Any("/*", echo.WrapHandler(http.HandlerFunc(obedient)))
	for request, cost := range map[string]int64{"GET /health": 0, "HEAD /health": 1, "GET /h%65alth": 1} {
		assert.Equal(t, request, spent(t, a, quota, router, request, 200), cost)
	}
}

func TestAnInnerMountsDoubtDoesNotUndoAnOuterCharge(t *testing.T) {
	a, outer, inner := apptest.New(t, redistest.Mini(t)), monthly(99), exportQuota()
	outer.RefundOn = func(status int) bool { return status >= 500 }
	mount := func(rule gate.Rule) layer {
		return nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{rule}})
	}
	handler := mount(outer)(mount(inner)(http.HandlerFunc(obedient)))
	assert.Equal(t, "a 405", spent(t, a, outer, handler, "PUT /api/export", 405), 1)
	assert.Equal(t, "a 500", spent(t, a, outer, handler, "PUT /api/export", 500), 0)

	outer.Costs = map[string]int64{"POST /api/export": 20, "/api/": 2}
	handler = mount(outer)(mount(inner)(http.HandlerFunc(obedient)))
	assert.Equal(t, "a 405 that both doubt", spent(t, a, outer, handler, "PUT /api/export", 405), 2)
}

func TestTheRouterIsAskedAboutMethodsOnlyWhenARuleNeedsIt(t *testing.T) {
	a, asked := apptest.New(t, redistest.Mini(t)), 0
	handler := nethttp.MustNew(a.Limiter, nethttp.Options{
		Rules: []gate.Rule{exportQuota(), apptest.PerMinute("all", 99)},
		Route: func(r *http.Request) string {
			asked++
			return r.URL.Path
		},
	})(http.HandlerFunc(obedient))
	ask(handler, "POST /api/export", 200)
	ask(handler, "PUT /other", 200)
	assert.Equal(t, "calls of Route", asked, 2)
}
