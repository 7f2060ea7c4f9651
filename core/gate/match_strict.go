package gate

import (
	"net/http"
	"slices"
	"strings"
)

// surelyServed reports whether the request can reach nothing but one of the routes.
func surelyServed(routes []route, t *target) bool {
	for i := range routes {
		if routes[i].surelyServes(t) {
			return true
		}
	}
	return false
}

func (r *route) surelyServes(t *target) bool {
	rest, ok := r.cutSegments(t.path, exactly)
	if !ok || !t.plain || !r.surelyHasMethod(t) {
		return false
	}
	if raw := t.request.HTTP.URL.RawPath; raw != "" { // Some routers compare literals before they decode.
		if _, ok := r.cutSegments(raw, exactly); !ok {
			return false
		}
	}
	// The path "/users/export" fits "/users/{id}". But if the router chose a template with
	// a literal where this route has a parameter, the request goes to another handler.
	template := t.template
	for _, segment := range r.segments {
		var chosen string
		if chosen, template = cutSegment(template); segment == "" && chosen != "" && chosen[0] != '{' {
			return false
		}
	}
	below := rest != "" && rest != "/"
	switch r.ending {
	case nothing:
		return !below && !t.slash
	case slash:
		return !below && t.slash
	default:
		// A router may strip "/static/" or "/static/.x" down to "/static", unless it shows that it has not.
		restOfTemplate, _ := r.cutSegments(t.template, exactly)
		mayBeStripped := len(r.segments) > 0 && restOfTemplate == "" && (!below || strings.HasPrefix(rest, "/."))
		return (below || t.slash) && !mayBeStripped
	}
}

func (r *route) surelyHasMethod(t *target) bool {
	method := t.request.HTTP.Method
	// Not every router serves HEAD from the route of GET.
	return r.method == "" || r.hasMethod(method) && len(t.overrides) == 0 && (method == r.method || !t.missesRoute(r))
}

// surelyChecks reports whether the request can reach nothing but a handler that checks what the routes' rule
// counts. A route for every method also has the form, and a subtree also has what a fallback serves.
func surelyChecks(routes []route, t *target) bool {
	return slices.ContainsFunc(routes, func(r route) bool {
		return r.surelyServes(t) && (r.method != "" || t.request.HTTP.Method == http.MethodPost) &&
			(r.ending != anything || t.template != "" && !r.liesBelow(t.template))
	})
}
