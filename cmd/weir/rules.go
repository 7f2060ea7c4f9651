package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/core/control"
)

const noRules = "no process has published a rule here; check --redis and --prefix, and that the application sets core.Options.Live"

func rulesCommand() *cobra.Command {
	return withRedis(&cobra.Command{
		Use:     "rules",
		Short:   "List the rules that live processes have used",
		Long:    "List the rules that live processes have used in the last 35 days.\nA rule has several lines if its limit depends on a plan, or has been changed.",
		Example: "  weir rules\n  weir rules --rule api --json",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, c *connection, _ []string) (report, error) {
		if err := c.checkRule(ctx); err != nil {
			return nil, err
		}
		rules, err := c.control.Rules(ctx)
		if err != nil {
			return nil, err
		}
		r := rulesReport{Rules: []ruleEntry{}}
		for _, rule := range rules {
			if c.rule == "" || rule.Name == c.rule {
				r.Rules = append(r.Rules, ruleEntry{rule.Name, rule.Type, rule.Max, rule.Per.Seconds(), rule.Rate, rule.LastUsed, rule.History, rule})
			}
		}
		return r, nil
	})
}

type rulesReport struct {
	Rules []ruleEntry `json:"rules"`
}

type ruleEntry struct {
	Name       string    `json:"name"`
	Type       string    `json:"type"`
	Max        int64     `json:"max"`
	PerSeconds float64   `json:"per_seconds"`
	Rate       int64     `json:"rate"`
	LastUsed   time.Time `json:"last_used"`
	History    bool      `json:"history"`

	rule control.Rule
}

func (r rulesReport) describe(p *page) {
	if len(r.Rules) == 0 {
		p.line("There are no rules: " + noRules + ".")
		return
	}
	var rows [][]string
	for _, e := range r.Rules {
		rows = append(rows, []string{e.Name, e.Type, limitOf(e.rule), moment(e.LastUsed)})
	}
	p.table([]string{"RULE", "TYPE", "LIMIT", "LAST USED"}, rows)
}

func limitOf(r control.Rule) string {
	switch {
	case isForLife(r):
		return number(r.Max) + periodOf(r)
	case r.Max == 0:
		return ""
	case r.Rate > 0:
		return fmt.Sprintf("%s%s, burst %s", number(r.Rate), periodOf(r), number(r.Max))
	default:
		return number(r.Max) + periodOf(r)
	}
}

// periodOf returns what follows a capacity, such as " per 1m".
func periodOf(r control.Rule) string {
	switch {
	case r.Type == "in_flight":
		return " at once"
	case isForLife(r):
		return " in all"
	case r.Per == 0:
		return ""
	case r.Type == "quota":
		return " per " + cmp.Or(map[time.Duration]string{day: "day", 7 * day: "week", 31 * day: "month"}[r.Per], exactly(r.Per))
	default:
		return " per " + exactly(r.Per)
	}
}

func isForLife(r control.Rule) bool { return r.Type == "quota" && r.Per == 0 }

func namesOf(rules []control.Rule) (names []string) {
	for _, rule := range rules {
		names = append(names, rule.Name)
	}
	return slices.Compact(names)
}
