package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/core/control"
	"github.com/weir/weir/internal/duration"
)

// changeFlags are those of block, set and grant.
type changeFlags struct {
	targetFlags
	lasts, until, reason string
	force                bool
	given                func(flag string) bool
}

func (f *changeFlags) addTo(cmd *cobra.Command) *cobra.Command {
	f.addDigest(cmd)
	f.given = cmd.Flags().Changed
	cmd.Flags().StringVar(&f.lasts, "for", "", "how long it lasts, as a `DURATION` such as 90s, 1h30m or 7d")
	cmd.Flags().StringVar(&f.until, "until", "", "the `DATE` when it ends, such as 2031-03-07, '2031-03-07 18:00' or friday")
	cmd.Flags().StringVar(&f.reason, "reason", "", "why, as `TEXT` for whoever lists the overrides")
	cmd.Flags().BoolVar(&f.force, "force", false, "accept a rule that no process has used, or a block of a very wide range")
	return cmd
}

// end returns the zero time if neither --for nor --until is given.
func (f *changeFlags) end(now time.Time) (time.Time, error) {
	switch {
	case f.given("for") && f.given("until"):
		return time.Time{}, wrongCall("give --for or --until, but not both")
	case f.given("for"):
		length, err := duration.Parse(f.lasts)
		if err != nil {
			return time.Time{}, wrongCall("--for: " + err.Error())
		} else if length < time.Second {
			return time.Time{}, wrongCall("--for must be at least 1s")
		}
		return now.Add(length), nil
	case f.given("until"):
		end, err := parseDate(f.until, now)
		if err != nil {
			return end, wrongCall("--until: " + err.Error())
		} else if !end.After(now) {
			return end, wrongCall("--until was " + moment(end) + "; give a later date")
		}
		return end, nil
	default:
		return time.Time{}, nil
	}
}

// changeReport is what came of adding or removing overrides.
type changeReport struct {
	Changed bool            `json:"changed"`
	Added   []overrideEntry `json:"added"`
	Removed []overrideEntry `json:"removed"`
	Undo    string          `json:"undo"`
	Notes   []string        `json:"notes"`
}

func (r changeReport) describe(p *page) {
	for _, e := range r.Removed {
		p.line("Removed the " + phrase(e.override) + ".")
	}
	for _, e := range r.Added {
		ends := "It lasts until it is undone."
		if e.Until != nil {
			ends = "It ends " + moment(*e.Until) + "."
		}
		p.line("Added a " + phrase(e.override) + ". " + ends)
	}
	p.lines(r.Notes)
	if r.Undo != "" {
		p.line("Undo: " + r.Undo)
	}
}

// add stores a change for the client that args name, and reports what it replaced.
func (f *changeFlags) add(ctx context.Context, c *connection, args []string, o control.Override) (report, error) {
	t, err := f.target(args)
	if err != nil {
		return nil, err
	}
	o = t.aim(o)
	o.Name, o.Reason = c.rule, f.reason
	if o.Until, err = f.end(time.Now()); err != nil {
		return nil, err
	}
	if err := f.guard(ctx, c, o); err != nil {
		return nil, err
	}
	usage, overrides, err := c.standing(ctx, t)
	if err != nil {
		return nil, err
	}
	rules, err := c.control.Rules(ctx)
	if err != nil {
		return nil, err
	}
	if o.Shadow && slices.ContainsFunc(rules, func(r control.Rule) bool { return r.Name == o.Name && r.Link }) && !f.force {
		return nil, wrongCall(o.Name + " is a link of a chain, which cannot be a shadow; raise its limit with --max or --percent")
	}
	// The change's removal would also take these away, so its undo line must put them back.
	removable := slices.DeleteFunc(overrides, func(old control.Override) bool {
		return !t.owns(old) || old.Name != cmp.Or(o.Name, old.Name) || verbsOf(old) != verbsOf(o)
	})
	replaced := slices.DeleteFunc(slices.Clone(removable), func(old control.Override) bool {
		return old.Name != o.Name || old.Network != o.Network
	})
	r := changeReport{Changed: true, Removed: entriesOf(replaced), Undo: c.removal(o), Notes: []string{}}
	if len(rules) == 0 {
		r.Notes = append(r.Notes, "Nothing may obey this: "+noRules+".")
	} else if t.hasCounters() && !o.Network.IsValid() && !slices.ContainsFunc(usage, isCounted) {
		r.Notes = c.counterNotes(t, false, c.firstForms(ctx, t))
	}
	if o.Extra != 0 {
		o, err = c.grant(ctx, o, usage, replaced)
	} else {
		err = c.control.Set(ctx, o)
	}
	if err != nil {
		return nil, err
	}
	r.Added = entriesOf([]control.Override{o})
	if len(replaced) > 0 && o.Extra == 0 {
		r.Undo = c.restoration(replaced[0], namesOf(rules))
		return r, nil
	}
	for _, old := range removable {
		r.Undo += " && " + c.restoration(old, namesOf(rules))
	}
	return r, nil
}

// guard refuses what is more likely a slip than a wish.
func (f *changeFlags) guard(ctx context.Context, c *connection, o control.Override) error {
	switch {
	case o.Name == "" && !o.Deny:
		return wrongCall("say which rule, with --rule; weir rules lists them")
	case f.force:
		return nil
	case isTooWide(o):
		return wrongCall(o.Network.String() + " is wider than /8 (for IPv6, /16); add --force to block it anyway")
	default:
		return c.checkRuleOr(ctx, "; add --force to go ahead anyway")
	}
}
