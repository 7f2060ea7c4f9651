package gate

import (
	"net/http"
	"time"

	"github.com/weir/weir/core"
)

// addPerRule adds the three X-RateLimit headers for each enforced rule. Every character
// of a valid Name is also valid in a header's name.
func (p *report) addPerRule(d *core.Decision, asked time.Time) {
	for i := range d.Results {
		r := &d.Results[i]
		// A rule that failed open, or stands beside a block, was not counted. It must not
		// claim that everything remains.
		blocked := !d.Allowed && d.Used == 0
		uncounted := r.Allowed && (r.Max == 0 || r.Used == 0 && (d.Degraded || blocked))
		if r.Shadow || r.Bypassed || uncounted {
			continue
		}
		p.addXRateLimit(xHeaderNames{
			limit:     http.CanonicalHeaderKey(strictestNames.limit + "-" + r.Name),
			remaining: http.CanonicalHeaderKey(strictestNames.remaining + "-" + r.Name),
			reset:     http.CanonicalHeaderKey(strictestNames.reset + "-" + r.Name),
		}, r, asked)
	}
}
