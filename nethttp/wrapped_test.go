package nethttp_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

type middleware = func(http.Handler) http.Handler

// lockout serves what mount builds behind a Lockout of two failures.
func lockout(t *testing.T, mount func(middleware) http.Handler) *apptest.App {
	a := apptest.New(t, redistest.Mini(t))
	a.Serve(mount(nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{{
		Name: "login", Key: keyfunc.Global(), RefundOn: func(status int) bool { return status == 200 },
		Limit: core.Lockout{Max: 2, Per: time.Minute, LockFor: time.Minute},
	}}})))
	return a
}

func TestALockoutLocksAsAFrameworksMiddleware(t *testing.T) {
	for name, mount := range map[string]func(middleware) http.Handler{
		"echo": func(limit middleware) http.Handler {
			e := echo.New()
			e.Use(echo.WrapMiddleware(limit))
			e.POST("/right", func(c echo.Context) error { return c.NoContent(200) })
			e.POST("/wrong", func(echo.Context) error { return echo.ErrUnauthorized })
			return e
		},
		"echo5": func(limit middleware) http.Handler {
			e := echo5.New()
			e.Use(echo5.WrapMiddleware(limit))
			e.POST("/right", func(c *echo5.Context) error { return c.NoContent(200) })
			e.POST("/wrong", func(*echo5.Context) error { return echo5.ErrUnauthorized })
			return e
		},
		"gin": func(limit middleware) http.Handler {
			engine := gin.New()
			engine.Use(func(c *gin.Context) {
				limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { c.Next() })).ServeHTTP(c.Writer, c.Request)
				c.Abort()
			})
			engine.POST("/right", func(c *gin.Context) { c.Status(200) })
			engine.POST("/wrong", func(c *gin.Context) { c.Status(401) })
			return engine
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := lockout(t, mount)
			for range 3 {
				a.Gets(200, "POST /right")
			}
			a.Gets(401, "POST /wrong")
			a.Gets(401, "POST /wrong")
			a.Gets(429, "POST /wrong")
		})
	}
}

func TestAPlainHandlerThatWritesNothingIsA200(t *testing.T) {
	a := lockout(t, func(limit middleware) http.Handler { return limit(nothing) })
	for range 3 {
		a.Gets(200, "POST /")
	}
}
