package policyfile

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/spelling"
)

// Warnings returns what is valid in the file, but probably not what its author meant.
func (f *File) Warnings() []Problem {
	var r reader
	for i := range f.Rules {
		rule := &f.Rules[i]
		chain := f.ChainOf(rule.Name)
		r.relayAdvice(rule, len(chain) > 1)
		r.warnOfKey(rule, chain[0])
	}
	r.warnOfPlans(f.Rules)
	trustsNobody := f.IP.TrustedHops == 0 && len(f.IP.TrustedProxies) == 0
	if f.IP.Header != "" && trustsNobody {
		r.report(f.source["ip_header"], "the header is never believed; add trusted_proxies or trusted_hops")
	}
	if slices.ContainsFunc(f.Exempt, isEverybody) {
		r.report(f.source["exempt"], "a /0 network exempts every address, so no rule applies to anybody in its family; narrow it")
	} else if i := slices.IndexFunc(f.Exempt, mayHoldProxy); i >= 0 && trustsNobody {
		r.report(f.source["exempt"], fmt.Sprintf("behind a proxy at %.60q, every client would be exempt; "+
			"add trusted_proxies or trusted_hops, unless clients connect directly", f.Exempt[i]))
	}
	if slices.ContainsFunc(f.IP.TrustedProxies, isEverybody) {
		r.report(f.source["trusted_proxies"], "a /0 network lets every client choose its own address; list the proxies, or use trusted_hops")
	}
	return r.problems.sorted()
}

func isEverybody(network string) bool { return strings.HasSuffix(network, "/0") }

// mayHoldProxy reports whether a network has addresses from which a proxy usually connects.
func mayHoldProxy(network string) bool {
	if prefix, err := netip.ParsePrefix(network); err == nil && !prefix.Addr().Is4In6() {
		return slices.ContainsFunc(localRanges, func(local string) bool { return netip.MustParsePrefix(local).Overlaps(prefix) })
	}
	host, _, _ := strings.Cut(network, "/")
	if withoutPort, _, err := net.SplitHostPort(host); err == nil {
		host = withoutPort
	}
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	// The only valid networks that have no address are private and unix.
	return err != nil || addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast()
}

var localRanges = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "169.254.0.0/16", "::1/128", "fc00::/7", "fe80::/10"}

// warnOfPlans reports the plans that a rule lacks and others have.
func (r *reader) warnOfPlans(rules []Rule) {
	rulesWith := map[string][]*Rule{}
	for i := range rules {
		for plan := range rules[i].Plans {
			rulesWith[plan] = append(rulesWith[plan], &rules[i])
		}
	}
	all := slices.Sorted(maps.Keys(rulesWith))
	for _, rule := range rules {
		if rule.Plans == nil {
			continue
		}
		at, outcome := rule.source["plans"], "is answered with 500"
		if rule.Shadow {
			outcome = "is not counted"
		}
		var lacking []string
		for _, plan := range all {
			if rule.Plans[plan] != nil {
				continue
			}
			// Of two spellings, the rarer one is reported.
			switch own := otherSpelling(plan, at.children, rulesWith[plan]); {
			case own == nil:
				lacking = append(lacking, plan)
			case len(rulesWith[strings.ToLower(own.name)]) <= len(rulesWith[plan]):
				r.report(own, fmt.Sprintf("other rules spell it %.40q, and here a request on that plan %s; use one spelling, or add that plan", plan, outcome))
			}
		}
		if len(lacking) > 0 {
			r.report(at, fmt.Sprintf("it lacks %.200s, which other rules have; a request on such a plan %s, so add each, "+
				"with type: unlimited if it has no limit here", strings.Join(lacking, ", "), outcome))
		}
	}
}

// otherSpelling returns the entry whose name is nearly plan, or nil. Two names that one rule
// has side by side, such as tier1 and tier2, are different plans.
func otherSpelling(plan string, entries []*node, rulesWithPlan []*Rule) *node {
	for _, entry := range entries {
		hasBoth := func(rule *Rule) bool { return rule.Plans[strings.ToLower(entry.name)] != nil }
		if spelling.Distance(entry.name, plan) <= 2 && !slices.ContainsFunc(rulesWithPlan, hasBoth) {
			return entry
		}
	}
	return nil
}

// warnOfKey judges a key by the first link of its chain, which says where it is asked for.
func (r *reader) warnOfKey(rule, first *Rule) {
	at, where := rule.source["key"], ""
	if first != rule {
		where = " to " + first.Name
	}
	for _, part := range rule.KeyParts {
		switch {
		case part.Source == User && first.When == Anonymous:
			r.report(at, "anonymous requests have no user, so the rule can never count one; use key: ip, or when: signed_in")
		case part.Source == User && first.When == "" && !rule.Shadow:
			r.report(at, "a request with no user is answered with 400; add when: signed_in"+where+", unless such requests never get this far")
		case part.Source == Body && len(first.Routes) == 0:
			r.report(at, "every request without this field is answered with 400; add the routes that have it"+where)
		}
	}
	namesAccount := func(part KeyPart) bool { return part.Source != IP && part.Source != Global && part.Source != Route }
	if rule.CountOn != nil && !rule.CountOn(http.StatusNotFound) && rule.CountOn(http.StatusUnauthorized) && slices.ContainsFunc(rule.KeyParts, namesAccount) {
		r.report(rule.source["count_on"], "guesses that are sent together all pass before the first is counted; for a login use refund_on")
	}
	lock, _ := rule.Limit.(core.Lockout)
	if lock.MaxLockFor > 0 && !slices.ContainsFunc(rule.KeyParts, func(part KeyPart) bool { return part.Source == IP || part.Source == User || part.Source == Custom }) {
		r.report(at, "anyone can earn ever longer locks for this key; add ip to it")
	}
	if rule.ResetOn != nil && !slices.ContainsFunc(rule.KeyParts, namesAccount) {
		fix := "use refund_on"
		if rule.CountOn != nil {
			fix = "remove it"
		}
		r.report(rule.source["reset_on"], "the key names no account, so a success with any account clears the count; "+fix)
	}
}

// relayAdvice reports the gate's advice on a rule, and what each of its plans adds to that.
func (r *reader) relayAdvice(rule *Rule, linked bool) {
	judged := rule.Rule
	if linked { // A cost above its capacity goes to the next link.
		judged.Limit = nil
	}
	general := judged.Advice()
	for _, advice := range general {
		r.report(rule.placeOf(advice), advice.Problem)
	}
	if linked {
		return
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
