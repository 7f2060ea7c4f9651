package nethttp

import (
	"context"
	"net/http"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// decided is the context that carries a verdict to the handler. It also holds the
// copy of the request that uses this context, so that the two take one allocation.
type decided struct {
	context.Context
	request http.Request
	verdict *gate.Verdict
}

// routerKey is the context key for the innermost handler that has Options.Route.
type routerKey struct{}

func (d *decided) Value(key any) any {
	if key == gate.VerdictKey {
		return d.verdict
	}
	return d.Context.Value(key)
}

func withVerdict(r *http.Request, v *gate.Verdict, by *handler) *http.Request {
	d := &decided{Context: r.Context(), verdict: v}
	if by.template != nil {
		d.Context = context.WithValue(d.Context, routerKey{}, by)
	}
	d.request = *r.WithContext(d)
	return &d.request
}

// handBack copies two fields from the handler's copy of the request to the original.
// Outer metrics middleware reads Pattern, and the server needs MultipartForm to remove
// the form's temporary files.
func handBack(inner, outer *http.Request) {
	if inner.Pattern != outer.Pattern || inner.MultipartForm != outer.MultipartForm {
		outer.Pattern, outer.MultipartForm = inner.Pattern, inner.MultipartForm
	}
}

// Decision returns the decision of the innermost middleware that made one.
func Decision(r *http.Request) (core.Decision, bool) {
	if v, ok := r.Context().Value(gate.VerdictKey).(*gate.Verdict); ok {
		return v.Decision, true
	}
	return core.Decision{}, false
}

// Request returns r as key functions see it, for [gate.Rule.Check] in a handler.
func Request(r *http.Request) keyfunc.Request {
	if h, ok := r.Context().Value(routerKey{}).(*handler); ok {
		return h.request(r)
	}
	return keyfunc.NewRequest(r, r.Pattern, nil)
}
