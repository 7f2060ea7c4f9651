package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/policyfile"
)

// ErrUnknownPlan means that no rule of the policy has the plan that was asked for.
var ErrUnknownPlan = errors.New("no rule has the plan")

// logRule is a rule, with what a replay must know beyond its functions.
type logRule struct {
	gate.Rule
	// NotReplayed, if set, says what the rule needs that no log holds.
	NotReplayed string
	// ReadsUser says that the rule's key or its condition depends on who is signed in.
	ReadsUser bool
	// Linked says that it is in a chain, and First names the first link, or else the rule itself.
	Linked bool
	First  string
}

func rulesOf(policy *policyfile.File, plan string) ([]logRule, error) {
	plan = strings.ToLower(plan)
	if known := planNames(policy.Rules...); plan != "" && !slices.Contains(known, plan) {
		return nil, fmt.Errorf("%w %q; the policy's plans are %q", ErrUnknownPlan, plan, known)
	}
	var rules []logRule
	for _, rule := range policy.Rules {
		chain := policy.ChainOf(rule.Name)
		rule = onPlan(rule, plan)
		if reason := chainBeyondLogs(rule, chain, plan); reason != "" {
			rules = append(rules, logRule{Rule: rule.Rule, NotReplayed: reason})
			continue
		}
		rule.Plans, rule.History = nil, core.History{}
		built, err := policy.Build(rule, policyfile.Application{User: byUser})
		if err != nil {
			return nil, err
		}
		keysOnUser := slices.Contains(rule.KeyParts, policyfile.KeyPart{Source: policyfile.User})
		rules = append(rules, logRule{Rule: built, ReadsUser: keysOnUser || chain[0].When != "", First: chain[0].Name, Linked: len(chain) > 1})
	}
	return rules, nil
}

func onPlan(rule policyfile.Rule, plan string) policyfile.Rule {
	if rule.Plans != nil {
		rule.Limit = rule.Plans[plan]
	}
	return rule
}

// chainBeyondLogs is beyondLogs for a rule and for the rest of its chain, without which its verdicts would be wrong.
func chainBeyondLogs(rule policyfile.Rule, chain []*policyfile.Rule, plan string) string {
	reason := beyondLogs(rule)
	for _, link := range chain {
		if reason == "" && beyondLogs(onPlan(*link, plan)) != "" {
			reason = "it is in a chain with " + link.Name + ", which cannot be replayed"
		}
	}
	return reason
}

func planNames(rules ...policyfile.Rule) (names []string) {
	for _, rule := range rules {
		names = slices.AppendSeq(names, maps.Keys(rule.Plans))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// beyondLogs says why no log can drive a rule, or returns "". Whether a log holds a user
// or a header shows only once it has been read.
func beyondLogs(rule policyfile.Rule) string {
	if rule.When != "" && rule.When != policyfile.Anonymous && rule.When != policyfile.SignedIn {
		return fmt.Sprintf("only the application knows the condition %q", rule.When)
	}
	for _, part := range rule.KeyParts {
		switch part.Source {
		case policyfile.Body:
			return fmt.Sprintf("its key is %s, and a log holds no bodies", part)
		case policyfile.Route, policyfile.Param:
			return fmt.Sprintf("its key is %s, and a log holds paths but not the router's templates", part)
		case policyfile.Custom:
			return fmt.Sprintf("only the application knows the key %q", part)
		}
	}
	switch rule.Limit.(type) {
	case nil:
		return "its limit depends on the plan; pass --plan with one of " + strings.Join(planNames(rule), ", ")
	case core.InFlight:
		return "a log does not tell which requests were under way together"
	case core.Blocklist:
		return "a log does not tell whom the application blocked"
	}
	return ""
}
