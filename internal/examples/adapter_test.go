package examples_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// Context and Handler stand in for those of a framework.
type (
	Context struct {
		Writer  http.ResponseWriter
		Request *http.Request
		Route   string
		Params  map[string]string
		Values  map[any]any
	}
	Handler func(*Context) error
)

// router shows key functions what the framework knows of a request.
type router struct{ c *Context }

func (r router) Value(key any) any        { return r.c.Values[key] }
func (r router) Param(name string) string { return r.c.Params[name] }

// Limit returns the middleware.
func Limit(g *gate.Gate, next Handler) Handler {
	return func(c *Context) error {
		v := g.Admit(keyfunc.NewRequest(c.Request, c.Route, router{c}), c.Writer.Header())
		if v.Decided {
			c.Values[gate.VerdictKey] = new(v)
		}
		if v.Status != 0 {
			v.Refuse(c.Writer)
			return nil
		}
		return v.Serve(&c.Writer, func() error { return next(c) }, unsent)
	}
}

// unsent returns the status that the framework gives a handler that has sent nothing.
func unsent(err error) int {
	if err != nil {
		return 0 // Only the application's error handler knows.
	}
	return http.StatusOK
}

func (r router) Dispatch(keyfunc.Request, string) keyfunc.Dispatch { return keyfunc.OwnRoute }

func Example_adapter() {
	g, err := gate.New(newLimiter(), gate.Options{Rules: []gate.Rule{{
		Name: "login", Key: keyfunc.IP(), Limit: core.Lockout{Max: 2, Per: time.Minute, LockFor: time.Minute},
		RefundOn: func(status int) bool { return status == http.StatusOK },
	}}})
	if err != nil {
		panic(err)
	}
	login := Limit(g, func(c *Context) error {
		if c.Request.FormValue("password") != "right" {
			c.Writer.WriteHeader(http.StatusUnauthorized)
		}
		return nil
	})
	framework := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := login(&Context{Writer: w, Request: r, Route: "/login", Values: map[any]any{}}); err != nil {
			fmt.Println(err)
		}
	})
	repeat(3, framework, "", "POST /login?password=right")
	repeat(3, framework, "", "POST /login?password=wrong")
	// Output:
	// [200 200 200]
	// [401 401 429]
}
