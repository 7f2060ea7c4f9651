package chiroute

import (
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
)

// router is what a dry run needs to know of one chi router.
type router struct {
	routes chi.Routes
	// rewriters are the router's path middleware in order, each around a handler that does nothing.
	rewriters []http.Handler
	// mounts holds the subrouters by their prefix.
	mounts map[string]*router
	// handlers holds the router's own handlers by pattern, and then by method.
	handlers map[string]map[string]http.Handler
}

// maxRouters bounds the cache, so that a program that keeps rebuilding its router
// does not hold on to all the old ones.
const maxRouters = 256

// Listing a router's routes is too slow to do for each request, so the result is kept.
var (
	routers     sync.Map // from *chi.Mux to *router
	routerCount atomic.Int64
)

func routerOf(mux *chi.Mux) *router {
	if known, ok := routers.Load(mux); ok {
		return known.(*router)
	}
	if routerCount.Add(1)%maxRouters == 0 {
		routers.Clear()
	}
	described := describe(mux)
	routers.Store(mux, described)
	return described
}

func describe(routes chi.Routes) *router {
	r := &router{routes: routes, mounts: map[string]*router{}, handlers: map[string]map[string]http.Handler{}}
	for _, middleware := range routes.Middlewares() {
		if rewritesPath(middleware) {
			r.rewriters = append(r.rewriters, middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
		}
	}
	for _, route := range routes.Routes() {
		if route.SubRoutes != nil {
			r.mounts[mountPrefix(route.Pattern)] = describe(route.SubRoutes)
		} else {
			r.handlers[route.Pattern] = route.Handlers
		}
	}
	return r
}

// mounted returns the subrouter that a pattern leads to, or nil if it leads to a handler.
func (r *router) mounted(method, pattern string) *router {
	if r.handlers[pattern][method] != nil {
		return nil
	}
	return r.mounts[mountPrefix(pattern)]
}

// rewritesPath recognizes chi's path middleware by name. Importing its package instead
// would add /debug/pprof and /debug/vars to the program's http.DefaultServeMux.
func rewritesPath(middleware func(http.Handler) http.Handler) bool {
	const pkg = "github.com/go-chi/chi/v5/middleware."
	name := runtime.FuncForPC(reflect.ValueOf(middleware).Pointer()).Name()
	return slices.Contains([]string{pkg + "URLFormat", pkg + "StripSlashes", pkg + "CleanPath", pkg + "GetHead"}, name)
}
