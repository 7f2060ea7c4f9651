package echomw

import (
	"cmp"
	"regexp"

	"github.com/labstack/echo/v4"

	"github.com/weir/weir/keyfunc"
)

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	routes := cmp.Or(r.Echo().Routers()[r.Request().Host], r.Echo().Router())
	switch {
	// Hardly any route but one from Any, or a fallback, serves REPORT.
	case hasWrongMethod(r), r.Path() != "" && r.templateOf(routes, echo.REPORT) != r.Path():
		return keyfunc.OwnRoute
	case r.templateOf(routes, method) != r.Path():
		return keyfunc.Leftover
	case r.Path() == "":
		return keyfunc.Unseen
	}
	// A handler may have been added over that of Any.
	names := map[string]string{}
	for _, route := range routes.Routes() {
		if route.Path == r.Path() {
			names[route.Method] = route.Name
		}
	}
	switch own := names[r.Request().Method]; {
	case own == "" && names[method] != "":
		return keyfunc.Leftover
	case !areTwoFunctions(own, names[method]):
		return keyfunc.AnyMethod
	case own == names[echo.REPORT]:
		return keyfunc.Leftover
	default:
		return keyfunc.OwnRoute
	}
}

// templateOf returns the one that the request would have with another method, or "".
func (r router) templateOf(routes *echo.Router, method string) string {
	probe := r.Echo().AcquireContext()
	defer r.Echo().ReleaseContext(probe)
	probe.Reset(r.Request(), nil)
	if routes.Find(method, echo.GetPath(r.Request()), probe); hasWrongMethod(probe) {
		return ""
	}
	return probe.Path()
}

var functionName = regexp.MustCompile(`^(main|\S+/\S+)\.\S+$`)

// areTwoFunctions compares the names of two routes. One that the application has chosen shows nothing.
func areTwoFunctions(a, b string) bool {
	return a != b && functionName.MatchString(a) && functionName.MatchString(b)
}

// hasWrongMethod reports whether the path has routes, but none for the request's method.
func hasWrongMethod(c echo.Context) bool { return c.Get(echo.ContextKeyHeaderAllow) != nil }
