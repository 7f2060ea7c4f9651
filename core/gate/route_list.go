package gate

import (
	"net/http"
	"regexp"
	"runtime"
	"sync"
	"weak"

	"github.com/weir/weir/keyfunc"
)

// RouteList makes a [keyfunc.Dispatcher]'s answer from a router's list of routes. One serves all
// routers of a type, and is safe for concurrent use.
type RouteList[Router any] struct {
	// Routes calls add for each of a router's routes, with the name that the runtime has for its handler.
	Routes func(router *Router, add func(method, template, handler string))

	// Listing is too slow to do for each request, so the result is kept while the router lives.
	listed sync.Map // from weak.Pointer[Router] to handlerNames
}

// handlerNames holds them by template, and then by method.
type handlerNames map[string]map[string]string

// Compare answers for a request, the template that the router chose for it or "", and another method.
func (l *RouteList[Router]) Compare(router *Router, r *http.Request, template, other string) keyfunc.Dispatch {
	all := l.list(router, template, r.Method)
	own, routed := all[template][r.Method]
	others, shared := all[template][other]
	ofTrace, fromAny := all[template][http.MethodTrace] // Hardly any other route serves TRACE.
	_, atPath := all[r.URL.Path][other]
	switch {
	case routed && (!fromAny || !shared || areTwoFunctions(own, ofTrace)):
		return keyfunc.OwnRoute
	case atPath && (!routed || template != r.URL.Path), routed && areTwoFunctions(own, others):
		return keyfunc.Leftover
	case routed:
		return keyfunc.AnyMethod
	default:
		return keyfunc.NoRoute
	}
}

// list returns a router's handlers. It lists them anew if the one that is sought may have been added since.
func (l *RouteList[Router]) list(router *Router, template, method string) handlerNames {
	key := weak.Make(router)
	if kept, ok := l.listed.Load(key); ok {
		all := kept.(handlerNames)
		if _, has := all[template][method]; has || template == "" {
			return all
		}
	}
	all := handlerNames{}
	l.Routes(router, func(method, template, handler string) {
		if all[template] == nil {
			all[template] = map[string]string{}
		}
		all[template][method] = handler
	})
	if _, again := l.listed.Swap(key, all); !again {
		runtime.AddCleanup(router, func(key weak.Pointer[Router]) { l.listed.Delete(key) }, key)
	}
	return all
}

var functionName = regexp.MustCompile(`^(main|\S+/\S+)\.\S+$`)

// areTwoFunctions is false if the application has replaced either name with one of its own, as echo allows.
func areTwoFunctions(a, b string) bool {
	return a != b && functionName.MatchString(a) && functionName.MatchString(b)
}
