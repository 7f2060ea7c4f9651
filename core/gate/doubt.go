package gate

import (
	"net/http"

	"github.com/weir/weir/core"
	"github.com/weir/weir/keyfunc"
)

// doubt says which statuses show that a request was turned away, when it is charged as another
// method. The values go from fewest to most.
type doubt uint8

const (
	noDoubt doubt = iota
	on405
	on404Or405
)

// doubtOf returns the doubt about a check that is made for a route. Other limits keep their charge,
// since they are there to slow down such requests too.
func (t *target) doubtOf(a *application, r *route) doubt {
	switch {
	case r == nil || r.hasMethod(t.request.HTTP.Method):
		return noDoubt
	// Where the route's handler may have answered, a 404 may be the very answer that is sold.
	case a.isBilled() && t.missesRoute(r):
		return on404Or405
	case a.isBilled(), is[core.Lockout](a.check.Limit):
		return on405
	default:
		return noDoubt
	}
}

// missesRoute reports whether the router shows that the request does not go where the route's method would.
func (t *target) missesRoute(r *route) bool {
	return t.request.Dispatch(r.method) == keyfunc.Leftover
}

func (d doubt) turnedAway(status int) bool {
	return d >= on405 && status == http.StatusMethodNotAllowed || d == on404Or405 && status == http.StatusNotFound
}
