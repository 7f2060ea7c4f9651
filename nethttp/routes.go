package nethttp

import (
	"net/http"
	"strings"

	"github.com/weir/weir/keyfunc"
)

// request finds the template that will serve r, before it is dispatched.
func (h *handler) request(r *http.Request) keyfunc.Request {
	if h.template != nil {
		template := h.template(r)
		req := keyfunc.NewRequest(r, template, otherRouter{handler: h, template: template})
		req.KeyMethod = "" // Other routers match by method, even if they set r.Pattern.
		return req
	}
	pattern, found := muxPattern(h.next, r)
	if !found && r.Pattern == "" {
		return keyfunc.NewRequest(r, "", nil)
	}
	if !found {
		return keyfunc.NewRequest(r, r.Pattern, outerRouter{})
	}
	req := keyfunc.NewRequest(r, pattern, serveMux{root: h})
	if pattern != "" && !namesMethod(pattern) {
		req.KeyMethod = keyfunc.AllMethods
	}
	return req
}

func namesMethod(pattern string) bool {
	beforePath, _, _ := strings.Cut(pattern, "/")
	return strings.ContainsAny(beforePath, " \t")
}

// muxPattern returns the pattern that next will choose for r, if next is a ServeMux. It
// looks through weir's own middleware and nested muxes, but not through other handlers.
func muxPattern(next http.Handler, r *http.Request) (pattern string, found bool) {
	switch next := next.(type) {
	case *handler:
		return muxPattern(next.next, r)
	case *http.ServeMux:
		inner, pattern := next.Handler(r)
		if nested, found := muxPattern(inner, r); found {
			return nested, true
		}
		// When the mux redirects a CONNECT, it returns the client's path as the pattern. That
		// counts as no route, or a client could invent a new key with each path.
		if r.Method == http.MethodConnect && pattern == r.URL.Path+"/" {
			return "", true
		}
		return pattern, true
	}
	return "", false
}
