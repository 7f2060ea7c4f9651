package echomw

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

var routes = gate.RouteList[echo.Router]{Handlers: func(router *echo.Router, template string) map[string]string {
	names := map[string]string{}
	for _, route := range router.Routes() {
		if route.Path == template {
			names[route.Method] = route.Name
		}
	}
	return names
}}

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	if hasWrongMethod(r) {
		return keyfunc.OwnHandler
	}
	ofHost := cmp.Or(r.Echo().Routers()[r.Request().Host], r.Echo().Router())
	return routes.Compare(ofHost, r.Path(), r.Request().Method, method)
}

// hasWrongMethod reports whether the path has routes, but none for the request's method.
func hasWrongMethod(c echo.Context) bool { return c.Get(echo.ContextKeyHeaderAllow) != nil }
