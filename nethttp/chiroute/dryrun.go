package chiroute

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
)

// dryRun routes a request as chi will, on a routing context of its own.
type dryRun struct {
	request *http.Request
	state   chi.Context
	// paths holds each value that state.RoutePath has had.
	paths []string
}

func newDryRun(r *http.Request, live *chi.Context) *dryRun {
	return &dryRun{request: r, state: chi.Context{Routes: live.Routes, RouteMethod: live.RouteMethod}}
}

// route goes down from a router, and reports whether it reached a handler.
func (d *dryRun) route(at *router) bool {
	for at != nil {
		d.rewrite(at)
		path := cmp.Or(d.state.RoutePath, d.request.URL.RawPath, d.request.URL.Path, "/")
		// Find goes on into subrouters without their middleware, so only its first step counts.
		var found chi.Context
		if at.routes.Find(&found, d.method(), path); len(found.RoutePatterns) == 0 {
			return false
		}
		pattern := found.RoutePatterns[0]
		d.state.RoutePatterns = append(d.state.RoutePatterns, pattern)
		at = at.mounted(d.method(), pattern)
		rest := d.takeParams(pattern, found.URLParams, at != nil)
		d.state.RoutePath = "/" + rest
	}
	return true
}

// resume goes on from where chi is now.
func (d *dryRun) resume(at *router, live *chi.Context) bool {
	d.state = *live.Clone()
	for _, pattern := range live.RoutePatterns {
		if at = at.mounted(d.method(), pattern); at == nil {
			return true
		}
	}
	// A Group's middleware runs after a mount is chosen, but before the path is cut down to its rest.
	if rest := live.URLParam("*"); rest != "" {
		d.state.RoutePath = "/" + rest
	}
	return d.route(at)
}

// agreesWith reports whether the dry run passed through the place where chi is now.
func (d *dryRun) agreesWith(live *chi.Context) bool {
	depth := len(live.RoutePatterns)
	return depth <= len(d.state.RoutePatterns) && slices.Equal(d.state.RoutePatterns[:depth], live.RoutePatterns) &&
		slices.Contains(d.paths, live.RoutePath)
}

func (d *dryRun) method() string { return cmp.Or(d.state.RouteMethod, d.request.Method) }

// rewrite runs a router's path middleware, which changes only the routing context.
func (d *dryRun) rewrite(at *router) {
	d.paths = append(d.paths, d.state.RoutePath)
	for _, rewriter := range at.rewriters {
		rewriter.ServeHTTP(nil, d.request.WithContext(context.WithValue(d.request.Context(), chi.RouteCtxKey, &d.state)))
		d.paths = append(d.paths, d.state.RoutePath)
	}
}

// takeParams keeps the parameters of one pattern. A mount's wildcard is no parameter:
// it is returned, as the rest of the path.
func (d *dryRun) takeParams(pattern string, params chi.RouteParams, isMount bool) (rest string) {
	for i, name := range params.Keys[:min(len(params.Keys), len(params.Values))] {
		if isMount && name == "*" && strings.HasSuffix(pattern, "*") {
			return params.Values[i]
		}
		d.state.URLParams.Add(name, params.Values[i])
	}
	return ""
}
