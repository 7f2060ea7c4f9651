package ginmw

import (
	"net/http"
	"reflect"
	"runtime"
	"sync"
	"weak"

	"github.com/gin-gonic/gin"
)

type route struct {
	engine           weak.Pointer[gin.Engine]
	method, template string
}

// Listing an engine's routes is too slow to do for each request, so the result is kept while it lives.
var fromAny sync.Map // from route to bool

// methodsOf reports whether c's handler serves every method, or only its own. Neither is true if that is not known.
func methodsOf(c *gin.Context) (anyMethod, oneMethod bool) {
	engine := engineOf(c)
	if engine == nil || c.FullPath() == "" { // NoRoute may lead to a proxy, but a 405 leads nowhere.
		return false, c.Writer.Status() == http.StatusMethodNotAllowed
	}
	key := route{weak.Make(engine), c.Request.Method, c.FullPath()}
	if known, ok := fromAny.Load(key); ok {
		return known.(bool), !known.(bool)
	}
	handlers := map[string]string{}
	for _, info := range engine.Routes() {
		if info.Path == key.template {
			handlers[info.Method] = info.Handler
		}
	}
	handler, listed := handlers[key.method]
	if !listed {
		return false, false
	}
	anyMethod = handler == handlers[http.MethodTrace] // Hardly any but a handler from Any also serves TRACE.
	fromAny.Store(key, anyMethod)
	runtime.AddCleanup(engine, func(key route) { fromAny.Delete(key) }, key)
	return anyMethod, !anyMethod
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
