package keyfunc

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// Request is an HTTP request as any router sees it. It is valid only until the
// middleware returns, because gin and echo reuse their contexts.
type Request struct {
	// HTTP is the request itself.
	HTTP *http.Request
	// Route is the router's template, spelled one way for all routers:
	// "/users/{id}" or "/files/{path...}". It is empty if no route matched.
	Route string
	// KeyMethod, if set, is what [Route] takes for the method: another one, whose counter
	// the request is to share, or [AllMethods].
	KeyMethod string

	from   Router
	log    *slog.Logger
	advice *[]OptionError
	fault  *error
	// namesMethod says that the template began with one, as in "POST /export".
	namesMethod bool
}

// AllMethods is the KeyMethod of a route that has one key for every method.
const AllMethods = "*"

// Router is what a framework knows of a request beyond the *http.Request.
type Router interface {
	// Value returns what the framework stores under key, or nil.
	Value(key any) any
	// Param returns a path parameter, or "".
	Param(name string) string
}

// NewRequest returns a Request, for adapters and tests; from may be nil.
//
// route is a template as ServeMux, gin, echo or chi spells it. If it is r.Pattern and names no
// method, KeyMethod is [AllMethods].
func NewRequest(r *http.Request, route string, from Router) (req Request) {
	req.HTTP, req.from = r, from
	slash := strings.IndexByte(route, '/')
	if slash < 0 {
		return req
	}
	req.Route, req.namesMethod = canonicalRoute(route[slash:]), strings.ContainsAny(route[:slash], " \t")
	if route == r.Pattern && !req.namesMethod {
		req.KeyMethod = AllMethods
	}
	return req
}

// Value returns what gin's or echo's Set stored under key, or else the value in
// the request's context.
func (r Request) Value(key any) any {
	if r.from != nil {
		if value := r.from.Value(key); value != nil {
			return value
		}
	}
	return r.HTTP.Context().Value(key)
}

// Param returns a path parameter, decoded, or "" if the route has none of that name.
func (r Request) Param(name string) (value string) {
	if r.from != nil {
		value = r.from.Param(name)
	}
	if value = cmp.Or(value, r.HTTP.PathValue(name)); value == "" {
		// Middleware that wraps a router runs before the router has set the parameters.
		return paramByTemplate(r.Route, r.HTTP.URL.EscapedPath(), name)
	}
	// echo and chi do not decode a parameter that has needless escapes. Decode it here,
	// or "%61lice" would be counted apart from "alice".
	if decoded, err := url.PathUnescape(value); err == nil && strings.Contains(r.HTTP.URL.RawPath, value) {
		return decoded
	}
	return value
}

// SetLogger chooses where key functions warn of a wrong set-up, in place of
// slog.Default(). Middleware passes the limiter's logger.
func (r *Request) SetLogger(log *slog.Logger) { r.log = log }

// CollectAdvice makes key functions append those warnings to a list, and not log them.
func (r *Request) CollectAdvice(list *[]OptionError) { r.advice = list }

// CollectFault makes this package's key functions store there any error but [ErrNoKey]. That
// is how middleware learns of one that a rule's When has taken for "anonymous".
func (r *Request) CollectFault(fault *error) { r.fault = fault }

// advised has each warning that a logger has been given, since several key functions may meet one cause.
var advised sync.Map

// advise warns of a wrong set-up. Only the log gets the fix, since it is in terms of Go.
func (r Request) advise(field, problem, fix string) {
	if r.advice != nil {
		*r.advice = append(*r.advice, OptionError{Field: field, Problem: problem})
		return
	}
	type warning struct {
		log     *slog.Logger
		problem string
	}
	log := cmp.Or(r.log, slog.Default())
	if _, again := advised.LoadOrStore(warning{log, problem}, true); !again {
		log.Warn("weir: " + problem + "; " + fix)
	}
}
