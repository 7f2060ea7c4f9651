package echomw

import (
	"github.com/labstack/echo/v5"

	"github.com/weir/weir/keyfunc"
)

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	own := r.RouteInfo()
	if hasWrongMethod(r.Context) || own.Method == r.Request().Method {
		return keyfunc.OwnRoute
	}
	request := *r.Request()
	request.Method = method
	probe := r.Echo().NewContext(&request, nil)
	r.Echo().Router().Route(probe)
	switch {
	case probe.RouteInfo().Method == method:
		return keyfunc.Leftover
	case own.Method == echo.RouteAny:
		return keyfunc.AnyMethod
	default:
		return keyfunc.Unseen
	}
}

// hasWrongMethod reports whether the path has routes, but none for the request's method.
func hasWrongMethod(c *echo.Context) bool { return c.Get(echo.ContextKeyHeaderAllow) != nil }
