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
		req := keyfunc.NewRequest(r, template, router{})
		req.AnyMethod, req.KeyMethod = false, "" // Other routers match by method, even if they set r.Pattern.
		if template != "" && !req.OneMethod {
			// Only a handler for every method serves TRACE. It is a clone, since Route may set path values.
			trace := r.Clone(r.Context())
			trace.Method = http.MethodTrace
			req.OneMethod = h.template(trace) != template
		}
		return req
	}
	pattern, found := muxPattern(h.next, r)
	if !found {
		return keyfunc.NewRequest(r, r.Pattern, nil)
	}
	req := keyfunc.NewRequest(r, pattern, router{})
	if pattern == "" || req.OneMethod { // With no pattern, the mux answers by itself.
		req.OneMethod = true
		return req
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		// Beside "POST /login", the pattern "/login" is the page.
		post := *r
		post.Method = http.MethodPost
		ofPost, _ := muxPattern(h.next, &post)
		req.OneMethod = ofPost != pattern
	}
	req.KeyMethod = keyfunc.AllMethods
	req.AnyMethod = !req.OneMethod && !strings.HasSuffix(pattern, "/") // A subtree often leads to another router.
	return req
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

// router is an empty [keyfunc.Router], since net/http keeps values and parameters in the
// request itself. Passing one tells [keyfunc.Route] that an empty template means that no
// route matched, rather than that the set-up is wrong.
type router struct{}

func (router) Value(any) any       { return nil }
func (router) Param(string) string { return "" }
