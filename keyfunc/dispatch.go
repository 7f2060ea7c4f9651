package keyfunc

import "strings"

// Dispatch says what a request's handler has to do with that of another method on the same path.
type Dispatch uint8

const (
	// Unseen means that the router does not show it.
	Unseen Dispatch = iota
	// OwnRoute means that the router chose the route by the request's method, or answers by itself.
	OwnRoute
	// AnyMethod means that one handler serves every method, as under the ServeMux pattern "/export".
	AnyMethod
	// CatchAll means that the route takes every method, and may pass each to a handler of its own.
	CatchAll
	// Leftover means that the other method has a route of its own, and the request goes to one for the rest.
	Leftover
	// NoRoute means that the request goes to the router's fallback, as that of the other method may.
	NoRoute
)

// Dispatcher is a [Router] that shows how it treats methods. It is asked only when a rule needs to know.
type Dispatcher interface {
	// Dispatch compares the request's handler with that of another method.
	Dispatch(r Request, method string) Dispatch
}

// Dispatch compares the request's handler with that of another method.
func (r Request) Dispatch(method string) (d Dispatch) {
	if router, shows := r.from.(Dispatcher); shows {
		d = router.Dispatch(r, method)
	} else if r.namesMethod {
		d = OwnRoute
	}
	if d == AnyMethod && strings.HasSuffix(r.Route, "...}") {
		return CatchAll // It often leads to a proxy or to another router.
	}
	return d
}
