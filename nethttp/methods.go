package nethttp

import (
	"net/http"
	"reflect"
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
	other, _ := muxPattern(m.root, &probe)
	return comparePatterns(own, other)
}

// comparePatterns compares those that a ServeMux has for a request, and for another method.
func comparePatterns(own, other string) keyfunc.Dispatch {
	switch {
	case own == "" || namesMethod(own): // With no pattern, the mux answers by itself.
		return keyfunc.OwnRoute
	case own != other:
		return keyfunc.Leftover
	case strings.HasSuffix(own, "/"):
		return keyfunc.CatchAll
	default:
		return keyfunc.AnyMethod
	}
}

// outerRouter is the router of a middleware that runs after one has set the request's Pattern.
type outerRouter struct{ noValues }

func (outerRouter) Dispatch(req keyfunc.Request, method string) keyfunc.Dispatch {
	r := req.HTTP
	if !namesMethod(r.Pattern) && !setByServeMux(r) {
		return keyfunc.Unseen
	}
	// The mux can be asked about other methods only if it is the server's own handler.
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok {
		root := server.Handler
		if root == nil {
			root = http.DefaultServeMux
		}
		if pattern, _ := muxPattern(root, r); pattern == r.Pattern {
			return serveMux{root: root}.Dispatch(req, method)
		}
	}
	return comparePatterns(r.Pattern, r.Pattern)
}

// setByServeMux reports whether a ServeMux set r.Pattern. chi and echo set it too, without the
// method that they matched, and net/http keeps the difference in a private field.
func setByServeMux(r *http.Request) bool {
	pattern := reflect.Indirect(reflect.ValueOf(r).Elem().FieldByName("pat"))
	return pattern.Kind() == reflect.Struct && pattern.FieldByName("str").String() == r.Pattern
}

// otherRouter is the router of a middleware with Options.Route.
type otherRouter struct {
	noValues
	route    func(*http.Request) string
	template string
}

func (o otherRouter) Dispatch(req keyfunc.Request, method string) keyfunc.Dispatch {
	templateOf := func(method string) string {
		probe := req.HTTP.Clone(req.HTTP.Context()) // Route may set path values.
		probe.Method = method
		return o.route(probe)
	}
	switch {
	// Hardly any route but one for every method serves TRACE.
	case namesMethod(o.template), o.template != "" && templateOf(http.MethodTrace) != o.template:
		return keyfunc.OwnRoute
	case templateOf(method) != o.template:
		return keyfunc.Leftover
	case o.template == "":
		return keyfunc.NoRoute
	default:
		return keyfunc.CatchAll // A template does not show whether it has one handler.
	}
}
