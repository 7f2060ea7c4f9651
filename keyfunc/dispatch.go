package keyfunc

import (
	"net/http"
	"reflect"
	"strings"
)

// Dispatch says what a request's handler has to do with that of another method on the same path.
type Dispatch uint8

const (
	// Unseen means that the router does not show it.
	Unseen Dispatch = iota
	// OwnHandler means that the other method has another handler, or that the router answers by itself.
	OwnHandler
	// OwnRoute means that the route was chosen by the request's method. Its handler may serve the other too.
	OwnRoute
	// AnyMethod means that one handler serves every method, as under the ServeMux pattern "/export".
	AnyMethod
	// CatchAll means that the route takes every method, and may pass each to a handler of its own.
	CatchAll
	// NoRoute means that the request goes to the router's fallback.
	NoRoute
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
	case r.KeyMethod != AllMethods || !setByServeMux(r.HTTP):
	case strings.HasSuffix(r.HTTP.Pattern, "/"):
		d = CatchAll
	default:
		d = AnyMethod
	}
	if d == AnyMethod && strings.HasSuffix(r.Route, "...}") {
		return CatchAll // It often leads to a proxy or to another router.
	}
	return d
}

// setByServeMux reports whether a ServeMux set r.Pattern. chi and echo set it too, without the
// method that they matched, and net/http keeps the difference in a private field.
func setByServeMux(r *http.Request) bool {
	pattern := reflect.Indirect(reflect.ValueOf(r).Elem().FieldByName("pat"))
	return pattern.Kind() == reflect.Struct && pattern.FieldByName("str").String() == r.Pattern
}
