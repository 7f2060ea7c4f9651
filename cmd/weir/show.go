package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/core/control"
)

func showCommand() *cobra.Command {
	var flags targetFlags
	cmd := &cobra.Command{
		Use:   "show KEY",
		Short: "Show why a client is, or is not, being refused",
		Long: `Show a client's counters, locks and overrides. KEY is the key's text, or an address.
Redis does not know a client's plan, so a counter shows each capacity that it may have.`,
		Example: "  weir show alice\n  weir show 203.0.113.7 --rule api\n  weir show --digest K9uZ0mX2b7Qw4LpA",
	}
	flags.addDigest(cmd)
	return withRedis(cmd, func(ctx context.Context, c *connection, args []string) (report, error) {
		t, err := flags.target(args)
		if err != nil {
			return nil, err
		}
		usage, overrides, err := c.standing(ctx, t)
		if err == nil && len(usage) == 0 && len(overrides) == 0 {
			err = c.checkRule(ctx)
		}
		if err != nil {
			return nil, err
		}
		r := showReport{Key: t.client.Key, Counters: countersOf(withoutEmptyPlans(usage), overrides), Overrides: entriesOf(overrides), FirstKeys: []string{}}
		if slices.ContainsFunc(usage, func(u control.Usage) bool { return !isCounted(u) }) {
			r.FirstKeys = c.firstForms(ctx, t)
		}
		r.Notes = c.counterNotes(t, slices.ContainsFunc(usage, isCounted), r.FirstKeys)
		if t.hasCounters() && len(usage) == 0 && c.rule == "" {
			r.Notes = append(r.Notes, "There are no rules: "+noRules+".")
		}
		return r, nil
	})
}

type showReport struct {
	Key       string          `json:"key,omitempty"`
	Counters  []counterEntry  `json:"counters"`
	Overrides []overrideEntry `json:"overrides"`
	FirstKeys []string        `json:"first_keys"`
	Notes     []string        `json:"notes"`
}

type counterEntry struct {
	Rule       string     `json:"rule"`
	Type       string     `json:"type"`
	PerSeconds float64    `json:"per_seconds"`
	Used       int64      `json:"used"`
	Locked     bool       `json:"locked"`
	Blocked    bool       `json:"blocked"`
	Shadow     bool       `json:"shadow"`
	ResetsAt   *time.Time `json:"resets_at"`
	PeriodEnd  *time.Time `json:"period_end"`
	// NextLockSeconds is zero unless its locks grow.
	NextLockSeconds float64 `json:"next_lock_seconds"`
	// Limits has one entry for each capacity that the counter may have, from the smallest.
	Limits []limitEntry `json:"limits"`

	first control.Usage
}

type limitEntry struct {
	Max               int64   `json:"max"`
	Used              int64   `json:"used"`
	RetryAfterSeconds float64 `json:"retry_after_seconds"`

	full bool
}

// countersOf joins the limits that share a counter.
func countersOf(usage []control.Usage, overrides []control.Override) []counterEntry {
	slices.SortStableFunc(usage, func(a, b control.Usage) int {
		return cmp.Or(strings.Compare(a.Rule.Name, b.Rule.Name), cmp.Compare(a.Max, b.Max))
	})
	counters := []counterEntry{}
	for _, u := range usage {
		i := slices.IndexFunc(counters, func(e counterEntry) bool {
			return e.Rule == u.Rule.Name && e.Type == u.Rule.Type && e.first.Rule.Per == u.Rule.Per && e.first.PeriodEnd.Equal(u.PeriodEnd)
		})
		if i < 0 {
			i, counters = len(counters), append(counters, newCounter(u, overrides))
		}
		if e := &counters[i]; (u.Max > 0 || isForLife(u.Rule)) && !slices.ContainsFunc(e.Limits, func(l limitEntry) bool { return l.Max == u.Max }) {
			e.Limits = append(e.Limits, limitEntry{u.Max, u.Used, u.RetryAfter.Seconds(), u.Full})
		}
	}
	return counters
}

func newCounter(u control.Usage, overrides []control.Override) counterEntry {
	e := counterEntry{
		Rule: u.Rule.Name, Type: u.Rule.Type, PerSeconds: u.Rule.Per.Seconds(), Used: u.Used, Locked: u.Locked,
		PeriodEnd: jsonTime(u.PeriodEnd), NextLockSeconds: u.NextLock.Seconds(), Limits: []limitEntry{}, first: u,
	}
	if u.ResetAfter > 0 {
		e.ResetsAt = jsonTime(time.Now().Add(u.ResetAfter))
	}
	closest := -1
	for _, o := range overrides {
		e.Blocked = e.Blocked || o.Deny && cmp.Or(o.Name, e.Rule) == e.Rule
		if o.Name == e.Rule && verbsOf(o) == limitVerbs && specificity(o) > closest {
			closest, e.Shadow = specificity(o), o.Shadow
		}
	}
	return e
}

// specificity ranks everyone below the widest network, and a key above the narrowest.
func specificity(o control.Override) int {
	if o.Digest != "" {
		return 1000
	}
	return o.Network.Bits() + 1
}

func (r showReport) describe(p *page) {
	var rows [][]string
	for _, e := range r.Counters {
		rows = append(rows, e.row())
	}
	if len(rows) > 0 {
		p.table([]string{"RULE", "USED", "CAPACITY", "USAGE", "STATE", "RESETS"}, rows)
	}
	for _, e := range r.Counters {
		if e.first.NextLock > 0 {
			p.line("The next lock under " + e.Rule + " would last " + exactly(e.first.NextLock) + ".")
		}
	}
	if len(r.Overrides) > 0 {
		if len(rows) > 0 {
			p.line("")
		}
		overridesReport{r.Overrides}.describe(p)
	}
	p.lines(r.Notes)
}

func (e counterEntry) row() []string {
	resets := ""
	if e.ResetsAt != nil {
		resets = moment(*e.ResetsAt)
	}
	if len(e.Limits) == 0 {
		return []string{e.Rule, "", e.Type, "", e.state(), resets}
	}
	var capacities []string
	for _, l := range e.Limits {
		capacities = append(capacities, number(l.Max))
	}
	// A client that has used more than a capacity is probably on a larger plan.
	likely := e.Limits[len(e.Limits)-1]
	if i := slices.IndexFunc(e.Limits, func(l limitEntry) bool { return l.Used <= l.Max }); i >= 0 {
		likely = e.Limits[i]
	}
	capacity := strings.Join(capacities, " or ") + periodOf(e.first.Rule)
	if e.first.Rule.Rate > 0 {
		capacity = "burst of " + strings.Join(capacities, " or ")
	}
	return []string{e.Rule, number(likely.Used), capacity, bar(likely.Used, likely.Max), e.state(), resets}
}

func (e counterEntry) state() string {
	var full []string
	for _, l := range e.Limits {
		if l.full {
			full = append(full, number(l.Max))
		}
	}
	switch {
	case e.Blocked:
		return "BLOCKED"
	case e.Shadow:
		return "shadow"
	case e.Locked:
		return "LOCKED"
	case len(full) == 0:
		return "ok"
	case len(full) == len(e.Limits):
		return "FULL"
	default:
		return "FULL if " + strings.Join(full, " or ")
	}
}
