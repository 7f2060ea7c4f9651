package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/core/control"
	"github.com/weir/weir/keyfunc"
)

// standing returns the target's usage, and the overrides that take it in, under --rule or every rule.
func (c *connection) standing(ctx context.Context, t target) ([]control.Usage, []control.Override, error) {
	if t.hasCounters() {
		usage, overrides, err := c.control.Usage(ctx, t.client, c.rule)
		for i := range overrides {
			if overrides[i].Digest != "" {
				overrides[i].Key = t.client.Key
			}
		}
		return usage, overrides, err
	}
	overrides, err := c.control.Overrides(ctx)
	return nil, slices.DeleteFunc(overrides, func(o control.Override) bool {
		contains := o.Network.Contains(t.network.Addr()) && o.Network.Bits() <= t.network.Bits()
		return !c.concerns(o) || !o.Everyone && !contains
	}), err
}

// concerns reports whether an override bears on the rule that --rule names.
func (c *connection) concerns(o control.Override) bool {
	return c.rule == "" || o.Name == "" || o.Name == c.rule
}

func isCounted(u control.Usage) bool { return u.Used > 0 || u.ResetAfter > 0 || u.Locked }

// withoutEmptyPlans leaves out an unused lifetime quota of 0 beside another limit of its rule. It stands for the plans that lack the rule.
func withoutEmptyPlans(usage []control.Usage) []control.Usage {
	return slices.DeleteFunc(slices.Clone(usage), func(u control.Usage) bool {
		return isForLife(u.Rule) && u.Rule.Max == 0 && !isCounted(u) &&
			slices.ContainsFunc(usage, func(other control.Usage) bool { return other.Rule.Name == u.Rule.Name && !isForLife(other.Rule) })
	})
}

// firstChoices is how many of a keyfunc.First's functions are tried for a key that has no counter.
const firstChoices = 4

// firstForms returns the keys that keyfunc.First makes of the target's, and that have a
// counter. They are only a hint, so an error ends the search quietly.
func (c *connection) firstForms(ctx context.Context, t target) []string {
	forms := []string{}
	for i := 0; i < firstChoices && t.client.Key != ""; i++ {
		key := keyfunc.FirstKey(i, t.client.Key)
		usage, _, err := c.control.Usage(ctx, control.Client{Key: key}, c.rule)
		if err != nil {
			break
		}
		if slices.ContainsFunc(usage, isCounted) {
			forms = append(forms, key)
		}
	}
	return forms
}

// counterNotes says if the target has no counter, and names its forms that have one.
func (c *connection) counterNotes(t target, counted bool, forms []string) []string {
	notes := []string{}
	if !counted && c.rule != "" {
		notes = append(notes, fmt.Sprintf("There is no counter for %s under %s.", t, c.rule))
	} else if !counted {
		notes = append(notes, fmt.Sprintf("There is no counter for %s.", t))
	}
	for _, key := range forms {
		notes = append(notes, fmt.Sprintf("The key %s, which keyfunc.First makes of it, has a counter: use that as KEY.", shellQuote(key)))
	}
	return notes
}
