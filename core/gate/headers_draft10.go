package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/core"
)

// setDraft10 writes RateLimit and RateLimit-Policy, which are structured-field lists
// (RFC 9651). A valid Name has no character that would need escaping in them.
func setDraft10(header http.Header, d *core.Decision, checks []core.Check) {
	var policies []string
	if outer := header.Get("RateLimit-Policy"); outer != "" {
		policies = strings.Split(outer, ", ")
	}
	for i, r := range d.Results {
		if r.Shadow || r.Max == 0 && r.Allowed {
			continue
		}
		name := `"` + r.Name + `";`
		policies = slices.DeleteFunc(policies, func(outer string) bool { return strings.HasPrefix(outer, name) })
		policies = append(policies, name+"q="+strconv.FormatInt(r.Max, 10)+policyParameters(checks[i].Limit, r.Window))
	}
	header.Set("RateLimit-Policy", strings.Join(policies, ", "))

	// The parameter t is the time until there is more quota. The draft says that Retry-After
	// should not be earlier than t, so in a denial both give the same wait.
	seconds := wholeSeconds(d.RefillAfter)
	if !d.Allowed {
		seconds = retrySeconds(d.Result)
	}
	_, outer, _ := strings.Cut(header.Get("RateLimit"), ";r=")
	if remaining, t, found := strings.Cut(outer, ";t="); !found || !outerIsStricter(&d.Result, seconds, remaining, t) {
		header.Set("RateLimit", fmt.Sprintf(`"%s";r=%d;t=%d`, d.Name, d.Remaining, seconds))
	}
}

// longestWindow is where the limiter stops counting the time that a bucket takes to fill.
const longestWindow = 100 * 365 * 24 * time.Hour

// policyParameters returns a limit's unit or its window. A client takes q/w for its rate, so
// a fraction of a second is rounded up, and a window whose length is not known is left out.
func policyParameters(limit core.Limit, window time.Duration) string {
	if _, concurrent := limit.(core.InFlight); concurrent {
		return `;qu="concurrent-requests"`
	}
	if window == 0 || window >= longestWindow {
		return ""
	}
	return ";w=" + strconv.FormatInt(wholeSeconds(window), 10)
}
