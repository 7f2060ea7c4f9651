package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/spelling"
)

// checkRule refuses a --rule that no process has used, and names the nearest ones.
func (c *connection) checkRule(ctx context.Context) error { return c.checkRuleOr(ctx, "") }

// checkRuleOr is checkRule, with another way out to add to its error.
func (c *connection) checkRuleOr(ctx context.Context, wayOut string) error {
	if c.rule == "" {
		return nil
	}
	rules, err := c.control.Rules(ctx)
	names := namesOf(rules)
	if err != nil || slices.Contains(names, c.rule) {
		return err
	}
	if len(names) == 0 {
		return wrongCall(noRules + wayOut)
	}
	slices.SortStableFunc(names, func(a, b string) int { return spelling.Distance(a, c.rule) - spelling.Distance(b, c.rule) })
	nearest := strings.Join(names[:min(3, len(names))], ", ")
	return wrongCall(fmt.Sprintf("no process has used a rule named %.80q (nearest: %s)%s", c.rule, nearest, wayOut))
}
