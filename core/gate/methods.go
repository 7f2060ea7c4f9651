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
	// oneHandler says that its route serves every method.
	oneHandler bool
	shown      keyfunc.Methods
	// bare says that it is a read with no body, query or credentials, in which to make a guess.
	bare bool
}

var overrideHeaders = [...]string{"X-Http-Method-Override", "X-Method-Override", "X-Http-Method"}

func methodsOf(req keyfunc.Request) methods {
	r := req.HTTP
	m := methods{method: r.Method, oneHandler: req.AnyMethod, shown: req.Methods}
	m.bare = isSafe(r.Method) && r.ContentLength == 0 && r.URL.RawQuery == "" && r.Header["Authorization"] == nil
	for _, name := range overrideHeaders {
		m.overrides = append(m.overrides, r.Header[name]...)
	}
	if r.Method == http.MethodPost && r.URL.RawQuery != "" {
		m.overrides = append(m.overrides, r.URL.Query()["_method"]...)
	}
	// A catch-all often leads to a proxy or to another router.
	catchAll := req.Route == "" || strings.HasSuffix(req.Route, "...}") || req.AnyMethod && strings.HasSuffix(req.Route, "/")
	if catchAll && m.shown != keyfunc.OneMethod {
		m.oneHandler, m.shown = false, keyfunc.UnknownMethods
	}
	return m
}

// reachByMethod returns how the request may come to a route's handler, if it has the route's path.
func (m *methods) reachByMethod(r *route) reach {
	if r.hasMethod(strings.ToUpper(m.method)) {
		return byName
	}
	for _, override := range m.overrides {
		if r.hasMethod(strings.ToUpper(strings.TrimSpace(override))) {
			return perhaps
		}
	}
	switch {
	case m.oneHandler, m.shown == keyfunc.UnknownMethods && !isSafe(m.method) && !isSafe(r.method):
		return perhaps
	case m.shown == keyfunc.OneMethod, m.shown == keyfunc.ListedMethods && m.bare:
		return never
	}
	return remotely
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}
