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
	// remotely is too unlikely to bill for, but a Lockout must count every guess.
	remotely
	// perhaps is by another method than the route's.
	perhaps
	// byName is by the route's own method.
	byName
)

// methods is what is known of the handlers that a request's method can lead to.
type methods struct {
	method string
	// overrides are the methods that it asks later middleware to give it.
	overrides []string
	// anyMethod and oneMethod are what the router shows of its route, as in keyfunc.Request.
	anyMethod, oneMethod bool
}

var overrideHeaders = [...]string{"X-Http-Method-Override", "X-Method-Override", "X-Http-Method"}

func methodsOf(req keyfunc.Request) methods {
	r := req.HTTP
	m := methods{method: r.Method, oneMethod: req.OneMethod}
	// A catch-all often leads to a proxy or to another router.
	m.anyMethod = req.AnyMethod && req.Route != "" && !strings.HasSuffix(req.Route, "...}")
	for _, name := range overrideHeaders {
		m.overrides = append(m.overrides, r.Header[name]...)
	}
	if r.Method == http.MethodPost && r.URL.RawQuery != "" {
		m.overrides = append(m.overrides, r.URL.Query()["_method"]...)
	}
	return m
}

// reachByMethod returns how the request may come to a route's handler, if it has the route's path.
func (t *target) reachByMethod(r *route) reach {
	if r.hasMethod(strings.ToUpper(t.method)) {
		return byName
	}
	for _, override := range t.overrides {
		if r.hasMethod(strings.ToUpper(strings.TrimSpace(override))) {
			return perhaps
		}
	}
	switch {
	case t.oneMethod && (isSafe(t.method) || !r.liesBelow(t.template)):
		return never
	case t.anyMethod, !isSafe(t.method) && !isSafe(r.method):
		return perhaps
	}
	return remotely
}

// liesBelow reports whether a template is a catch-all with the route somewhere behind it, as in a proxy.
func (r *route) liesBelow(template string) bool {
	catchAll := strings.HasSuffix(template, "...}") || strings.HasSuffix(template, "/")
	return catchAll && len(r.segments) >= strings.Count(template, "/")
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}
