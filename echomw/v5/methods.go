package echomw

import (
	"github.com/labstack/echo/v5"

	"github.com/weir/weir/keyfunc"
)

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	hasRoute := func(template string) bool {
		_, err := r.Echo().Router().Routes().FindByMethodPath(method, template)
		return err == nil
	}
	switch chosen := r.RouteInfo().Method; {
	case hasWrongMethod(r.Context), chosen == r.Request().Method:
		return keyfunc.OwnRoute
	case hasRoute(r.Path()), hasRoute(r.Request().URL.Path):
		return keyfunc.Leftover
	case chosen == echo.RouteAny:
		return keyfunc.AnyMethod
	default:
		return keyfunc.NoRoute
	}
}

// hasWrongMethod reports whether the path has routes, but none for the request's method.
func hasWrongMethod(c *echo.Context) bool { return c.Get(echo.ContextKeyHeaderAllow) != nil }
