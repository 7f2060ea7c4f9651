package nethttp

import (
	"context"
	"net/http"
	"strings"

	"github.com/weir/weir/keyfunc"
)

// noValues is an empty [keyfunc.Router], since net/http keeps values and parameters in the
// request itself. Passing one tells [keyfunc.Route] that an empty template means that no
// route matched, rather than that the set-up is wrong.
type noValues struct{}

func (noValues) Value(any) any       { return nil }
func (noValues) Param(string) string { return "" }

// serveMux is the router of a middleware that wraps a ServeMux.
type serveMux struct {
	noValues
	root http.Handler
}

func (m serveMux) Dispatch(req keyfunc.Request, method string) keyfunc.Dispatch {
	probe := *req.HTTP
	probe.Method = method
	own, _ := muxPattern(m.root, req.HTTP)
	switch other, _ := muxPattern(m.root, &probe); {
	case own == "" || namesMethod(own): // With no pattern, the mux answers by itself.
		return keyfunc.OwnRoute
	case own != other:
		return keyfunc.Leftover
	case strings.HasSuffix(own, "/"):
		return keyfunc.Unseen
	default:
		return keyfunc.AnyMethod
	}
}

// outerRouter is the router of a middleware that runs after one has set the request's Pattern.
type outerRouter struct{ noValues }

func (outerRouter) Dispatch(req keyfunc.Request, method string) keyfunc.Dispatch {
	// A mux can be asked about other methods only if it is the server's own handler.
	r := req.HTTP
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok {
		mux := serveMux{root: server.Handler}
		if mux.root == nil {
			mux.root = http.DefaultServeMux
		}
		if pattern, _ := muxPattern(mux.root, r); pattern == r.Pattern {
			return mux.Dispatch(req, method)
		}
	}
	return keyfunc.NewRequest(r, r.Pattern, nil).Dispatch(method)
}

// otherRouter is the router of a middleware with Options.Route.
type otherRouter struct {
	noValues
	handler  *handler
	template string
}

func (o otherRouter) Dispatch(req keyfunc.Request, method string) keyfunc.Dispatch {
	templateOf := func(method string) string {
		probe := req.HTTP.Clone(context.WithValue(req.HTTP.Context(), probeKey{}, true)) // Route may set path values.
		probe.Method = method
		return o.handler.template(probe)
	}
	switch {
	// Hardly any route but one for every method serves TRACE.
	case namesMethod(o.template), o.template != "" && templateOf(http.MethodTrace) != o.template:
		return keyfunc.OwnRoute
	case templateOf(method) != o.template:
		return keyfunc.Leftover
	default:
		return keyfunc.Unseen // A template does not show whether it has one handler.
	}
}

type probeKey struct{}

// IsProbe reports whether r is a copy with another method, which Options.Route is given to show where that would lead.
func IsProbe(r *http.Request) bool { return r.Context().Value(probeKey{}) != nil }
