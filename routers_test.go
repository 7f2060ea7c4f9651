package weir_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	echomw5 "github.com/weir/weir/echomw/v5"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/nethttp"
	"github.com/weir/weir/nethttp/chiroute"
)

// obedient answers with the status in the request's header Status, or else 200.
func obedient(w http.ResponseWriter, r *http.Request) {
	if status, err := strconv.Atoi(r.Header.Get("Status")); err == nil {
		w.WriteHeader(status)
	}
}

// ask sends "METHOD /path", with any body after another space, and has the handler answer with a status.
func ask(handler http.Handler, line string, status int) int {
	parts := strings.SplitN(line+" ", " ", 3)
	w, r := httptest.NewRecorder(), httptest.NewRequest(parts[0], parts[1], strings.NewReader(strings.TrimSpace(parts[2])))
	r.Header.Set("Status", strconv.Itoa(status))
	handler.ServeHTTP(w, r)
	return w.Code
}

// routersWith returns each router with weir in its usual place, and one handler for the methods given, or else for all.
func routersWith(l *core.Limiter, rule gate.Rule, pattern string, methods ...string) map[string]http.Handler {
	rules, handler := []gate.Rule{rule}, http.HandlerFunc(obedient)
	limit := nethttp.MustNew(l, nethttp.Options{Rules: rules})
	around, inside, engine, router, router5, mux := http.NewServeMux(), http.NewServeMux(), gin.New(), echo.New(), echo5.New(), chi.NewRouter()
	engine.Use(ginmw.MustNew(l, ginmw.Options{Rules: rules}))
	router.Use(echomw.MustNew(l, echomw.Options{Rules: rules}))
	router5.Use(echomw5.MustNew(l, echomw5.Options{Rules: rules}))
	mux.Use(nethttp.MustNew(l, nethttp.Options{Rules: rules, Route: chiroute.Template}))
	ginPath := strings.NewReplacer("{$}", "", "{rest...}", "*rest").Replace(pattern)
	echoPath := strings.TrimSuffix(ginPath, "rest")
	for _, method := range methods {
		around.Handle(method+" "+pattern, handler)
		inside.Handle(method+" "+pattern, limit(handler))
		engine.Handle(method, ginPath, gin.WrapH(handler))
		router.Add(method, echoPath, echo.WrapHandler(handler))
		router5.Add(method, echoPath, echo5.WrapHandler(handler))
		mux.Method(method, echoPath, handler)
	}
	if len(methods) == 0 {
		around.Handle(pattern, handler)
		inside.Handle(pattern, limit(handler))
		engine.Any(ginPath, gin.WrapH(handler))
		router.Any(echoPath, echo.WrapHandler(handler))
		router5.Any(echoPath, echo5.WrapHandler(handler))
		mux.Handle(echoPath, handler)
	}
	return map[string]http.Handler{"around ServeMux": limit(around), "in ServeMux": inside, "gin": engine, "echo": router, "echo5": router5, "chi": mux}
}

// withFallbacks returns each router with a route for a POST, and a fallback. rest is its template, where the router takes one.
func withFallbacks(l *core.Limiter, rule gate.Rule, path, rest string) map[string]http.Handler {
	rules, page := []gate.Rule{rule}, http.HandlerFunc(obedient)
	post := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { obedient(w, r) })
	limit := nethttp.MustNew(l, nethttp.Options{Rules: rules})
	around, inside, engine, router, router5, mux := http.NewServeMux(), http.NewServeMux(), gin.New(), echo.New(), echo5.New(), chi.NewRouter()
	colons := strings.NewReplacer("{", ":", "}", "").Replace
	around.Handle("POST "+path, post)
	around.Handle(strings.TrimSuffix(rest, "*"), page)
	inside.Handle("POST "+path, limit(post))
	inside.Handle(strings.TrimSuffix(rest, "*"), limit(page))
	engine.Use(ginmw.MustNew(l, ginmw.Options{Rules: rules}))
	engine.POST(colons(path), gin.WrapH(post))
	engine.NoRoute(gin.WrapH(page))
	router.Use(echomw.MustNew(l, echomw.Options{Rules: rules}))
	router.Any(colons(rest), echo.WrapHandler(page))
	router.POST(colons(path), func(c echo.Context) error { return echo.WrapHandler(post)(c) })
	router5.Use(echomw5.MustNew(l, echomw5.Options{Rules: rules}))
	router5.Any(colons(rest), echo5.WrapHandler(page))
	router5.POST(colons(path), echo5.WrapHandler(post))
	mux.Use(nethttp.MustNew(l, nethttp.Options{Rules: rules, Route: chiroute.Template}))
	mux.Post(path, post)
	mux.MethodNotAllowed(page)
	mux.NotFound(page)
	grouped := chi.NewRouter()
	grouped.Group(func(group chi.Router) {
		group.Use(nethttp.MustNew(l, nethttp.Options{Rules: rules, Route: chiroute.Template}))
		group.Handle("/*", page)
		group.Post(path, post)
	})
	served := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inside.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), http.ServerContextKey, &http.Server{Handler: inside})))
	})
	return map[string]http.Handler{
		"around ServeMux": limit(around), "in ServeMux": served, "gin": engine, "echo": router, "echo5": router5, "chi": mux, "on chi's handlers": grouped,
	}
}
