package ginmw

import (
	"net/http"
	"reflect"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

var routes = gate.RouteList[gin.Engine]{Handlers: func(engine *gin.Engine, template string) map[string]string {
	names := map[string]string{}
	for _, route := range engine.Routes() {
		if route.Path == template {
			names[route.Method] = route.Handler
		}
	}
	return names
}}

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	switch engine := engineOf(r.Context); {
	case engine == nil:
		return keyfunc.Unseen
	case r.FullPath() != "":
		return routes.Compare(engine, r.FullPath(), r.Request.Method, method)
	case r.Writer.Status() == http.StatusMethodNotAllowed:
		return keyfunc.OwnHandler
	default:
		return keyfunc.NoRoute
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
