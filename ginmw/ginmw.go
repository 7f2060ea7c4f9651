// Package ginmw is rate-limiting middleware for gin.
package ginmw

import (
	"github.com/gin-gonic/gin"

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
	// Denied, if set, writes the response in place of the 429. The headers are
	// already set, and the chain is aborted whatever it does.
	Denied func(*gin.Context, core.Decision)
}

// New returns middleware that applies the rules, for an engine, a group or one
// route. An error names the rule and the field at fault.
func New(limiter *core.Limiter, opts Options) (gin.HandlerFunc, error) {
	g, err := gate.New(limiter, gate.Options{Rules: opts.Rules, RuleSet: opts.RuleSet, Skip: opts.Skip, Headers: opts.Headers})
	if err != nil {
		return nil, err
	}
	return func(c *gin.Context) {
		v := g.Admit(Request(c), c.Writer.Header())
		if v.Decided {
			c.Set(gate.VerdictKey, &v)
		}
		if v.Status == 0 {
			serve(c, &v)
			return
		}
		c.Abort()
		if v.Denied() && opts.Denied != nil {
			c.Status(v.Status)
			opts.Denied(c, v.Decision)
			return
		}
		v.Refuse(c.Writer)
	}, nil
}

// MustNew is [New] for rules that are fixed in the program. It panics on an error.
func MustNew(limiter *core.Limiter, opts Options) gin.HandlerFunc {
	middleware, err := New(limiter, opts)
	if err != nil {
		panic(err)
	}
	return middleware
}

// Decision returns the decision of the innermost middleware that made one.
func Decision(c *gin.Context) (core.Decision, bool) {
	value, _ := c.Get(gate.VerdictKey)
	if v, ok := value.(*gate.Verdict); ok {
		return v.Decision, true
	}
	return core.Decision{}, false
}

// Request returns c as key functions see it, for [gate.Rule.Check] in a handler.
func Request(c *gin.Context) keyfunc.Request {
	req := keyfunc.NewRequest(c.Request, c.FullPath(), router{c})
	req.KeyMethod = "" // gin matches by method, even if an outer ServeMux has set the same Pattern.
	return req
}

type router struct{ *gin.Context }

func (r router) Value(key any) any {
	value, _ := r.Get(key)
	return value
}
