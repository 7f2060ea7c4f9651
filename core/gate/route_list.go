package gate

import (
	"net/http"
	"runtime"
	"sync"
	"weak"

	"github.com/weir/weir/keyfunc"
)

// RouteList makes a [keyfunc.Dispatcher]'s answer from a router's list of routes. One serves all
// routers of a type, and is safe for concurrent use.
type RouteList[Router any] struct {
	// Handlers returns the names of the handlers that have a template, by method.
	Handlers func(router *Router, template string) map[string]string

	// Listing is too slow to do for each request, so the result is kept while the router lives.
	listed sync.Map // from listedRoute to what Handlers returned
}

type listedRoute[Router any] struct {
	router           weak.Pointer[Router]
	method, template string
}

// Compare compares the handler of a request's method with that of another on the same template.
func (l *RouteList[Router]) Compare(router *Router, template, method, other string) keyfunc.Dispatch {
	key := listedRoute[Router]{weak.Make(router), method, template}
	kept, wasKept := l.listed.Load(key)
	names, _ := kept.(map[string]string)
	if !wasKept {
		names = l.Handlers(router, template)
		if _, has := names[method]; !has {
			return keyfunc.NoRoute // It is not kept, since a client can invent methods.
		}
		l.listed.Store(key, names)
		runtime.AddCleanup(router, func(key listedRoute[Router]) { l.listed.Delete(key) }, key)
	}
	// Hardly any but a route from Any serves TRACE.
	ofTrace, fromAny := names[http.MethodTrace]
	switch own := names[method]; {
	case fromAny && own == ofTrace && own == names[other]:
		return keyfunc.AnyMethod
	case fromAny, own == names[other]: // Under Any, a name that differs may only have been changed.
		return keyfunc.OwnRoute
	default:
		return keyfunc.OwnHandler
	}
}
