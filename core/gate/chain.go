package gate

import (
	"fmt"
	"slices"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/keyfunc"
)

// validateLink refuses the fields that a rule takes from the first link of its chain.
func (r *Rule) validateLink() error {
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"Routes", len(r.Routes) > 0}, {"Except", len(r.Except) > 0}, {"When", r.When != nil}, {"Costs", len(r.Costs) > 0},
		{"Cost", r.Cost != nil}, {"RefundOn", r.RefundOn != nil}, {"ResetOn", r.ResetOn != nil},
	} {
		if field.set && r.OverflowOf != "" {
			problem := fmt.Sprintf("is set, but a rule that takes the overflow of %.70q follows the first link of its chain; set it there", r.OverflowOf)
			return &core.FieldError{Name: r.Name, Field: field.name, Problem: problem}
		}
	}
	return nil
}

// linkUp gives the first rule of each chain the rest of its links.
func linkUp(rules []rule) error {
	links := make([]counter.Link, len(rules))
	for i := range rules {
		r := &rules[i]
		kind := counter.KindOf(core.Describe(r.sampleLimit()).Type)
		links[i] = counter.Link{Name: r.Name, OverflowOf: r.OverflowOf, Kind: kind, Shadow: r.Shadow, Prefetch: r.Prefetch > 0, Deferred: r.CountOn != nil}
	}
	chains, fault := counter.Chains(links)
	if fault != nil {
		return ofRule(&core.FieldError{Name: fault.Name, Field: fault.Field, Problem: fault.Problem})
	}
	for _, chain := range chains {
		for _, i := range chain[1:] {
			rules[chain[0]].links = append(rules[chain[0]].links, &rules[i])
		}
	}
	return nil
}

// fillLinks adds the checks of the links that follow a rule. An error is that link's.
func (r *rule) fillLinks(req *keyfunc.Request, a *application) error {
	for _, link := range r.links {
		var check core.Check
		if err := link.fill(req, &check); err != nil {
			return err
		}
		a.links = append(a.links, check)
	}
	return nil
}

// isBilled reports whether clients pay for any of the application's checks.
func (a *application) isBilled() bool {
	billed := func(c core.Check) bool { return is[core.Quota](c.Limit) || c.History != core.History{} }
	return billed(a.check) || slices.ContainsFunc(a.links, billed)
}
