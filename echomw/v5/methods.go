package echomw

import (
	"github.com/labstack/echo/v5"

	"github.com/weir/weir/keyfunc"
)

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	if hasWrongMethod(r.Context) {
		return keyfunc.OwnHandler
	}
	switch r.RouteInfo().Method {
	case "", echo.RouteNotFound:
		return keyfunc.NoRoute
	case echo.RouteAny:
		if _, err := r.Echo().Router().Routes().FindByMethodPath(method, r.Path()); err != nil {
			return keyfunc.AnyMethod
		}
	}
	return keyfunc.OwnRoute
}

// hasWrongMethod reports whether the path has routes, but none for the request's method.
func hasWrongMethod(c *echo.Context) bool { return c.Get(echo.ContextKeyHeaderAllow) != nil }
