// Package echomw is rate-limiting middleware for echo v4. For echo v5, import echomw/v5.
package echomw

import (
	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// Rule is one limit on some requests.
type Rule = gate.Rule

// Options configures the middleware.
type Options struct {
	_ struct{}

	// Rules are the limits. All that apply to a request are decided together.
	Rules []Rule
	// RuleSet holds rules that can be replaced while the server runs. Set it instead of Rules.
	RuleSet *gate.RuleSet
	// Skip, if set, exempts the requests that it accepts from every rule.
	Skip func(keyfunc.Request) bool
	// Headers chooses the rate-limit headers. The default is [gate.XRateLimit].
	Headers gate.Headers
	// Denied, if set, answers in place of the 429. The headers are already set.
	Denied func(echo.Context, core.Decision) error
}

// New returns middleware that applies the rules. Add it with Use, not Pre, where
// no route is known yet. It refuses a request by returning an [*echo.HTTPError],
// so that the application's error handler and logger see it. A gRPC or Connect call
// is answered directly instead, since its client could not read that handler's answer.
//
// An error from New names the rule and the field at fault.
func New(limiter *core.Limiter, opts Options) (echo.MiddlewareFunc, error) {
	g, err := gate.New(limiter, gate.Options{Rules: opts.Rules, RuleSet: opts.RuleSet, Skip: opts.Skip, Headers: opts.Headers})
	if err != nil {
		return nil, err
	}
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			v := g.Admit(Request(c), c.Response().Header())
			if v.Decided {
				c.Set(gate.VerdictKey, &v)
			}
			switch {
			case v.Denied() && opts.Denied != nil:
				return opts.Denied(c, v.Decision)
			case v.Status != 0 && v.IsRPC():
				v.Refuse(c.Response())
				return nil
			case v.Status != 0:
				return echo.NewHTTPError(v.Status, v.Detail)
			default:
				response := c.Response()
				return v.Serve(&response.Writer, func() error { return next(c) }, func(err error) int { return pendingStatus(response, err) })
			}
		}
	}, nil
}

// MustNew is [New] for rules that are fixed in the program. It panics on an error.
func MustNew(limiter *core.Limiter, opts Options) echo.MiddlewareFunc {
	middleware, err := New(limiter, opts)
	if err != nil {
		panic(err)
	}
	return middleware
}

// pendingStatus returns the status of a response that is not yet written, or zero
// if only the error handler knows it.
func pendingStatus(response *echo.Response, err error) int {
	if err == nil {
		return response.Status
	}
	// This follows echo's default error handler, which does not unwrap errors, and which
	// answers with Internal instead if that is an HTTPError too.
	if bare, ok := err.(*echo.HTTPError); ok && bare != nil { //nolint:errorlint // as above
		if _, replaced := bare.Internal.(*echo.HTTPError); !replaced { //nolint:errorlint // as above
			return bare.Code
		}
	}
	return 0
}

// Decision returns the decision of the innermost middleware that made one.
func Decision(c echo.Context) (core.Decision, bool) {
	if v, ok := c.Get(gate.VerdictKey).(*gate.Verdict); ok {
		return v.Decision, true
	}
	return core.Decision{}, false
}

// Request returns c as key functions see it, for [gate.Rule.Check] in a handler.
func Request(c echo.Context) keyfunc.Request {
	template := c.Path()
	if hasWrongMethod(c) {
		template = ""
	}
	req := keyfunc.NewRequest(c.Request(), template, router{c})
	req.KeyMethod = "" // echo matches by method, even if Request.Pattern has the same text.
	return req
}

type router struct{ echo.Context }

func (r router) Value(key any) any {
	if name, ok := key.(string); ok {
		return r.Get(name)
	}
	return nil
}
