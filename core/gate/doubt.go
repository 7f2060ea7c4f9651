package gate

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/core"
	"github.com/weir/weir/keyfunc"
)

// A guess must use the field that the handler reads, and a link to the page has no such field.
var secretField = regexp.MustCompile(`(?i)pass|pw|secret|code|otp|(^|[^a-z])pin`)

// mayHoldGuess reports whether the request has a body, Basic credentials, or a query field or a path
// parameter that is named like a secret.
func (t *target) mayHoldGuess() bool {
	r := t.request.HTTP
	if _, _, basic := r.BasicAuth(); basic || r.ContentLength != 0 {
		return true
	}
	names := slices.Collect(maps.Keys(r.URL.Query()))
	for segment := range strings.SplitSeq(t.template, "/") {
		if strings.HasPrefix(segment, "{") {
			names = append(names, segment)
		}
	}
	return slices.ContainsFunc(names, secretField.MatchString)
}

// doubt says which statuses show that a request, which only may have had a rule's route, was turned away.
// The values go from fewest to most.
type doubt uint8

const (
	noDoubt doubt = iota
	wrongMethod
	wrongMethodOrPath
)

// doubtOf returns the doubt about a check for a route with a method, or none. Other limits keep their
// charge, since they are there to slow down such requests too.
func (t *target) doubtOf(check core.Check, method string) doubt {
	switch {
	case isBilled(check) && t.lacksRoute(method): // Behind a route, a 404 may be the very answer that is sold.
		return wrongMethodOrPath
	case isBilled(check), is[core.Lockout](check.Limit):
		return wrongMethod
	default:
		return noDoubt
	}
}

// lacksRoute reports whether the router shows that the request does not take a method's route.
func (t *target) lacksRoute(method string) bool {
	d := t.request.Dispatch(cmp.Or(method, t.request.HTTP.Method))
	return d == keyfunc.NoRoute || d == keyfunc.Leftover || d == keyfunc.OwnRoute && t.template == ""
}

func (d doubt) turnedAway(status int) bool {
	return d >= wrongMethod && status == http.StatusMethodNotAllowed || d == wrongMethodOrPath && status == http.StatusNotFound
}
