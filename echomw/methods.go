package echomw

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

var routes = gate.RouteList[echo.Router]{Routes: func(router *echo.Router, add func(method, template, handler string)) {
	for _, route := range router.Routes() {
		add(route.Method, route.Path, route.Name)
	}
}}

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	if hasWrongMethod(r) {
		return keyfunc.OwnRoute
	}
	ofHost := cmp.Or(r.Echo().Routers()[r.Request().Host], r.Echo().Router())
	return routes.Compare(ofHost, r.Request(), r.Path(), method)
}

// hasWrongMethod reports whether the path has routes, but none for the request's method.
func hasWrongMethod(c echo.Context) bool { return c.Get(echo.ContextKeyHeaderAllow) != nil }
