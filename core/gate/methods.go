package gate

import (
	"net/http"
	"strings"

	"github.com/weir/weir/keyfunc"
)

// reach says how a request may come to the handler of a route. The values go from farthest to closest.
type reach uint8

const (
	never reach = iota
	// beside is by another route, whose handler may be the same. Only a Lockout counts it, and only with a guess.
	beside
	// remotely is too unlikely to bill for, but a Lockout must count every guess.
	remotely
	// perhaps is by another method than the route's.
	perhaps
	// byName is by the route's own method.
	byName
)

var overrideHeaders = [...]string{"X-Http-Method-Override", "X-Method-Override", "X-Http-Method"}

// overridesOf returns the methods that a request asks later middleware to give it.
func overridesOf(r *http.Request) (methods []string) {
	for _, name := range overrideHeaders {
		methods = append(methods, r.Header[name]...)
	}
	if r.Method == http.MethodPost && r.URL.RawQuery != "" {
		methods = append(methods, r.URL.Query()["_method"]...)
	}
	return methods
}

// reachByMethod returns how the request may come to a route's handler, if it has the route's path.
func (t *target) reachByMethod(r *route) reach {
	method := t.request.HTTP.Method
	if r.hasMethod(strings.ToUpper(method)) {
		return byName
	}
	for _, override := range t.overrides {
		if r.hasMethod(strings.ToUpper(strings.TrimSpace(override))) {
			return perhaps
		}
	}
	switch d := t.request.Dispatch(r.method); {
	case d == keyfunc.AnyMethod:
		return perhaps
	case d == keyfunc.OwnRoute && (isSafe(method) || !r.liesBelow(t.template)), d == keyfunc.Leftover && isSafe(method):
		return beside
	case isSafe(method) && t.isAsset():
		return beside
	case isSafe(method) || isSafe(r.method):
		return remotely
	}
	return perhaps
}

// keyAs has key functions take a request for one of the route's own. Otherwise it would get a
// counter of its own, or on a fallback lack the route's parameters.
func (t *target) keyAs(r *route, req *keyfunc.Request) {
	missed := r.method != "" && t.missesRoute(r)
	if missed || req.KeyMethod == "" {
		req.KeyMethod = r.method
	}
	if missed && (t.template == "" || r.liesBelow(t.template)) {
		req.Route = keyfunc.NewRequest(req.HTTP, strings.TrimSpace(r.text), nil).Route
	}
}

// liesBelow reports whether a template is a catch-all with the route somewhere behind it, as in a proxy.
func (r *route) liesBelow(template string) bool {
	catchAll := strings.HasSuffix(template, "...}") || strings.HasSuffix(template, "/")
	return catchAll && len(r.segments) >= strings.Count(template, "/")
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}
