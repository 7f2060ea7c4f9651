package weir_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/assert"
	"github.com/weir/weir/internal/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

// These tests are of what is particular to one router.

func (a *app) wrap(rule gate.Rule, next http.Handler) http.Handler {
	return nethttp.MustNew(a.limiter, nethttp.Options{Rules: []gate.Rule{rule}})(next)
}

func on(route string, key keyfunc.Func) gate.Rule {
	rule := perMinute("api", 1)
	rule.Routes, rule.Key = []string{route}, key
	return rule
}

func TestTheProblemBody(t *testing.T) {
	for _, framework := range []string{"nethttp", "gin"} {
		a := newApp(t, redistest.Mini(t))
		a.mount = frameworks[framework]
		a.use(perMinute("api", 1))
		a.gets(200, "GET /a")
		denied := a.gets(429, "GET /a")
		denied.has(t, "Content-Type", "application/problem+json")
		var problem struct {
			Type, Title string
			Status      int
			Violated    []string `json:"violated-policies"`
		}
		assert.OK(t, json.Unmarshal([]byte(denied.body), &problem))
		assert.Equal(t, framework, fmt.Sprint(problem), "{https://iana.org/assignments/http-problem-types#quota-exceeded Too Many Requests 429 [api]}")
	}
}

func TestServeMuxNested(t *testing.T) {
	a, inner, outer := newApp(t, redistest.Mini(t)), http.NewServeMux(), http.NewServeMux()
	inner.Handle("POST /login", nothing)
	outer.Handle("/api/", http.StripPrefix("/api", inner))
	a.serve(a.wrap(on("POST /api/login", keyfunc.IP()), outer))
	a.gets(200, "POST /api/login")
	a.gets(429, "POST /api/login")
	a.gets(404, "POST /api/other")
}

func TestServeMuxPatternWithoutAMethod(t *testing.T) {
	for _, inside := range []bool{false, true} {
		a, mux, rule := newApp(t, redistest.Mini(t)), http.NewServeMux(), on("POST /login", keyfunc.Route())
		if inside {
			mux.Handle("/login", a.wrap(rule, nothing))
			a.serve(mux)
		} else {
			mux.Handle("/login", nothing)
			a.serve(a.wrap(rule, mux))
		}
		a.gets(200, "POST /login")
		a.gets(429, "PUT /login")
		assert.Equal(t, "log lines", len(a.log.Lines("")), 0)
	}
}

func TestRouteKeyWithoutTemplatesSaysHowToFixIt(t *testing.T) {
	a := newApp(t, redistest.Mini(t))
	a.serve(a.wrap(on("/", keyfunc.Route()), nothing))
	a.gets(200, "GET /a")
	a.gets(429, "GET /b")
	assert.Equal(t, "advice", len(a.log.Lines("Options.Route")), 1)
}

func TestTheWriterIsWrappedOnlyForAStatus(t *testing.T) {
	a, rule := newApp(t, redistest.Mini(t)), perMinute("api", 9)
	for _, wrapped := range []bool{false, true} {
		original := httptest.NewRecorder()
		a.wrap(rule, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprint(w, w != original)
		})).ServeHTTP(original, httptest.NewRequest("GET", "/", nil))
		assert.Equal(t, "wrapped", original.Body.String(), fmt.Sprint(wrapped))
		rule.RefundOn = succeeded
	}
}

func TestAnInformationalStatusIsNotTheFinalOne(t *testing.T) {
	a, rule := newApp(t, redistest.Mini(t)), perMinute("api", 1)
	rule.RefundOn = succeeded
	a.serve(a.wrap(rule, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusUnauthorized)
	})))
	a.gets(401, "GET /")
	a.gets(429, "GET /")
}

func TestChi(t *testing.T) {
	a, router := newApp(t, redistest.Mini(t)), chi.NewRouter()
	router.Use(nethttp.MustNew(a.limiter, nethttp.Options{
		Rules: []gate.Rule{on("GET /api/", keyfunc.Join(keyfunc.Route(), keyfunc.Param("shop")))},
		Route: func(r *http.Request) string {
			return router.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path))
		},
	}))
	router.Route("/api/{shop}", func(shop chi.Router) {
		shop.Get("/items/{id:[0-9]+}", nothing)
		shop.Get("/orders", nothing)
		shop.Post("/orders", nothing)
		shop.Get("/route", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Route", fmt.Sprint(nethttp.Request(r).Route, " ", nethttp.Request(r).AnyMethod))
		})
	})
	a.serve(router)
	a.gets(200, "GET /api/acme/items/1")
	a.gets(429, "GET /api/%61cme/items/2")
	a.gets(200, "GET /api/other/items/2")
	a.gets(200, "GET /api/acme/orders")
	a.gets(200, "POST /api/acme/orders")
	a.gets(200, "GET /api/acme/route").has(t, "Route", "/api/{shop}/route false")
	a.gets(200, "GET /api/a%2Fb/orders")
	a.gets(429, "GET /api/%61%2fb/orders")
	assert.Equal(t, "log lines", len(a.log.Lines("")), 0)
}

func TestChiParametersAreDecodedOnce(t *testing.T) {
	a, router := newApp(t, redistest.Mini(t)), chi.NewRouter()
	router.Method("GET", "/u/{id}", a.wrap(on("/", keyfunc.Param("id")), nothing))
	a.serve(router)
	a.gets(200, "GET /u/alice")
	a.gets(429, "GET /u/%61lice")
	a.gets(200, "GET /u/%2561lice")
	a.gets(429, "GET /u/%2561l%69ce")
}

func TestOuterMiddlewareStillSeesThePatternAndTheForm(t *testing.T) {
	a, mux, form := newApp(t, redistest.Mini(t)), http.NewServeMux(), new(multipart.Form)
	mux.HandleFunc("GET /u/{id}", func(_ http.ResponseWriter, r *http.Request) { r.MultipartForm = form })
	r := httptest.NewRequest(http.MethodGet, "/u/1", nil)
	a.wrap(perMinute("api", 1), mux).ServeHTTP(httptest.NewRecorder(), r)
	assert.Equal(t, "pattern", r.Pattern, "GET /u/{id}")
	assert.Equal(t, "form", r.MultipartForm, form)
}

// wantCharged requires that a failed login is charged under both RefundOn and ResetOn.
func wantCharged(t *testing.T, mount func(*app, []gate.Rule) http.Handler) {
	a, refunded, reset := newApp(t, redistest.Mini(t)), perMinute("refunded", 1), perMinute("reset", 1)
	refunded.RefundOn, reset.ResetOn = succeeded, succeeded
	a.serve(mount(a, []gate.Rule{refunded, reset}))
	send(a.request(t.Context(), "POST /login"))
	assert.Equal(t, "left", a.left(refunded)+a.left(reset), 0)
}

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
			wantCharged(t, func(a *app, rules []gate.Rule) http.Handler {
				engine := gin.New()
				engine.POST("/login", func(c *gin.Context) {
					if c.Next(); !c.Writer.Written() {
						c.Status(401)
					}
				}, ginmw.MustNew(a.limiter, ginmw.Options{Rules: rules}), fail)
				return engine
			})
		})
	}
}

func TestNoFailureInEchoEarnsARefund(t *testing.T) {
	for name, fail := range map[string]echo.HandlerFunc{
		"JSON":           func(c echo.Context) error { return c.JSON(401, "no") },
		"HTTPError":      func(echo.Context) error { return echo.ErrUnauthorized },
		"wrapped":        func(echo.Context) error { return fmt.Errorf("login: %w", echo.ErrUnauthorized) },
		"internal":       func(echo.Context) error { return echo.NewHTTPError(200).WithInternal(echo.ErrUnauthorized) },
		"plain":          func(echo.Context) error { return errWrong },
		"c.Error":        func(c echo.Context) error { c.Error(echo.ErrUnauthorized); return nil },
		"written, error": func(c echo.Context) error { return errors.Join(c.NoContent(200), errWrong) },
		"panic":          func(echo.Context) error { panic(errWrong) },
	} {
		t.Run(name, func(t *testing.T) {
			wantCharged(t, func(a *app, rules []gate.Rule) http.Handler {
				e := echo.New()
				e.POST("/login", fail, echomw.MustNew(a.limiter, echomw.Options{Rules: rules}))
				return e
			})
		})
	}
}

func TestEchoSeesTheDenialAsAnError(t *testing.T) {
	a, e, rule := newApp(t, redistest.Mini(t)), echo.New(), perMinute("api", 1)
	rule.RefundOn = func(status int) bool { return status == 503 }
	e.HTTPErrorHandler = func(err error, c echo.Context) {
		failure, _ := errors.AsType[*echo.HTTPError](err)
		_ = c.String(failure.Code, "custom")
	}
	logger := func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			err := next(c)
			a.log.Logger().Info("request", "error", err)
			return err
		}
	}
	e.Use(logger, echomw.MustNew(a.limiter, echomw.Options{Rules: []gate.Rule{rule}}))
	e.GET("/down", func(echo.Context) error { return echo.ErrServiceUnavailable })
	e.GET("/", echo.WrapHandler(nothing))
	a.serve(e)
	a.gets(503, "GET /down")
	a.gets(200, "GET /")
	denied := a.gets(429, "GET /")
	denied.has(t, "Retry-After", "60")
	assert.Equal(t, "body", denied.body, "custom")
	assert.Equal(t, "logged", len(a.log.Lines("code=429")), 1)
}

func TestMustNewPanicsWithTheError(t *testing.T) {
	for name, mount := range frameworks {
		t.Run(name, func(t *testing.T) {
			defer func() { assert.Contains(t, fmt.Sprint(recover()), `rule "api"`, "Key") }()
			mount(newApp(t, redistest.Mini(t)).limiter, []layer{{rules: []gate.Rule{{Name: "api"}}}}, nil)
		})
	}
}
