package weir_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func TestALockedAccountStaysLockedAndItsFormIsShown(t *testing.T) {
	limiter, err := core.NewLocal(core.Options{})
	assert.OK(t, err)
	locked := gate.Rule{Name: "login", Routes: []string{"POST /login", "POST /api/login"}, Key: keyfunc.Body("user")}
	locked.LimitFor = func(keyfunc.Request) (core.Limit, error) {
		return core.Lockout{Max: 1, Per: time.Hour, LockFor: time.Hour}, nil
	}
	for place, handler := range placements(limiter, []gate.Rule{locked}) {
		servedBy := func(line, body string) string {
			method, path, _ := strings.Cut(line, " ")
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
			return w.Header().Get("Served")
		}
		guess := fmt.Sprintf(`{"user":%q}`, place)
		assert.Equal(t, place+": the first guess", servedBy("POST /login", guess), "login")
		for _, line := range []string{"POST /login", "POST /login.x", "POST /api/login.x.y", "PUT /login", "GET /login", "GET /login?user=a"} {
			assert.Equal(t, place+": "+line, servedBy(line, guess), "")
		}
		assert.Equal(t, place+": a form that a link fills in", servedBy("GET /login?user="+url.QueryEscape("of "+place), ""), "login")
		assert.Equal(t, place+": the form", servedBy("GET /login", ""), "login")
		assert.Equal(t, place+": a POST without the field", servedBy("POST /login", "{}"), "")
	}
}

func TestAReadIsNotRefusedForTheKeyOfAPostsQuota(t *testing.T) {
	a := apptest.New(t, redistest.Mini(t))
	a.Serve(nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{{
		Name: "orders", Routes: []string{"POST /orders"}, Key: keyfunc.Query("account"),
		LimitFor: func(keyfunc.Request) (core.Limit, error) { return monthly(1).Limit, nil },
	}}})(http.NotFoundHandler()))
	a.Gets(404, "POST /orders?account=a")
	a.Gets(404, "GET /orders?account=a")
	a.Gets(404, "GET /orders?account=a&account=b")
	a.Gets(429, "PUT /orders?account=a")
}

func TestAnotherMethodGetsNoCounterOfItsOwn(t *testing.T) {
	limiter, err := core.NewLocal(core.Options{})
	assert.OK(t, err)
	var place string
	key := keyfunc.Join(func(keyfunc.Request) (string, error) { return place, nil }, keyfunc.Route())
	locked := gate.Rule{Name: "login", Routes: []string{"POST /login"}, Key: key, Limit: core.Lockout{Max: 1, Per: time.Hour, LockFor: time.Hour}}
	var handler http.Handler
	for place, handler = range placements(limiter, []gate.Rule{locked}) {
		for i, method := range []string{"PUT", "POST", "PATCH", "GET", "OPTIONS"} {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(method, "/login", nil))
			assert.Equal(t, place+": "+method+" is served", w.Header().Get("Served") != "", i == 0)
		}
	}
}

func TestARuleOnThePublicPathHoldsInsideStripPrefix(t *testing.T) {
	for framework, mount := range apptest.Frameworks {
		a, quota := apptest.New(t, redistest.Mini(t)), monthly(1)
		quota.Routes = []string{"POST /api/v1/login"}
		a.Mount, a.Outer = mount, func(next http.Handler) http.Handler { return http.StripPrefix("/api/v1", next) }
		a.Use(quota)
		a.Gets(200, "GET /api/v1/a")
		a.Gets(200, "POST /api/v1/login?next=/a")
		assert.Equal(t, framework, a.Left(quota), 0)
		a.Gets(429, "POST /api/v1/l%6fgin")
	}
}

func TestAPageThatOverridesAHandlerForEveryMethodIsNotBilled(t *testing.T) {
	page := func(http.ResponseWriter, *http.Request) {}
	for name, build := range map[string]func(*core.Limiter, []gate.Rule) http.Handler{
		"gin": func(l *core.Limiter, rules []gate.Rule) http.Handler {
			engine := gin.New()
			engine.Use(ginmw.MustNew(l, ginmw.Options{Rules: rules}))
			engine.Match([]string{"POST", "PUT", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE"}, "/orders", func(*gin.Context) {})
			engine.Match([]string{"GET", "DELETE"}, "/orders", gin.WrapF(page))
			return engine
		},
		"echo": func(l *core.Limiter, rules []gate.Rule) http.Handler {
			router := echo.New()
			router.Use(echomw.MustNew(l, echomw.Options{Rules: rules}))
			router.Any("/orders", func(echo.Context) error { return nil })
			router.Match([]string{"GET", "DELETE"}, "/orders", echo.WrapHandler(http.HandlerFunc(page)))
			return router
		},
	} {
		a, quota := apptest.New(t, redistest.Mini(t)), monthly(2)
		quota.Routes = []string{"POST /orders"}
		a.Serve(build(a.Limiter, []gate.Rule{quota}))
		a.Gets(200, "GET /orders")
		a.Gets(200, "DELETE /orders")
		assert.Equal(t, name+": left after the page", a.Left(quota), 2)
		a.Gets(200, "POST /orders")
		a.Gets(200, "PUT /orders")
		assert.Equal(t, name+": left", a.Left(quota), 0)
	}
}

func TestWhichMethodsARouteCoversUnderCatchAllsAndSlashes(t *testing.T) {
	proxied := []string{"GET", "POST", "PUT"}
	for _, c := range []struct {
		template string
		methods  []string
		route    string
		request  string
		charged  bool
	}{
		{"/export/{$}", nil, "POST /export/{$}", "GET /export/", true},
		{"/api/{rest...}", nil, "POST /api/", "GET /api/a", false},
		{"/api/{rest...}", nil, "POST /api/", "PUT /api/a", true},
		{"/{rest...}", proxied, "POST /login", "PUT /login", true},
		{"/{rest...}", proxied, "POST /login", "GET /login", false},
		{"/files/{rest...}", proxied, "POST /files/", "PUT /files/a", false},
	} {
		a, quota := apptest.New(t, redistest.Mini(t)), monthly(99)
		quota.Routes = []string{c.route}
		for name, handler := range routersWith(a.Limiter, quota, c.template, c.methods...) {
			if name == "chi" && c.template == "/export/{$}" {
				continue // Its Handle does not show whether a page has been added over it.
			}
			before := a.Left(quota)
			a.Serve(handler)
			a.Gets(200, c.request)
			assert.Equal(t, fmt.Sprint(name, c), a.Left(quota) < before, c.charged)
		}
	}
}

func TestAServeMuxSubtreeBillsNoReadAsAPost(t *testing.T) {
	a, quota := apptest.New(t, redistest.Mini(t)), monthly(9)
	quota.Routes = []string{"POST /items/"}
	routers := routersWith(a.Limiter, quota, "/items/")
	for _, name := range []string{"around ServeMux", "in ServeMux"} {
		a.Serve(routers[name])
		a.Gets(200, "GET /items/")
		assert.Equal(t, name, a.Left(quota), 9)
	}
}

// A month's quota that is stored under one of these keys must still be found.
func TestRouteKeysOfAHandlerForEveryMethodAreThoseOfFormat1(t *testing.T) {
	var key string
	limiter, err := core.NewLocal(core.Options{OnUsage: func(_ context.Context, u core.Usage) { key = u.Key }})
	assert.OK(t, err)
	quota := monthly(9)
	quota.Key = keyfunc.Route()
	routers := routersWith(limiter, quota, "/export")
	for name, wanted := range map[string]string{
		"around ServeMux": "/export", "in ServeMux": "/export", "gin": "PUT /export", "echo": "PUT /export", "echo5": "PUT /export", "chi": "PUT /export",
	} {
		ask(routers[name], "PUT /export", 200)
		assert.Equal(t, name, key, wanted)
	}
}
