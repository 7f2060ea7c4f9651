package nethttp

import (
	"net/http"
	"strings"

	"github.com/weir/weir/keyfunc"
)

// request finds the template that will serve r, before it is dispatched.
func (h *handler) request(r *http.Request) keyfunc.Request {
	if h.template != nil {
		req := keyfunc.NewRequest(r, h.template(r), router{})
		req.AnyMethod = false // other routers match by method, even if they set r.Pattern
		return req
	}
	pattern, found := muxPattern(h.next, r)
	if !found {
		return keyfunc.NewRequest(r, r.Pattern, nil)
	}
	req := keyfunc.NewRequest(r, pattern, router{})
	req.AnyMethod = pattern != "" && !strings.ContainsAny(pattern, " \t")
	return req
}

// muxPattern asks the innermost ServeMux in sight which pattern it will choose.
func muxPattern(next http.Handler, r *http.Request) (pattern string, found bool) {
	switch next := next.(type) {
	case *handler:
		return muxPattern(next.next, r)
	case *http.ServeMux:
		inner, pattern := next.Handler(r)
		if nested, found := muxPattern(inner, r); found {
			return nested, true
		}
		// For a CONNECT that it redirects, the mux gives a path that the client chose.
		if r.Method == http.MethodConnect && pattern == r.URL.Path+"/" {
			return "", true
		}
		return pattern, true
	}
	return "", false
}

// router tells key functions that templates are known. It keeps nothing outside
// the request.
type router struct{}

func (router) Value(any) any       { return nil }
func (router) Param(string) string { return "" }
