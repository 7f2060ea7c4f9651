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
		{"a query with a password", keyfunc.Query("user"), "GET /login?user=global&password=a", 200, 1},
		{"one that is spelled otherwise", keyfunc.Global(), "GET /login?User_%50wd=a", 302, 1},
		{"a one-time code", keyfunc.Global(), "GET /login?pin=1", 200, 1},
		{"the page with a query", keyfunc.Global(), "GET /login?next=/password&shipping=1", 200, 0},
		{"a link that fills in the form", keyfunc.Query("user"), "GET /login?user=global", 200, 0},
		{"one that the key cannot read", keyfunc.Query("user"), "GET /login?user=global&user=b", 200, 0},
		{"a guess without the key", keyfunc.Query("user"), "GET /login?password=a", 401, 0},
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

func TestALockoutCountsAGuessInThePathOfAnotherMethod(t *testing.T) {
	for parameter, counted := range map[string]int64{"code": 1, "id": 0} {
		a, lock, mux := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global()), http.NewServeMux()
		lock.Routes = []string{"POST /passes/{any}"}
		mux.HandleFunc("GET /passes/{"+parameter+"}", obedient)
		handler := nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{lock}})(mux)
		assert.Equal(t, parameter, spent(t, a, lock, handler, "GET /passes/1", 401), counted)
	}
}

func TestALockoutCountsGuessesThroughACatchAllForGET(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	for name, handler := range routersWith(a.Limiter, lock, "/{rest...}", "GET") {
		assert.Equal(t, name+": a guess", spent(t, a, lock, handler, "GET /login?password=a", 401), 1)
		assert.Equal(t, name+": the page", spent(t, a, lock, handler, "GET /login?next=/", 200), 0)
	}
}

func TestALockoutCoversAHandlerThatIsWrappedOnceForEachMethod(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	rules, handler := []gate.Rule{lock}, http.HandlerFunc(obedient)
	mux, engine, router := http.NewServeMux(), gin.New(), echo.New()
	mux.Handle("POST /login", http.MaxBytesHandler(handler, 999))
	mux.Handle("PUT /login", handler)
	engine.Use(ginmw.MustNew(a.Limiter, ginmw.Options{Rules: rules}))
	engine.POST("/login", gin.WrapH(handler), func(*gin.Context) {})
	engine.PUT("/login", gin.WrapH(handler))
	router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: rules}))
	router.POST("/login", echo.WrapHandler(handler)).Name = "login"
	router.PUT("/login", echo.WrapHandler(handler))
	for name, handler := range map[string]http.Handler{"ServeMux": nethttp.MustNew(a.Limiter, nethttp.Options{Rules: rules})(mux), "gin": engine, "echo": router} {
		assert.Equal(t, name, spent(t, a, lock, handler, "PUT /login password=a", 401), 1)
	}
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

func TestALoginPageFromAFallbackIsNoGuess(t *testing.T) {
	for _, rest := range []string{"/*", "/login"} {
		a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
		for name, handler := range withFallbacks(a.Limiter, lock, "/login", rest) {
			for request, counted := range map[string]int64{"GET /login": 0, "HEAD /login": 0, "GET /login?password=a": 1, "PUT /login": 1} {
				assert.Equal(t, name+" "+rest+": "+request, spent(t, a, lock, handler, request, 404), counted)
			}
		}
	}
}

func TestA405IsNoGuessButCountsAgainstARate(t *testing.T) {
	lock, rate := loginLock(keyfunc.Global()), apptest.PerMinute("rate", 9)
	rate.Routes = lock.Routes
	a := apptest.New(t, redistest.Mini(t))
	handler := nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{lock, rate}})(http.HandlerFunc(obedient))
	assert.Equal(t, "guesses", spent(t, a, lock, handler, "OPTIONS /login", 405), 0)
	assert.Equal(t, "rate", spent(t, a, rate, handler, "PUT /login", 405), 1)
}

func exportQuota() gate.Rule {
	quota := monthly(99)
	quota.Routes = []string{"POST /api/export"}
	return quota
}

func TestASpellingThatTheRouterTurnsAwayIsNotBilled(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), exportQuota()
	routers := routersWith(a.Limiter, quota, "/api/export", "POST")
	// A group with middleware has a route of its own for whatever is not found.
	router, router5 := echo.New(), echo5.New()
	router.Group("/api", echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{quota}})).POST("/export", echo.WrapHandler(http.HandlerFunc(obedient)))
	router5.Group("/api", echomw5.MustNew(a.Limiter, echomw5.Options{Rules: []gate.Rule{quota}})).POST("/export", echo5.WrapHandler(http.HandlerFunc(obedient)))
	routers["echo's group"], routers["echo5's group"] = router, router5
	for name, handler := range routers {
		for _, request := range []string{"PUT /api/export", "post /api/export", "POST /api/EXPORT", "POST /api/export.json"} {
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

func TestARequestThatIsTurnedAwayDoesNotPayAPostsCost(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), monthly(999)
	quota.Costs = map[string]int64{"POST /api/export": 20}
	for name, handler := range routersWith(a.Limiter, quota, "/api/export", "POST") {
		before := a.Left(quota)
		ask(handler, "PUT /api/export", 200)
		assert.AtMost(t, name, before-a.Left(quota), 1)
	}
	for name, handler := range withFallbacks(a.Limiter, quota, "/api/export", "/*") {
		assert.Equal(t, name+": served", spent(t, a, quota, handler, "PUT /api/export", 200), 20)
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
