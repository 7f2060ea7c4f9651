package weir_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

func byRoute(most int64, routes ...string) gate.Rule {
	quota := monthly(most)
	quota.Key, quota.Routes = keyfunc.Route(), routes
	return quota
}

var routerNames = []string{"around ServeMux", "in ServeMux", "gin", "echo", "echo5", "chi"}

func TestARouteForEveryMethodHasOneCounter(t *testing.T) {
	for _, name := range routerNames {
		for _, template := range []string{"/export", "/{rest...}"} {
			for _, routes := range [][]string{nil, {"/export"}, {"* /export", "POST /other"}} {
				a := apptest.New(t, redistest.Mini(t))
				handler := routersWith(a.Limiter, byRoute(1, routes...), template)[name]
				assert.Equal(t, name+": GET", ask(handler, "GET /export", 200), 200)
				for _, method := range []string{"POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"} {
					assert.Equal(t, name+" "+template+": "+method, ask(handler, method+" /export", 200), 429)
				}
			}
		}
	}
}

func TestRouteKeys(t *testing.T) {
	for _, c := range []struct {
		rule        gate.Rule
		methods     []string
		key, inAMux string
	}{
		{byRoute(9), nil, "/export", "/export"},
		{byRoute(9), []string{"GET", "PUT"}, "PUT /export", "PUT /export"},
		{byRoute(9, "PUT /export"), nil, "PUT /export", "/export"},
		{byRoute(9, "POST /export"), nil, "POST /export", "/export"},
	} {
		var key string
		limiter, err := core.NewLocal(core.Options{OnUsage: func(_ context.Context, u core.Usage) { key = u.Key }})
		assert.OK(t, err)
		routers := routersWith(limiter, c.rule, "/export", c.methods...)
		for i, name := range routerNames {
			key = ""
			ask(routers[name], "PUT /export", 200)
			if i < 2 {
				assert.Equal(t, name, key, c.inAMux)
			} else {
				assert.Equal(t, name, key, c.key)
			}
		}
	}
}

func TestAQuotaThatFormat1KeptForOneMethodStillHolds(t *testing.T) {
	for _, name := range routerNames[2:] {
		a, quota := apptest.New(t, redistest.Mini(t)), byRoute(5)
		_, err := a.Limiter.Charge(t.Context(), core.Check{Name: quota.Name, Key: "POST /export", Limit: quota.Limit, Cost: 4})
		assert.OK(t, err)
		handler := routersWith(a.Limiter, quota, "/export")[name]
		assert.Equal(t, name+": the last unit", ask(handler, "POST /export", 200), 200)
		assert.Equal(t, name+": one more", ask(handler, "POST /export", 200), 429)
	}
}

func TestAHandlerSeesTheCounterThatTheMiddlewareSpends(t *testing.T) {
	a, quota, engine := apptest.New(t, redistest.Mini(t)), byRoute(9), gin.New()
	_, err := a.Limiter.Charge(t.Context(), core.Check{Name: quota.Name, Key: "POST /export", Limit: quota.Limit, Cost: 4})
	assert.OK(t, err)
	var used int64
	engine.Any("/export", ginmw.MustNew(a.Limiter, ginmw.Options{Rules: []gate.Rule{quota}}), func(c *gin.Context) {
		check, err := quota.Check(ginmw.Request(c))
		assert.OK(t, err)
		d, err := a.Limiter.Peek(c, check)
		assert.OK(t, err)
		used = d.Used
	})
	for _, c := range []struct {
		method string
		used   int64
	}{{"POST", 5}, {"GET", 1}, {"PUT", 2}} {
		assert.Equal(t, "status", ask(engine, c.method+" /export", 200), http.StatusOK)
		assert.Equal(t, c.method, used, c.used)
	}
}
