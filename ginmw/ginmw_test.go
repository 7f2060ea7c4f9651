package ginmw_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/redistest"
)

var errWrong = errors.New("wrong password")

func TestNoFailureInGinEarnsARefund(t *testing.T) {
	for name, fail := range map[string]gin.HandlerFunc{
		"JSON":            func(c *gin.Context) { c.JSON(401, "no") },
		"Status":          func(c *gin.Context) { c.Status(401) },
		"AbortWithStatus": func(c *gin.Context) { c.AbortWithStatus(401) },
		"AbortWithError":  func(c *gin.Context) { _ = c.AbortWithError(401, errWrong) },
		"Error":           func(c *gin.Context) { _ = c.Error(errWrong) },
		"Error, redirect": func(c *gin.Context) { _ = c.Error(errWrong); c.Redirect(303, "/again") },
		"Abort":           func(c *gin.Context) { c.Abort() },
		"panic":           func(*gin.Context) { panic(errWrong) },
	} {
		t.Run(name, func(t *testing.T) {
			apptest.WantCharged(t, func(a *apptest.App, rules []gate.Rule) http.Handler {
				engine := gin.New()
				engine.POST("/login", func(c *gin.Context) {
					if c.Next(); !c.Writer.Written() {
						c.Status(401)
					}
				}, ginmw.MustNew(a.Limiter, ginmw.Options{Rules: rules}), fail)
				return engine
			})
		})
	}
}

// lateHeader is a writer like that of gzip middleware, which sets a header as the body begins.
type lateHeader struct{ gin.ResponseWriter }

func (w lateHeader) Write(p []byte) (int, error) {
	w.Header().Set("Content-Encoding", "identity")
	return w.ResponseWriter.Write(p)
}

func TestOuterMiddlewareStillChoosesWhenTheHeaderLeaves(t *testing.T) {
	a, engine := apptest.New(t, redistest.Mini(t)), gin.New()
	engine.GET("/", func(c *gin.Context) { c.Writer = lateHeader{c.Writer} },
		ginmw.MustNew(a.Limiter, ginmw.Options{Rules: []gate.Rule{apptest.PerMinute("api", 9)}}),
		func(c *gin.Context) { c.Data(http.StatusCreated, "text/plain", []byte("made")) })
	a.Serve(engine)
	a.Gets(201, "GET /").Has(t, "Content-Encoding", "identity", "X-RateLimit-Limit", "9")
}

func TestAMethodThatIsAddedLateOrNotAtAllIsNoPost(t *testing.T) {
	a, engine, rule := apptest.New(t, redistest.Mini(t)), gin.New(), apptest.PerMinute("api", 1)
	rule.Routes, engine.HandleMethodNotAllowed = []string{"POST /items/{id}"}, true
	engine.Use(ginmw.MustNew(a.Limiter, ginmw.Options{Rules: []gate.Rule{rule}}))
	engine.POST("/items/:id", func(*gin.Context) {})
	a.Serve(engine)
	a.Gets(200, "POST /items/1")
	a.Gets(405, "PUT /items/1")
	engine.PUT("/items/:id", func(*gin.Context) {})
	a.Gets(200, "PUT /items/1")
}
