package apptest

import (
	"context"
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	echomw5 "github.com/weir/weir/echomw/v5"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func init() { gin.SetMode(gin.ReleaseMode) }

// Layer is one middleware's options, in no framework's terms.
type Layer struct {
	Rules   []gate.Rule
	RuleSet *gate.RuleSet
	Skip    func(keyfunc.Request) bool
	Headers gate.Headers
	Denied  func(http.ResponseWriter, core.Decision)
}

// Exchange is what a handler is given, in no framework's terms.
type Exchange struct {
	http.ResponseWriter
	keyfunc.Request
	Decision core.Decision
}

// routes are what every app serves. Each framework also sets the user from the User header.
var routes = []string{"GET /a", "POST /login", "GET /u/{id}", "GET /b"}

// Mount builds a router that runs the layers, outermost first, and then the handler.
type Mount func(*core.Limiter, []Layer, func(Exchange)) http.Handler

// Frameworks has a Mount for each adapter.
var Frameworks = map[string]Mount{
	"nethttp": func(limiter *core.Limiter, layers []Layer, handle func(Exchange)) http.Handler {
		mux := http.NewServeMux()
		for _, route := range routes {
			mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
				d, _ := nethttp.Decision(r)
				handle(Exchange{w, nethttp.Request(r), d})
			})
		}
		var handler http.Handler = mux
		for i := range layers {
			l := layers[len(layers)-1-i]
			opts := nethttp.Options{Rules: l.Rules, RuleSet: l.RuleSet, Skip: l.Skip, Headers: l.Headers}
			if l.Denied != nil {
				opts.Denied = func(w http.ResponseWriter, _ *http.Request, d core.Decision) { l.Denied(w, d) }
			}
			handler = nethttp.MustNew(limiter, opts)(handler)
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), "user", r.Header.Get("User")))) //nolint:staticcheck // the key that gin and echo take
		})
	},
	"gin": func(limiter *core.Limiter, layers []Layer, handle func(Exchange)) http.Handler {
		engine := gin.New()
		engine.Use(func(c *gin.Context) { c.Set("user", c.GetHeader("User")) })
		for _, l := range layers {
			opts := ginmw.Options{Rules: l.Rules, RuleSet: l.RuleSet, Skip: l.Skip, Headers: l.Headers}
			if l.Denied != nil {
				opts.Denied = func(c *gin.Context, d core.Decision) { l.Denied(c.Writer, d) } // it does not abort
			}
			engine.Use(ginmw.MustNew(limiter, opts))
		}
		withColons(func(method, path string) {
			engine.Handle(method, path, func(c *gin.Context) {
				d, _ := ginmw.Decision(c)
				handle(Exchange{c.Writer, ginmw.Request(c), d})
			})
		})
		return engine
	},
	"echo": func(limiter *core.Limiter, layers []Layer, handle func(Exchange)) http.Handler {
		e := echo.New()
		e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
			return func(c echo.Context) error {
				c.Set("user", c.Request().Header.Get("User"))
				return next(c)
			}
		})
		for _, l := range layers {
			opts := echomw.Options{Rules: l.Rules, RuleSet: l.RuleSet, Skip: l.Skip, Headers: l.Headers}
			if l.Denied != nil {
				opts.Denied = func(c echo.Context, d core.Decision) error {
					l.Denied(c.Response(), d)
					return nil
				}
			}
			e.Use(echomw.MustNew(limiter, opts))
		}
		withColons(func(method, path string) {
			e.Add(method, path, func(c echo.Context) error {
				d, _ := echomw.Decision(c)
				handle(Exchange{c.Response(), echomw.Request(c), d})
				return nil
			})
		})
		return e
	},
	"echo5": func(limiter *core.Limiter, layers []Layer, handle func(Exchange)) http.Handler {
		e := echo5.New()
		e.Use(func(next echo5.HandlerFunc) echo5.HandlerFunc {
			return func(c *echo5.Context) error {
				c.Set("user", c.Request().Header.Get("User"))
				return next(c)
			}
		})
		for _, l := range layers {
			opts := echomw5.Options{Rules: l.Rules, RuleSet: l.RuleSet, Skip: l.Skip, Headers: l.Headers}
			if l.Denied != nil {
				opts.Denied = func(c *echo5.Context, d core.Decision) error {
					l.Denied(c.Response(), d)
					return nil
				}
			}
			e.Use(echomw5.MustNew(limiter, opts))
		}
		withColons(func(method, path string) {
			e.Add(method, path, func(c *echo5.Context) error {
				d, _ := echomw5.Decision(c)
				handle(Exchange{c.Response(), echomw5.Request(c), d})
				return nil
			})
		})
		return e
	},
}

// withColons registers the routes as gin and echo spell them.
func withColons(register func(method, path string)) {
	for _, route := range routes {
		method, path, _ := strings.Cut(strings.Replace(route, "{id}", ":id", 1), " ")
		if register(method, path); method == http.MethodGet {
			register(http.MethodHead, path)
		}
	}
}
