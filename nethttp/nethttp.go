// Package nethttp is rate-limiting middleware for net/http, and for routers built
// on it, such as chi. It answers gRPC, gRPC-Web and Connect calls in their own protocol.
package nethttp

import (
	"net/http"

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
	// Denied, if set, writes the response, status included, in place of the 429.
	// The headers are already set. It answers RPC calls too.
	Denied func(http.ResponseWriter, *http.Request, core.Decision)
	// Route returns the template that will serve a request, or "" if none will.
	// It is for routers other than [http.ServeMux].
	Route func(*http.Request) string
}

// New returns middleware that applies the rules. Wrap a whole [http.ServeMux], or
// single handlers in it. An error names the rule and the field at fault.
func New(limiter *core.Limiter, opts Options) (func(http.Handler) http.Handler, error) {
	g, err := gate.New(limiter, gate.Options{Rules: opts.Rules, RuleSet: opts.RuleSet, Skip: opts.Skip, Headers: opts.Headers})
	if err != nil {
		return nil, err
	}
	return func(next http.Handler) http.Handler {
		return &handler{gate: g, denied: opts.Denied, template: opts.Route, next: next}
	}, nil
}

// MustNew is [New] for rules that are fixed in the program. It panics on an error.
func MustNew(limiter *core.Limiter, opts Options) func(http.Handler) http.Handler {
	middleware, err := New(limiter, opts)
	if err != nil {
		panic(err)
	}
	return middleware
}

type handler struct {
	gate     *gate.Gate
	denied   func(http.ResponseWriter, *http.Request, core.Decision)
	template func(*http.Request) string
	next     http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := h.gate.Admit(h.request(r), w.Header())
	if v.Decided {
		outer := r
		r = withVerdict(r, &v, h)
		defer handBack(r, outer)
	}
	switch {
	case v.Denied() && h.denied != nil:
		h.denied(w, r, v.Decision)
	case v.Status != 0:
		v.Refuse(w)
	default:
		given := w
		_ = v.Serve(&given, func() error {
			h.next.ServeHTTP(given, r)
			return nil
		}, func(error) int { return unwrittenStatus(w) })
	}
}
