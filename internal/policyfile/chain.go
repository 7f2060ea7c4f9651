package policyfile

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// ChainOf returns the links of a rule's chain, from the first. A rule with no chain is its only link.
func (f *File) ChainOf(name string) []*Rule {
	find := func(is func(*Rule) bool) *Rule {
		for i := range f.Rules {
			if is(&f.Rules[i]) {
				return &f.Rules[i]
			}
		}
		return nil
	}
	link := find(func(r *Rule) bool { return r.Name == name })
	for link.OverflowOf != "" {
		link = find(func(r *Rule) bool { return r.Name == link.OverflowOf })
	}
	var chain []*Rule
	for ; link != nil; link = find(func(r *Rule) bool { return r.OverflowOf == link.Name }) {
		chain = append(chain, link)
	}
	return chain
}

// tryChains asks the gate whether the rules make valid chains, on each plan. It waits until each rule
// is valid, since one mistake would otherwise break a chain as well.
func (r *reader) tryChains(at *node, rules []Rule) {
	if len(r.problems) > 0 || !slices.ContainsFunc(rules, func(rule Rule) bool { return rule.OverflowOf != "" }) {
		return
	}
	samples := make([]gate.Rule, len(rules))
	for i, rule := range rules {
		samples[i] = rule.Rule
		samples[i].Key, samples[i].Limit = keyfunc.Global(), rule.leastFitForAChain()
		if rule.When != "" {
			samples[i].When = func(keyfunc.Request) bool { return true }
		}
	}
	_, err := gate.NewRuleSet(samples...)
	if bad, ok := errors.AsType[*core.FieldError](err); ok {
		source := rules[slices.IndexFunc(rules, func(rule Rule) bool { return rule.Name == bad.Name })].source
		r.report(cmp.Or(source[snakeCase(bad.Field)], source["plans"], at), "it "+bad.Problem)
	} else if bad, ok := errors.AsType[*gate.FieldError](err); ok {
		r.report(at, bad.Problem)
	}
}

// leastFitForAChain returns the rule's limit, or that of a plan which cannot be a link if there is one.
func (rule *Rule) leastFitForAChain() core.Limit {
	limit := rule.Limit
	for _, plan := range slices.Sorted(maps.Keys(rule.Plans)) {
		limit = rule.Plans[plan]
		// The types that can be links are those that can have a history.
		if (core.Check{Name: "sample", Key: "sample", Limit: limit, History: core.History{Days: 1}}).Validate() != nil {
			break
		}
	}
	return limit
}
