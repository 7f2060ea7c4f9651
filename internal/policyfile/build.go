package policyfile

import (
	"fmt"
	"strings"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// Application is what only a program can supply. Its fields are those of policy.Options.
type Application struct {
	User       keyfunc.Func
	Plan       func(keyfunc.Request) (string, error)
	Keys       map[string]keyfunc.Func
	Conditions map[string]func(keyfunc.Request) bool
}

// Build returns the gate's form of one of the file's rules, with the file's exemptions in
// its When. The error is [Problems], and says what the rule needs that app does not supply.
func (f *File) Build(rule Rule, app Application) (gate.Rule, error) {
	var r reader
	built := r.build(f, &rule, app)
	return built, r.problems.asError()
}

func (r *reader) build(f *File, rule *Rule, app Application) gate.Rule {
	built := rule.Rule
	if rule.OverflowOf == "" {
		built.When = unless(f.isExempt, r.condition(rule, app))
	}
	parts := make([]keyfunc.Func, len(rule.KeyParts))
	for i, part := range rule.KeyParts {
		if parts[i] = r.keyFunc(f, rule.source["key"], part, app); rule.FoldKey {
			parts[i] = keyfunc.Map(parts[i], trimmedLower)
		}
	}
	if built.Key = keyfunc.Join(parts...); len(parts) == 1 && !rule.Joined {
		built.Key = parts[0]
	}
	if rule.Plans != nil {
		if app.Plan == nil {
			r.report(rule.source["plans"], "the application does not say which plan a request is on; set Options.Plan")
		}
		built.LimitFor = limitByPlan(rule.Plans, app.Plan)
	}
	return built
}

func trimmedLower(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func unless(exempt, when func(keyfunc.Request) bool) func(keyfunc.Request) bool {
	if exempt == nil {
		return when
	}
	return func(req keyfunc.Request) bool { return !exempt(req) && (when == nil || when(req)) }
}

const needsUser = "the application does not say who is signed in; set Options.User"

func (r *reader) condition(rule *Rule, app Application) func(keyfunc.Request) bool {
	at, custom := rule.source["when"], app.Conditions[rule.When]
	switch builtIn := rule.When == Anonymous || rule.When == SignedIn; {
	case rule.When == "":
		return nil
	case builtIn && custom != nil:
		r.report(at, fmt.Sprintf("%s is built in; rename the entry in Options.Conditions", rule.When))
	case builtIn && app.User == nil:
		r.report(at, needsUser)
	case builtIn:
		hasUser, wantsUser := keyfunc.Has(app.User), rule.When == SignedIn
		return func(req keyfunc.Request) bool { return hasUser(req) == wantsUser }
	case custom == nil:
		r.report(at, fmt.Sprintf("%.40q is not a condition; use anonymous, signed_in or a name in Options.Conditions (%s)", rule.When, supplied(app.Conditions)))
	}
	return custom
}

var keyFuncs = map[Source]func(name string) keyfunc.Func{
	Route:  func(string) keyfunc.Func { return keyfunc.Route() },
	Global: func(string) keyfunc.Func { return keyfunc.Global() },
	Bearer: func(string) keyfunc.Func { return keyfunc.Bearer() },
	Header: keyfunc.Header, Query: keyfunc.Query, Param: keyfunc.Param, Body: keyfunc.Body,
}

func (r *reader) keyFunc(f *File, at *node, part KeyPart, app Application) keyfunc.Func {
	custom := app.Keys[part.String()]
	switch {
	case part.Source == Custom:
		if custom == nil {
			r.report(at, fmt.Sprintf("%.40q is not a key; use one of %s, or a name in Options.Keys (%s)", part.Name, builtInKeys, supplied(app.Keys)))
		}
		return custom
	case custom != nil:
		r.report(at, fmt.Sprintf("%s is built in; rename the entry in Options.Keys", part))
		return nil
	case part.Source == IP:
		return f.byIP
	case part.Source == User:
		if app.User == nil {
			r.report(at, needsUser)
		}
		return app.User
	}
	return keyFuncs[part.Source](part.Name)
}

func supplied[T any](names map[string]T) string {
	if len(names) == 0 {
		return "it has none"
	}
	return "it has " + listed(names)
}

func limitByPlan(plans map[string]core.Limit, planOf func(keyfunc.Request) (string, error)) func(keyfunc.Request) (core.Limit, error) {
	return func(req keyfunc.Request) (core.Limit, error) {
		plan, err := planOf(req)
		if err != nil {
			return nil, err
		}
		limit, found := plans[strings.ToLower(plan)]
		if !found {
			return nil, fmt.Errorf("the policy has no plan %.40q; add it to the rule's plans (%s)", plan, supplied(plans))
		}
		return limit, nil
	}
}
