package weir_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	echomw5 "github.com/weir/weir/echomw/v5"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func loginLock(key keyfunc.Func) gate.Rule {
	return gate.Rule{
		Name: "login", Routes: []string{"POST /login"}, Key: key, Limit: core.Lockout{Max: 99, Per: time.Hour, LockFor: time.Hour},
		RefundOn: func(status int) bool { return status == http.StatusTeapot },
	}
}

// spent returns what a request adds to the count of the key "global".
func spent(t *testing.T, a *apptest.App, rule gate.Rule, handler http.Handler, line string, status int) int64 {
	t.Helper()
	before := a.Left(rule)
	assert.Equal(t, "status of "+line, ask(handler, line, status), status)
	return before - a.Left(rule)
}

func TestALockoutCountsGuessesByEachMethodThatItsHandlerWasAddedFor(t *testing.T) {
	for _, c := range []struct {
		what    string
		key     keyfunc.Func
		request string
		status  int
		counted int64
	}{
		{"a body", keyfunc.Global(), "PUT /login password=a", 200, 1},
		{"a body that the rule refunds", keyfunc.Global(), "PUT /login password=a", 418, 0},
		{"a query that names the account", keyfunc.Query("user"), "GET /login?user=global&password=a", 200, 1},
		{"a query that fails", keyfunc.Global(), "GET /login?password=a", 401, 1},
		{"a query that the rule refunds", keyfunc.Global(), "GET /login?password=a", 418, 0},
		{"the page with a query", keyfunc.Global(), "GET /login?next=/", 200, 0},
		{"the page without the key", keyfunc.Query("user"), "GET /login?next=/", 401, 0},
		{"nothing to guess with", keyfunc.Global(), "GET /login", 401, 0},
	} {
		a, lock := apptest.New(t, redistest.Mini(t)), loginLock(c.key)
		for name, handler := range routersWith(a.Limiter, lock, "/login", "GET", "POST", "PUT") {
			assert.Equal(t, name+": "+c.what, spent(t, a, lock, handler, c.request, c.status), c.counted)
		}
	}
}

func TestALockoutCountsBasicCredentialsOnAnotherMethod(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	for name, handler := range routersWith(a.Limiter, lock, "/login", "GET", "POST") {
		before, r := a.Left(lock), httptest.NewRequest(http.MethodGet, "/login", nil)
		r.Header.Set("Status", "401")
		r.SetBasicAuth("ann", "guess")
		handler.ServeHTTP(httptest.NewRecorder(), r)
		assert.Equal(t, name, before-a.Left(lock), 1)
	}
}

func TestALockoutCountsGuessesThroughACatchAllForGET(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	for name, handler := range routersWith(a.Limiter, lock, "/{rest...}", "GET") {
		assert.Equal(t, name+": a guess", spent(t, a, lock, handler, "GET /login?password=a", 401), 1)
		assert.Equal(t, name+": the page", spent(t, a, lock, handler, "GET /login?next=/", 200), 0)
	}
}

func TestALockoutLeavesAnotherHandlerOfItsPathAlone(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	rules := []gate.Rule{lock}
	mux, engine, router := http.NewServeMux(), gin.New(), echo.New()
	mux.HandleFunc("POST /login", obedient)
	mux.HandleFunc("PUT /login", func(http.ResponseWriter, *http.Request) {})
	engine.Use(ginmw.MustNew(a.Limiter, ginmw.Options{Rules: rules}))
	engine.POST("/login", gin.WrapF(obedient))
	engine.PUT("/login", func(*gin.Context) {})
	router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: rules}))
	router.POST("/login", echo.WrapHandler(http.HandlerFunc(obedient)))
	router.PUT("/login", func(echo.Context) error { return nil })
	for name, handler := range map[string]http.Handler{"ServeMux": nethttp.MustNew(a.Limiter, nethttp.Options{Rules: rules})(mux), "gin": engine, "echo": router} {
		assert.Equal(t, name, spent(t, a, lock, handler, "PUT /login theme=dark", 200), 0)
	}
}

func TestALockoutCoversARenamedRouteOfEchosAny(t *testing.T) {
	a, lock, router := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global()), echo.New()
	router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{lock}}))
	for _, route := range router.Any("/login", echo.WrapHandler(http.HandlerFunc(obedient))) {
		route.Name = route.Method + " login"
	}
	assert.Equal(t, "counted", spent(t, a, lock, router, "PUT /login password=a", 401), 1)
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
		before := a.Left(quota)
		assert.AtLeast(t, name+": status", ask(handler, "PUT /api/export", 200), 404)
		assert.Equal(t, name+": left", a.Left(quota), before)
		assert.Equal(t, name+": a POST's own 405", spent(t, a, quota, handler, "POST /api/export", 405), 1)
	}
}

func TestWhatAHandlerOrAProxyAnswersToAnotherMethodIsBilled(t *testing.T) {
	a, quota, engine := apptest.New(t, redistest.Mini(t)), exportQuota(), gin.New()
	for name, handler := range routersWith(a.Limiter, quota, "/api/export") {
		assert.Equal(t, name+": a 404", spent(t, a, quota, handler, "PUT /api/export", 404), 1)
		assert.Equal(t, name+": a 405", spent(t, a, quota, handler, "PUT /api/export", 405), 0)
	}
	engine.Use(ginmw.MustNew(a.Limiter, ginmw.Options{Rules: []gate.Rule{quota}}))
	engine.NoRoute(gin.WrapF(obedient))
	assert.Equal(t, "gin's NoRoute", spent(t, a, quota, engine, "PUT /api/export", 201), 1)
}

func TestAPostWithAHandlerOfItsOwnIsNotThatOfEveryOtherMethod(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), exportQuota()
	rules, mux, router, router5 := []gate.Rule{quota}, http.NewServeMux(), echo.New(), echo5.New()
	mux.HandleFunc("/api/export", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /api/export", obedient)
	router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: rules}))
	router.Any("/api/export", func(echo.Context) error { return nil })
	router.POST("/api/export", echo.WrapHandler(http.HandlerFunc(obedient)))
	router5.Use(echomw5.MustNew(a.Limiter, echomw5.Options{Rules: rules}))
	router5.Any("/api/export", func(*echo5.Context) error { return nil })
	router5.POST("/api/export", echo5.WrapHandler(http.HandlerFunc(obedient)))
	for name, handler := range map[string]http.Handler{"ServeMux": nethttp.MustNew(a.Limiter, nethttp.Options{Rules: rules})(mux), "echo": router, "echo5": router5} {
		for request, billed := range map[string]int64{"GET /api/export": 0, "PUT /api/export": 0, "POST /api/export": 1} {
			assert.Equal(t, name+": "+request, spent(t, a, quota, handler, request, 200), billed)
		}
	}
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
