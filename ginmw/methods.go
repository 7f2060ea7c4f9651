package ginmw

import (
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/keyfunc"
)

func (r router) Dispatch(_ keyfunc.Request, method string) keyfunc.Dispatch {
	engine, template := engineOf(r.Context), r.FullPath()
	switch {
	case template == "" && r.Writer.Status() == http.StatusMethodNotAllowed:
		return keyfunc.OwnRoute
	case engine == nil:
		return keyfunc.Unseen
	}
	routes := routesOf(engine, r.Request.Method, template)
	hasPath := func(template string) bool { return fits(template, r.Request.URL.Path) }
	switch own := routes.handlers[route{r.Request.Method, template}]; {
	case template == "" && slices.ContainsFunc(routes.templates[method], hasPath):
		return keyfunc.Leftover
	case template == "": // NoRoute may lead to a proxy.
		return keyfunc.Unseen
	case own != routes.handlers[route{http.MethodTrace, template}]: // Hardly any but a handler from Any also serves TRACE.
		return keyfunc.OwnRoute
	case own != routes.handlers[route{method, template}]:
		return keyfunc.Leftover
	default:
		return keyfunc.AnyMethod
	}
}

// fits reports whether a path has a template's segments.
func fits(template, path string) bool {
	for want := range strings.SplitSeq(template[1:], "/") {
		rest, more := strings.CutPrefix(path, "/")
		if more && strings.HasPrefix(want, "*") {
			return true
		}
		segment, _, _ := strings.Cut(rest, "/")
		if path = rest[len(segment):]; !more || segment != want && !strings.HasPrefix(want, ":") {
			return false
		}
	}
	return path == ""
}

type route struct{ method, template string }

// routeList is an engine's routes.
type routeList struct {
	handlers  map[route]string
	templates map[string][]string // by method
}

// Listing an engine's routes is too slow to do for each request, so the result is kept while it lives.
var lists sync.Map // from weak.Pointer[gin.Engine] to routeList

// routesOf returns an engine's routes. It lists them anew if the one that a request has was added since.
func routesOf(engine *gin.Engine, method, template string) routeList {
	key := weak.Make(engine)
	if kept, ok := lists.Load(key); ok && (template == "" || kept.(routeList).handlers[route{method, template}] != "") {
		return kept.(routeList)
	}
	list := routeList{map[route]string{}, map[string][]string{}}
	for _, info := range engine.Routes() {
		list.handlers[route{info.Method, info.Path}] = info.Handler
		list.templates[info.Method] = append(list.templates[info.Method], info.Path)
	}
	if _, again := lists.Swap(key, list); !again {
		runtime.AddCleanup(engine, func(key weak.Pointer[gin.Engine]) { lists.Delete(key) }, key)
	}
	return list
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
