package weir_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/assert"
	"github.com/weir/weir/internal/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func init() { gin.SetMode(gin.ReleaseMode) }

// layer is one middleware's options, in no framework's terms.
type layer struct {
	rules  []gate.Rule
	skip   func(keyfunc.Request) bool
	denied func(http.ResponseWriter, core.Decision)
}

// exchange is what a handler is given, in no framework's terms.
type exchange struct {
	http.ResponseWriter
	keyfunc.Request
	decision core.Decision
}

// routes are what every app serves. Each framework also sets the user from the User header.
var routes = []string{"GET /a", "POST /login", "GET /u/{id}", "GET /b"}

var frameworks = map[string]func(*core.Limiter, []layer, func(exchange)) http.Handler{
	"nethttp": func(limiter *core.Limiter, layers []layer, handle func(exchange)) http.Handler {
		mux := http.NewServeMux()
		for _, route := range routes {
			mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
				d, _ := nethttp.Decision(r)
				handle(exchange{w, nethttp.Request(r), d})
			})
		}
		var handler http.Handler = mux
		for i := range layers {
			l := layers[len(layers)-1-i]
			opts := nethttp.Options{Rules: l.rules, Skip: l.skip}
			if l.denied != nil {
				opts.Denied = func(w http.ResponseWriter, _ *http.Request, d core.Decision) { l.denied(w, d) }
			}
			handler = nethttp.MustNew(limiter, opts)(handler)
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), "user", r.Header.Get("User")))) //nolint:staticcheck // the key that gin and echo take
		})
	},
	"gin": func(limiter *core.Limiter, layers []layer, handle func(exchange)) http.Handler {
		engine := gin.New()
		engine.Use(func(c *gin.Context) { c.Set("user", c.GetHeader("User")) })
		for _, l := range layers {
			opts := ginmw.Options{Rules: l.rules, Skip: l.skip}
			if l.denied != nil {
				opts.Denied = func(c *gin.Context, d core.Decision) { l.denied(c.Writer, d) } // it does not abort
			}
			engine.Use(ginmw.MustNew(limiter, opts))
		}
		withColons(func(method, path string) {
			engine.Handle(method, path, func(c *gin.Context) {
				d, _ := ginmw.Decision(c)
				handle(exchange{c.Writer, ginmw.Request(c), d})
			})
		})
		return engine
	},
	"echo": func(limiter *core.Limiter, layers []layer, handle func(exchange)) http.Handler {
		e := echo.New()
		e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
			return func(c echo.Context) error {
				c.Set("user", c.Request().Header.Get("User"))
				return next(c)
			}
		})
		for _, l := range layers {
			opts := echomw.Options{Rules: l.rules, Skip: l.skip}
			if l.denied != nil {
				opts.Denied = func(c echo.Context, d core.Decision) error {
					l.denied(c.Response(), d)
					return nil
				}
			}
			e.Use(echomw.MustNew(limiter, opts))
		}
		withColons(func(method, path string) {
			e.Add(method, path, func(c echo.Context) error {
				d, _ := echomw.Decision(c)
				handle(exchange{c.Response(), echomw.Request(c), d})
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

// app is a server under test, on a store whose clock the test moves.
type app struct {
	*redistest.Timed
	t       *testing.T
	limiter *core.Limiter
	log     redistest.Log
	mount   func(*core.Limiter, []layer, func(exchange)) http.Handler
	url     string

	handle  func(exchange)                  // optional
	outer   func(http.Handler) http.Handler // optional
	handled atomic.Int64
	active  sync.WaitGroup // requests that have not yet left the middleware
}

func newApp(t *testing.T, store *redistest.Timed) *app {
	a := &app{Timed: store, t: t}
	var err error
	a.limiter, err = core.New(store.Client, core.Options{Timeout: time.Minute, Logger: a.log.Logger()})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, a.limiter.Close()) })
	return a
}

func (a *app) use(rules ...gate.Rule) { a.stack(layer{rules: rules}) }

func (a *app) stack(layers ...layer) {
	a.serve(a.mount(a.limiter, layers, func(x exchange) {
		if a.handled.Add(1); a.handle != nil {
			a.handle(x)
		}
	}))
}

func (a *app) serve(handler http.Handler) {
	if a.outer != nil {
		handler = a.outer(handler)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.active.Add(1)
		defer a.active.Done()
		defer func() {
			if recover() != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}()
		handler.ServeHTTP(w, r)
	}))
	a.t.Cleanup(server.Close)
	a.url = server.URL
}

type response struct {
	status int
	http.Header
	body string
}

// request builds "METHOD /path body", with headers in pairs.
func (a *app) request(ctx context.Context, line string, headers ...string) *http.Request {
	parts := append(strings.SplitN(line, " ", 3), "")
	r, _ := http.NewRequestWithContext(ctx, parts[0], a.url+parts[1], strings.NewReader(parts[2]))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func send(r *http.Request) response {
	got, err := http.DefaultClient.Do(r)
	if err != nil {
		return response{body: err.Error()}
	}
	defer func() { _ = got.Body.Close() }()
	body, _ := io.ReadAll(got.Body)
	return response{got.StatusCode, got.Header, string(body)}
}

func (a *app) gets(status int, line string, headers ...string) response {
	a.t.Helper()
	got := send(a.request(a.t.Context(), line, headers...))
	assert.Equal(a.t, line+" ("+got.body+")", got.status, status)
	return got
}

// has requires headers, in pairs.
func (r response) has(t *testing.T, headers ...string) {
	t.Helper()
	for i := 0; i < len(headers); i += 2 {
		assert.Equal(t, headers[i], strings.Join(r.Values(headers[i]), ","), headers[i+1])
	}
}

// left returns what remains of a rule that has one key.
func (a *app) left(r gate.Rule) int64 {
	a.t.Helper()
	d, err := a.limiter.Peek(a.t.Context(), core.Check{Name: r.Name, Key: "global", Limit: r.Limit})
	assert.OK(a.t, err)
	return d.Results[0].Remaining
}

func perMinute(name string, n int64) gate.Rule {
	return gate.Rule{Name: name, Key: keyfunc.Global(), Limit: core.SlidingLog{Max: n, Per: time.Minute}}
}

func succeeded(status int) bool { return status < 400 }
