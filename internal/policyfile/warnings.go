package policyfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/core/gate"
)

// Warnings returns what is valid in the file, but probably not what its author meant.
func (f *File) Warnings() []Problem {
	var r reader
	for i := range f.Rules {
		rule := &f.Rules[i]
		r.relayAdvice(rule)
		r.warnOfKey(rule)
	}
	if f.IP.Header != "" && f.IP.TrustedHops == 0 && len(f.IP.TrustedProxies) == 0 {
		r.report(f.source["ip_header"], "the header is never believed; add trusted_proxies or trusted_hops")
	}
	if slices.ContainsFunc(f.Exempt, isEverybody) {
		r.report(f.source["exempt"], "a /0 network exempts every address, so no rule applies to anybody in its family; narrow it")
	}
	if slices.ContainsFunc(f.IP.TrustedProxies, isEverybody) {
		r.report(f.source["trusted_proxies"], "a /0 network lets every client choose its own address; list the proxies, or use trusted_hops")
	}
	return r.problems.sorted()
}

func isEverybody(network string) bool { return strings.HasSuffix(network, "/0") }

func (r *reader) warnOfKey(rule *Rule) {
	at := rule.source["key"]
	for _, part := range rule.KeyParts {
		switch {
		case part.Source == User && rule.When == Anonymous:
			r.report(at, "anonymous requests have no user, so the rule can never count one; use key: ip, or when: signed_in")
		case part.Source == User && rule.When == "" && !rule.Shadow:
			r.report(at, "a request with no user is answered with 400; add when: signed_in, unless such requests never get this far")
		case part.Source == Body && len(rule.Routes) == 0:
			r.report(at, "every request without this field is answered with 400; add the routes that have it")
		}
	}
	namesAccount := func(part KeyPart) bool { return part.Source != IP && part.Source != Global && part.Source != Route }
	if rule.ResetOn != nil && !slices.ContainsFunc(rule.KeyParts, namesAccount) {
		r.report(rule.source["reset_on"], "the key names no account, so a success with any account clears the count; use refund_on")
	}
}

// relayAdvice reports the gate's advice on a rule, and what each of its plans adds to that.
func (r *reader) relayAdvice(rule *Rule) {
	general := rule.Advice()
	for _, advice := range general {
		r.report(rule.placeOf(advice), advice.Problem)
	}
	for _, plan := range slices.Sorted(maps.Keys(rule.Plans)) {
		onPlan := rule.Rule
		onPlan.Limit = rule.Plans[plan]
		for _, advice := range onPlan.Advice() {
			if !slices.Contains(general, advice) {
				r.report(rule.placeOf(advice), fmt.Sprintf("on the plan %s, %s", plan, advice.Problem))
			}
		}
	}
}

// placeOf returns the entry that some advice is about, or else its field.
func (rule *Rule) placeOf(advice gate.FieldError) *node {
	field := rule.source[snakeCase(advice.Field)]
	for _, entry := range field.children {
		if cmp.Or(entry.name, entry.text) == advice.Entry {
			return entry
		}
	}
	return field
}
