package gate

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/core"
)

// Headers chooses the rate-limit headers of allowed and denied responses. Combine
// flags with |. Retry-After is sent whatever they say.
type Headers uint

const (
	// XRateLimit sends X-RateLimit-Limit, X-RateLimit-Remaining and
	// X-RateLimit-Reset (in Unix seconds, rounded up) for the strictest rule.
	XRateLimit Headers = 1 << iota
	// IETFDraft10 sends RateLimit for the strictest rule and RateLimit-Policy for
	// each, as in draft-ietf-httpapi-ratelimit-headers-10.
	IETFDraft10
	// NoHeaders sends none, and cannot be combined.
	NoHeaders
	// PerRule sends X-RateLimit-Limit-<Name>, X-RateLimit-Remaining-<Name> and
	// X-RateLimit-Reset-<Name> for each enforced rule, with values as in XRateLimit.
	PerRule
)

func (h Headers) withDefault() (Headers, error) {
	if h != NoHeaders && h&^(XRateLimit|IETFDraft10|PerRule) != 0 {
		return 0, badOption("Headers", "Headers must be any of XRateLimit, IETFDraft10 and PerRule, or NoHeaders alone")
	}
	return cmp.Or(h, XRateLimit), nil
}

// set writes the headers for a decision. asked is the time just before Allow was called.
func (h Headers) set(header http.Header, d *core.Decision, checks []core.Check, asked time.Time) {
	if h&PerRule != 0 {
		setPerRule(header, d, asked)
	}
	if d.Allowed && d.Max == 0 {
		return
	}
	if h&XRateLimit != 0 {
		setXRateLimit(header, strictestNames, &d.Result, asked)
	}
	if h&IETFDraft10 != 0 {
		setDraft10(header, d, checks)
	}
}

// xHeaderNames are in net/http's canonical form, so they can index the header map directly.
type xHeaderNames struct{ limit, remaining, reset string }

var strictestNames = xHeaderNames{"X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"}

func setXRateLimit(header http.Header, names xHeaderNames, r *core.Result, asked time.Time) {
	reset := wholeSeconds(time.Duration(asked.UnixMicro())*time.Microsecond + r.ResetAfter)
	if outer := header[names.remaining]; len(outer) > 0 && outerIsStricter(r, reset, outer[0], header.Get(names.reset)) {
		return
	}
	values := []string{strconv.FormatInt(r.Max, 10), strconv.FormatInt(r.Remaining, 10), strconv.FormatInt(reset, 10)}
	header[names.limit], header[names.remaining], header[names.reset] = values[0:1:1], values[1:2:2], values[2:]
}

// outerIsStricter reports whether the headers that an outer middleware has already set
// should stay. They do if they show less remaining than r, or as much and a later reset.
// A denial always replaces them.
func outerIsStricter(r *core.Result, reset int64, outerRemaining, outerReset string) bool {
	remaining, err := strconv.ParseInt(outerRemaining, 10, 64)
	if err != nil || !r.Allowed {
		return false
	}
	later, _ := strconv.ParseInt(outerReset, 10, 64)
	return remaining < r.Remaining || remaining == r.Remaining && later > reset
}

func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

func retrySeconds(r core.Result) int64 { return max(wholeSeconds(r.RetryAfter), 1) }
