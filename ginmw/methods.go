package ginmw

import (
	"reflect"
	"runtime"
	"sync"
	"weak"

	"github.com/gin-gonic/gin"
)

type route struct {
	engine   weak.Pointer[gin.Engine]
	template string
}

// Listing an engine's routes is too slow to do for each request, so the result is kept while it lives.
var routeMethods sync.Map // from route to []string

// methodsOfRoute returns the methods for which c's template was added, or none if that is not known.
func methodsOfRoute(c *gin.Context) (methods []string) {
	engine := engineOf(c)
	if engine == nil {
		return nil
	}
	key := route{weak.Make(engine), c.FullPath()}
	if known, ok := routeMethods.Load(key); ok {
		return known.([]string)
	}
	for _, info := range engine.Routes() {
		if info.Path == key.template {
			methods = append(methods, info.Method)
		}
	}
	routeMethods.Store(key, methods)
	runtime.AddCleanup(engine, func(key route) { routeMethods.Delete(key) }, key)
	return methods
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
