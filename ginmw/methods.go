package ginmw

import (
	"net/http"
	"reflect"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

var routes = gate.RouteList[gin.Engine]{Routes: func(engine *gin.Engine, add func(method, template, handler string)) {
	for _, route := range engine.Routes() {
		add(route.Method, route.Path, route.Handler)
	}
}}

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	switch engine := engineOf(r.Context); {
	case r.FullPath() == "" && r.Writer.Status() == http.StatusMethodNotAllowed:
		return keyfunc.OwnRoute
	case engine == nil:
		return keyfunc.Unseen
	default:
		return routes.Compare(engine, r.Request, r.FullPath(), method)
	}
}

// engineOf reads a private field, since nothing else tells a route from Any. Any guess would either let
// a PUT past a POST's quota there, or bill every other route's PUT as a POST.
func engineOf(c *gin.Context) *gin.Engine {
	field := reflect.ValueOf(c).Elem().FieldByName("engine")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*gin.Engine]() {
		return nil
	}
	return (*gin.Engine)(field.UnsafePointer())
}
