package nethttp_test

import (
	"cmp"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

// nothing is a handler that answers 200.
var nothing = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func wrap(a *apptest.App, rule gate.Rule, next http.Handler) http.Handler {
	return nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{rule}})(next)
}

func on(route string, key keyfunc.Func) gate.Rule {
	rule := apptest.PerMinute("api", 1)
	rule.Routes, rule.Key = []string{route}, key
	return rule
}

func TestServeMuxNested(t *testing.T) {
	a, inner, outer := apptest.New(t, redistest.Mini(t)), http.NewServeMux(), http.NewServeMux()
	inner.Handle("POST /login", nothing)
	outer.Handle("/api/", http.StripPrefix("/api", inner))
	a.Serve(wrap(a, on("POST /api/login", keyfunc.IP()), outer))
	a.Gets(200, "POST /api/login")
	a.Gets(429, "POST /api/login")
	a.Gets(404, "POST /api/other")
}

func TestServeMuxPatternWithoutAMethod(t *testing.T) {
	for _, inside := range []bool{false, true} {
		a, mux, rule := apptest.New(t, redistest.Mini(t)), http.NewServeMux(), on("POST /login", keyfunc.Route())
		if inside {
			mux.Handle("/login", wrap(a, rule, nothing))
			a.Serve(mux)
		} else {
			mux.Handle("/login", nothing)
			a.Serve(wrap(a, rule, mux))
		}
		a.Gets(200, "POST /login")
		a.Gets(429, "PUT /login")
		assert.Equal(t, "log lines", len(a.Log.Lines("")), 0)
	}
}

func TestRouteKeyWithoutTemplatesSaysHowToFixIt(t *testing.T) {
	a := apptest.New(t, redistest.Mini(t))
	a.Serve(wrap(a, on("/", keyfunc.Route()), nothing))
	a.Gets(200, "GET /a")
	a.Gets(429, "GET /b")
	assert.Equal(t, "advice", len(a.Log.Lines("Options.Route")), 1)
}

func TestChi(t *testing.T) {
	a, router := apptest.New(t, redistest.Mini(t)), chi.NewRouter()
	router.Use(nethttp.MustNew(a.Limiter, nethttp.Options{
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
			w.Header().Set("Route", fmt.Sprint(nethttp.Request(r).Route, " ", nethttp.Request(r).Dispatch("POST") == keyfunc.AnyMethod))
		})
	})
	a.Serve(router)
	a.Gets(200, "GET /api/acme/items/1")
	a.Gets(429, "GET /api/%61cme/items/2")
	a.Gets(200, "GET /api/other/items/2")
	a.Gets(200, "GET /api/acme/orders")
	a.Gets(200, "POST /api/acme/orders")
	a.Gets(200, "GET /api/acme/route").Has(t, "Route", "/api/{shop}/route false")
	a.Gets(200, "GET /api/a%2Fb/orders")
	a.Gets(429, "GET /api/%61%2fb/orders")
	assert.Equal(t, "log lines", len(a.Log.Lines("")), 0)
}

func TestChiWithoutRouteHasOneKeyForAHandlerOfEveryMethod(t *testing.T) {
	a, router := apptest.New(t, redistest.Mini(t)), chi.NewRouter()
	router.Handle("/u/{id}", wrap(a, on("/", keyfunc.Route()), nothing))
	a.Serve(router)
	a.Gets(200, "POST /u/1")
	a.Gets(429, "PUT /u/2")
}

func TestChiParametersAreDecodedOnce(t *testing.T) {
	a, router := apptest.New(t, redistest.Mini(t)), chi.NewRouter()
	router.Method("GET", "/u/{id}", wrap(a, on("/", keyfunc.Param("id")), nothing))
	a.Serve(router)
	a.Gets(200, "GET /u/alice")
	a.Gets(429, "GET /u/%61lice")
	a.Gets(200, "GET /u/%2561lice")
	a.Gets(429, "GET /u/%2561l%69ce")
}

func TestOuterMiddlewareStillSeesThePatternAndTheForm(t *testing.T) {
	a, mux, form := apptest.New(t, redistest.Mini(t)), http.NewServeMux(), new(multipart.Form)
	mux.HandleFunc("GET /u/{id}", func(_ http.ResponseWriter, r *http.Request) { r.MultipartForm = form })
	r := httptest.NewRequest(http.MethodGet, "/u/1", nil)
	wrap(a, apptest.PerMinute("api", 1), mux).ServeHTTP(httptest.NewRecorder(), r)
	assert.Equal(t, "pattern", r.Pattern, "GET /u/{id}")
	assert.Equal(t, "form", r.MultipartForm, form)
}
