package weir_test

import (
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// ginWithExportQuota returns an engine with no routes, and a function that says what a request to it costs.
func ginWithExportQuota(t *testing.T) (*gin.Engine, func(request string, status int) int64) {
	t.Helper()
	a, quota, engine := apptest.New(t, redistest.Mini(t)), exportQuota(), gin.New()
	engine.Use(ginmw.MustNew(a.Limiter, ginmw.Options{Rules: []gate.Rule{quota}}))
	return engine, func(request string, status int) int64 { return spent(t, a, quota, engine, request, status) }
}

func TestGinsNoRouteIsBilledUnlessAPostHasThePath(t *testing.T) {
	for template, want := range map[string]int64{"/api/export": 0, "/api/:job": 0, "/*rest": 0, "/api": 1, "/api/import": 1, "/api/export/:id": 1} {
		engine, cost := ginWithExportQuota(t)
		engine.POST(template, gin.WrapF(obedient))
		engine.NoRoute(gin.WrapF(obedient))
		assert.Equal(t, template, cost("PUT /api/export", 404), want)
	}
}

func TestAGinRouteThatIsAddedLateIsSeen(t *testing.T) {
	engine, cost := ginWithExportQuota(t)
	assert.Equal(t, "before", cost("GET /api/export", 404), 0)
	engine.Match([]string{"GET", "POST"}, "/api/export", gin.WrapF(obedient))
	assert.Equal(t, "after", cost("GET /api/export", 200), 0)
}

func TestAGinHandlerForEveryMethodButThePostIsNotBilled(t *testing.T) {
	engine, cost := ginWithExportQuota(t)
	engine.Match([]string{"GET", "TRACE"}, "/api/export", gin.WrapF(obedient))
	engine.POST("/api/export", func(*gin.Context) {})
	assert.Equal(t, "a GET", cost("GET /api/export", 200), 0)
}

func TestEchosRouteNotFoundAndHosts(t *testing.T) {
	a, quota, handler := apptest.New(t, redistest.Mini(t)), exportQuota(), echo.WrapHandler(http.HandlerFunc(obedient))
	router := echo.New()
	router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{quota}}))
	router.POST("/api/export", handler)
	router.RouteNotFound("/api/export", handler)
	router.Host("any.example").Any("/api/export", handler)
	assert.Equal(t, "a page from RouteNotFound", spent(t, a, quota, router, "GET /api/export", 200), 0)
	assert.Equal(t, "Any on a host", spent(t, a, quota, router, "GET http://any.example/api/export", 200), 1)
}
