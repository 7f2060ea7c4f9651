// Package chiroute tells weir's net/http middleware which route chi will choose.
package chiroute

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/weir/weir/nethttp"
)

// Template returns the template of the route that chi will choose for r, such as
// "/api/users/{id}", or "" if there is none. Give it to nethttp.Options.Route, and add
// the middleware to any router or subrouter with Use, With or Group.
//
// It follows Route and Mount, and chi's URLFormat, StripSlashes, CleanPath and GetHead,
// whether they come before or after weir. Other middleware that changes the path must
// come before weir. A router that is wrapped in another handler and then mounted hides
// its routes, so add weir to it with With or Group, which run after the route is chosen.
//
// Template also sets r's path values, as chi is about to, so that keyfunc.Param counts
// /users/7.json under the same "7" that the handler reads.
func Template(r *http.Request) string {
	live := chi.RouteContext(r.Context())
	if live == nil {
		return ""
	}
	mux, ok := live.Routes.(*chi.Mux)
	if !ok {
		return ""
	}
	// The context does not say which middleware has run, so the dry run starts from the top.
	root, run := routerOf(mux), newDryRun(r, live)
	found := run.route(root)
	switch {
	case !run.agreesWith(live):
		// Middleware that we do not know has changed the path, or chi is inside a hidden router.
		run = newDryRun(r, live)
		found = run.resume(root, live)
	case nethttp.IsProbe(r) && live.RouteMethod != "":
		// chi has already fixed the real method, and the first run followed that.
		run = newDryRun(r, live)
		run.state.RouteMethod = r.Method
		found = run.route(root)
	}
	if !found {
		return ""
	}
	for _, name := range run.state.URLParams.Keys {
		if value := run.state.URLParam(name); value != r.PathValue(name) {
			r.SetPathValue(name, value)
		}
	}
	return join(run.state.RoutePatterns)
}

// join makes one template of the patterns of nested routers.
func join(patterns []string) string {
	template := patterns[len(patterns)-1]
	for _, mount := range slices.Backward(patterns[:len(patterns)-1]) {
		if prefix := mountPrefix(mount); template == "/" && prefix != "" {
			template = prefix // A subrouter's "/" serves /api and /api/, which must be one route.
		} else {
			template = prefix + template
		}
	}
	return template
}

// mountPrefix gives "/api" for each of a mount's patterns: "/api", "/api/" and "/api/*".
func mountPrefix(pattern string) string {
	return strings.TrimSuffix(strings.TrimSuffix(pattern, "*"), "/")
}
