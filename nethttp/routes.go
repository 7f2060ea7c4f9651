package nethttp

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/weir/weir/keyfunc"
)

// request finds the template that will serve r, before it is dispatched.
func (h *handler) request(r *http.Request) keyfunc.Request {
	if h.template != nil {
		template := h.template(r)
		req := keyfunc.NewRequest(r, template, otherRouter{route: h.template, template: template})
		req.KeyMethod = "" // Other routers match by method, even if they set r.Pattern.
		return req
	}
	_, pattern, found := muxRoute(h.next, r)
	if !found {
		return keyfunc.NewRequest(r, r.Pattern, nil)
	}
	req := keyfunc.NewRequest(r, pattern, serveMux{handler: h})
	if pattern != "" && !namesMethod(pattern) {
		req.KeyMethod = keyfunc.AllMethods
	}
	return req
}

func namesMethod(pattern string) bool {
	beforePath, _, _ := strings.Cut(pattern, "/")
	return strings.ContainsAny(beforePath, " \t")
}

// muxRoute returns what next will choose for r, if next is a ServeMux. It looks
// through weir's own middleware and nested muxes, but not through other handlers.
func muxRoute(next http.Handler, r *http.Request) (chosen http.Handler, pattern string, found bool) {
	switch next := next.(type) {
	case *handler:
		return muxRoute(next.next, r)
	case *http.ServeMux:
		chosen, pattern = next.Handler(r)
		if inner, nested, found := muxRoute(chosen, r); found {
			return inner, nested, true
		}
		// When the mux redirects a CONNECT, it returns the client's path as the pattern. That
		// counts as no route, or a client could invent a new key with each path.
		if r.Method == http.MethodConnect && pattern == r.URL.Path+"/" {
			pattern = ""
		}
		return chosen, pattern, true
	}
	return nil, "", false
}

// noValues is an empty [keyfunc.Router], since net/http keeps values and parameters in the
// request itself. Passing one tells [keyfunc.Route] that an empty template means that no
// route matched, rather than that the set-up is wrong.
type noValues struct{}

func (noValues) Value(any) any       { return nil }
func (noValues) Param(string) string { return "" }

// serveMux is the router of a middleware that wraps a ServeMux.
type serveMux struct {
	noValues
	handler *handler
}

func (m serveMux) Dispatch(req keyfunc.Request, method string) keyfunc.Dispatch {
	probe := *req.HTTP
	probe.Method = method
	own, pattern, _ := muxRoute(m.handler, req.HTTP)
	other, otherPattern, _ := muxRoute(m.handler, &probe)
	switch {
	case pattern == "" || pattern != otherPattern && !maybeSame(own, other): // With no pattern, the mux answers by itself.
		return keyfunc.OwnHandler
	case pattern != otherPattern || namesMethod(pattern):
		return keyfunc.OwnRoute
	case strings.HasSuffix(pattern, "/"):
		return keyfunc.CatchAll
	default:
		return keyfunc.AnyMethod
	}
}

// maybeSame reports whether two handlers run the same code.
func maybeSame(a, b http.Handler) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	return x.Type() == y.Type() && (x.Kind() != reflect.Func || x.Pointer() == y.Pointer())
}

// otherRouter is the router of a middleware with Options.Route.
type otherRouter struct {
	noValues
	route    func(*http.Request) string
	template string
}

func (o otherRouter) Dispatch(req keyfunc.Request, method string) keyfunc.Dispatch {
	alsoServes := func(method string) bool {
		probe := req.HTTP.Clone(req.HTTP.Context()) // Route may set path values.
		probe.Method = method
		return o.route(probe) == o.template
	}
	switch {
	case o.template == "":
		return keyfunc.NoRoute
	// Hardly any route but one for every method serves TRACE.
	case namesMethod(o.template), !alsoServes(http.MethodTrace), !alsoServes(method):
		return keyfunc.OwnRoute
	default:
		return keyfunc.CatchAll // A template does not show whether it has one handler.
	}
}
