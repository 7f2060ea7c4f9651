package keyfunc

import (
	"net/http"
	"reflect"
	"strings"
)

// Dispatch says what a request's handler has to do with that of another method on the same path.
type Dispatch uint8

const (
	// Unseen means that the router does not show it, as when both go to a catch-all.
	Unseen Dispatch = iota
	// OwnRoute means that the router chose the route by the request's method, or answers by itself.
	OwnRoute
	// AnyMethod means that one handler serves every method, as under the ServeMux pattern "/export".
	AnyMethod
	// Leftover means that the other method has a route of its own, and the request goes to a fallback.
	Leftover
)

// Dispatcher is a [Router] that shows how it treats methods. It is asked only when a rule needs to know.
type Dispatcher interface {
	// Dispatch compares the request's handler with that of another method.
	Dispatch(r Request, method string) Dispatch
}

// Dispatch compares the request's handler with that of another method.
func (r Request) Dispatch(method string) (d Dispatch) {
	switch router, shows := r.from.(Dispatcher); {
	case shows:
		d = router.Dispatch(r, method)
	case r.namesMethod:
		d = OwnRoute
	case r.KeyMethod == AllMethods && setByServeMux(r.HTTP) && !strings.HasSuffix(r.HTTP.Pattern, "/"):
		d = AnyMethod
	}
	if d == AnyMethod && strings.HasSuffix(r.Route, "...}") {
		return Unseen // A catch-all, like a subtree, often leads to a proxy or to another router.
	}
	return d
}

// setByServeMux reports whether a ServeMux set r.Pattern. chi and echo set it too, without the
// method that they matched, and net/http keeps the difference in a private field.
func setByServeMux(r *http.Request) bool {
	pattern := reflect.Indirect(reflect.ValueOf(r).Elem().FieldByName("pat"))
	return pattern.Kind() == reflect.Struct && pattern.FieldByName("str").String() == r.Pattern
}
