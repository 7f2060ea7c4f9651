package gate

import (
	"net/http"

	"github.com/weir/weir/core"
	"github.com/weir/weir/keyfunc"
)

// mayHoldGuess reports whether a request has any place for a password.
func mayHoldGuess(r *http.Request) bool {
	_, _, basic := r.BasicAuth()
	return basic || r.ContentLength != 0 || r.URL.RawQuery != ""
}

// mayBePage reports whether a request has no body and a query that names no account, as "/login?next=/" has.
func (r *rule) mayBePage(req keyfunc.Request, key string) bool {
	if req.HTTP.ContentLength != 0 {
		return false
	}
	bare, address := *req.HTTP, *req.HTTP.URL
	address.RawQuery = ""
	bare.URL, bare.Form, req.HTTP = &address, nil, &bare
	var check core.Check
	return r.fill(&req, &check, r.everyMethod) == nil && check.Key == key
}

// doubt makes a check that was reached by another method give its charge back when the status shows
// that the rule's handler did not serve the request.
func (a *application) doubt(reached reach, req *keyfunc.Request) {
	var elsewhere func(status int) bool
	switch {
	case reached == beside && a.rule.mayBePage(*req, a.check.Key):
		elsewhere = func(status int) bool { return status < http.StatusBadRequest }
	case isBilled(a.check):
		// Behind a route, a 404 may be the very answer that is sold.
		elsewhere = func(status int) bool {
			return status == http.StatusMethodNotAllowed || status == http.StatusNotFound && reached == unrouted
		}
	default:
		return
	}
	refundOn := a.refundOn
	a.refundOn = func(status int) bool { return elsewhere(status) || refundOn != nil && refundOn(status) }
}
