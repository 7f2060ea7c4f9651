// Package apptest runs the middleware of each framework behind a real HTTP server,
// so that one test can be written for all of them.
package apptest

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// App is a server under test, on a store whose clock the test moves.
type App struct {
	*redistest.Timed
	t       *testing.T
	Limiter *core.Limiter
	Log     redistest.Log
	Mount   Mount // needed by Use and Stack
	url     string

	Handle  func(Exchange)                  // optional
	Outer   func(http.Handler) http.Handler // optional
	Handled atomic.Int64                    // requests that reached the handler
	Active  sync.WaitGroup                  // requests that have not yet left the middleware
}

// New returns an app that serves nothing until Use, Stack or Serve is called.
func New(t *testing.T, store *redistest.Timed) *App {
	a := &App{Timed: store, t: t}
	var err error
	a.Limiter, err = core.New(store.Client, core.Options{Timeout: time.Minute, Logger: a.Log.Logger()})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, a.Limiter.Close()) })
	return a
}

// Use serves the routes behind one middleware with the rules.
func (a *App) Use(rules ...gate.Rule) { a.Stack(Layer{Rules: rules}) }

// Stack serves the routes behind one middleware for each layer.
func (a *App) Stack(layers ...Layer) {
	a.Serve(a.Mount(a.Limiter, layers, func(x Exchange) {
		if a.Handled.Add(1); a.Handle != nil {
			a.Handle(x)
		}
	}))
}

// Serve starts a server on loopback, which answers a panic with 500.
func (a *App) Serve(handler http.Handler) {
	if a.Outer != nil {
		handler = a.Outer(handler)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.Active.Add(1)
		defer a.Active.Done()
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

// Left returns what remains of a rule that has one key.
func (a *App) Left(r gate.Rule) int64 {
	a.t.Helper()
	d, err := a.Limiter.Peek(a.t.Context(), core.Check{Name: r.Name, Key: "global", Limit: r.Limit})
	assert.OK(a.t, err)
	return d.Results[0].Remaining
}
