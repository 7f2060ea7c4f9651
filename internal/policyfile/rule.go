package policyfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// The conditions that a rule's when can name without the application's help.
const (
	Anonymous = "anonymous"
	SignedIn  = "signed_in"
)

// Rule describes one rule of a policy.
type Rule struct {
	// Rule has the fields that need nothing of the application, RefundOn and ResetOn among
	// them. Its When, Key and LimitFor are nil: [File.Build] fills them in.
	gate.Rule
	// Line is where the rule starts.
	Line int
	// When is empty, Anonymous, SignedIn or a name in [Application.Conditions].
	When string
	// KeyParts are what the key is made of.
	KeyParts []KeyPart
	// Joined says that the key is a list, and so a [keyfunc.Join] of its parts.
	Joined bool
	// FoldKey says that each part is trimmed and put in lower case.
	FoldKey bool
	// Plans has the limits by the plan's name in lower case. It is nil if Limit is set.
	Plans map[string]core.Limit

	source map[string]*node // the fields as they were written, for reports
}

var outages = map[string]core.Outage{"fail_local": core.FailLocal, "fail_open": core.FailOpen, "fail_closed": core.FailClosed}

func (r *reader) rule(n *node) Rule {
	rule := Rule{Line: n.line}
	rule.source = r.fields(n, []string{"name", "key"}, fieldReaders{
		"name":        func(n *node) { rule.Name = r.name(n) },
		"routes":      func(n *node) { rule.Routes = r.routes(n) },
		"except":      func(n *node) { rule.Except = r.except(n) },
		"when":        func(n *node) { rule.When = r.when(n) },
		"key":         func(n *node) { rule.KeyParts, rule.Joined = r.keyParts(n), n.kind == list },
		"fold_key":    func(n *node) { rule.FoldKey = choice(r, n, booleans) },
		"limit":       func(n *node) { rule.Limit = r.limit(n) },
		"plans":       func(n *node) { rule.Plans = r.plans(n) },
		"costs":       func(n *node) { rule.Costs = r.costs(n) },
		"refund_on":   func(n *node) { rule.RefundOn = r.statuses(n) },
		"count_on":    func(n *node) { rule.CountOn = r.countOn(n) },
		"queue":       func(n *node) { rule.Queue = r.queue(n) },
		"reset_on":    func(n *node) { rule.ResetOn = r.statuses(n) },
		"shadow":      func(n *node) { rule.Shadow = choice(r, n, booleans) },
		"prefetch":    func(n *node) { rule.Prefetch = r.integer(n, 0, maxCount) },
		"on_outage":   func(n *node) { rule.OnOutage = choice(r, n, outages) },
		"history":     func(n *node) { rule.History = r.history(n) },
		"overflow_of": func(n *node) { rule.OverflowOf, _ = r.text(n) },
	})
	switch limit, plans := rule.source["limit"], rule.source["plans"]; {
	case limit != nil && plans != nil:
		r.report(plans, "the rule also has a limit; keep only one of limit and plans")
	case limit == nil && plans == nil && n.kind == mapping:
		r.report(n, "the rule has neither limit nor plans; add one, such as limit: {type: sliding_window, max: 60, per: 1m}")
	}
	r.tryWhole(n, rule)
	return rule
}

// try asks the gate whether it accepts a rule, filling in what the rule leaves out.
func (r *reader) try(at *node, rule gate.Rule) (accepted bool) {
	rule.Key, rule.OverflowOf = keyfunc.Global(), "" // tryChains has the other links too.
	if rule.Name == "" {
		rule.Name = "sample"
	}
	if rule.Limit == nil {
		rule.Limit = core.Unlimited{}
	}
	_, err := gate.NewRuleSet(rule)
	if err != nil {
		r.relay(at, err)
	}
	return err == nil
}

// tryWhole finds fields that are each valid, but that the gate does not accept together.
// The readers leave out what they have reported, so nothing is reported twice.
func (r *reader) tryWhole(n *node, rule Rule) {
	if rule.Limit != nil {
		r.try(n, rule.Rule)
	}
	rule.Routes, rule.Except, rule.Costs = nil, nil, nil // These do not depend on the plan.
	for _, rule.Limit = range rule.Plans {
		if rule.Limit != nil && !r.try(n, rule.Rule) {
			return
		}
	}
}

func (r *reader) name(n *node) string {
	if name, ok := r.text(n); ok && r.try(n, gate.Rule{Name: name}) {
		return name
	}
	return ""
}

func (r *reader) routes(n *node) (routes []string) {
	if len(n.items()) == 0 {
		r.report(n, "it is empty; list some routes, or remove the field to cover them all")
	}
	for item, route := range r.texts(n) {
		if r.try(item, gate.Rule{Routes: []string{route}}) {
			routes = append(routes, route)
		}
	}
	return routes
}

func (r *reader) except(n *node) (routes []string) {
	for item, route := range r.texts(n) {
		if r.try(item, gate.Rule{Except: []string{route}}) {
			routes = append(routes, route)
		}
	}
	return routes
}

func (r *reader) when(n *node) string {
	name, _ := r.text(n)
	if builtIn, found := lookUp(map[string]bool{Anonymous: true, SignedIn: true}, name); found {
		return builtIn
	}
	return name
}

func (r *reader) plans(n *node) map[string]core.Limit {
	plans := map[string]core.Limit{}
	for _, plan := range r.entries(n, "free: {type: quota, max: 1000, per: month}", strings.ToLower) {
		plans[strings.ToLower(plan.name)] = r.limit(plan)
	}
	return plans
}

func (r *reader) history(n *node) (history core.History) {
	const mostDays = 800
	r.fields(n, []string{"days"}, fieldReaders{
		"days": func(n *node) { history.Days = int(r.integer(n, 1, mostDays)) },
		"zone": func(n *node) { history.Zone = r.zone(n) },
	})
	if history.Days == 0 { // That has been reported.
		return core.History{}
	}
	return history
}

func (r *reader) costs(n *node) map[string]int64 {
	costs := map[string]int64{}
	for _, entry := range r.entries(n, "POST /export: 20", strings.TrimSpace) {
		if cost := r.integer(entry, 0, maxCount); r.try(entry, gate.Rule{Costs: map[string]int64{entry.name: cost}}) {
			costs[entry.name] = cost
		}
	}
	if !r.try(n, gate.Rule{Costs: costs}) { // Two spellings of one route may have different costs.
		return nil
	}
	return costs
}

func (r *reader) queue(n *node) time.Duration {
	if n.text == "0" || n.text == "0s" {
		return 0
	}
	return r.duration(n)
}

// countOn refuses an empty list, which would count every request, and not none.
func (r *reader) countOn(n *node) func(status int) bool {
	if len(n.items()) == 0 {
		r.report(n, "it is empty; list some statuses, such as [404], or remove the field to count every request")
	}
	return r.statuses(n)
}

var statusOrClass = regexp.MustCompile(`^[1-5](\d\d|[xX][xX])$`)

// statuses returns nil for an empty list, so that the response need not be watched.
func (r *reader) statuses(n *node) func(status int) bool {
	var exact, classes []int
	for item, text := range r.texts(n) {
		if !statusOrClass.MatchString(text) {
			r.report(item, fmt.Sprintf("%.40q is not a status; write a list of codes or classes, such as [404, 5xx]", text))
		} else if status, err := strconv.Atoi(text); err == nil {
			exact = append(exact, status)
		} else {
			classes = append(classes, int(text[0]-'0'))
		}
	}
	if len(exact)+len(classes) == 0 {
		return nil
	}
	return func(status int) bool { return slices.Contains(exact, status) || slices.Contains(classes, status/100) }
}
