package gate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/core"
)

// policy is one member of RateLimit-Policy.
type policy struct{ rule, text string }

// addDraft10 adds RateLimit and RateLimit-Policy, which are structured-field lists
// (RFC 9651). A valid Name has no character that would need escaping in them.
func (p *report) addDraft10(d *core.Decision, checks []core.Check) {
	for i, r := range d.Results {
		if r.Shadow || r.Bypassed || r.Max == 0 && r.Allowed {
			continue
		}
		p.policies = slices.DeleteFunc(p.policies, func(outer policy) bool { return outer.rule == r.Name })
		p.policies = append(p.policies, policy{r.Name, fmt.Sprintf(`"%s";q=%d%s`, r.Name, r.Max, policyParameters(checks[i].Limit, r.Window))})
	}
	var members []string
	for _, each := range p.policies {
		members = append(members, each.text)
	}
	p.put(field{name: "Ratelimit-Policy", value: strings.Join(members, ", ")})

	// The parameter t is the time until there is more quota. The draft says that Retry-After
	// should not be earlier than t, so in a denial both give the same wait.
	seconds := wholeSeconds(d.RefillAfter)
	if !d.Allowed {
		seconds = wholeSeconds(d.RetryAfter)
	}
	value := fmt.Sprintf(`"%s";r=%d`, d.Name, d.Remaining)
	if !neverResets(&d.Result) {
		value += ";t=" + strconv.FormatInt(seconds, 10)
	}
	p.put(field{"Ratelimit", value, strictness{!d.Allowed, d.Remaining, seconds}})
}

// longestWindow is where the limiter stops counting the time that a bucket takes to fill.
const longestWindow = 100 * 365 * 24 * time.Hour

// policyParameters returns a limit's unit or its window. A client takes q/w for its rate, so
// a fraction of a second is rounded up, and a window whose length is not known is left out.
func policyParameters(limit core.Limit, window time.Duration) string {
	if is[core.InFlight](limit) {
		return `;qu="concurrent-requests"`
	}
	if window == 0 || window >= longestWindow {
		return ""
	}
	return ";w=" + strconv.FormatInt(wholeSeconds(window), 10)
}
