package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

func resetCommand() *cobra.Command {
	var flags targetFlags
	cmd := &cobra.Command{
		Use:        "reset KEY",
		Short:      "Forget a client's counts and lift its locks",
		Long:       "Forget a client's counts and lift its locks. Overrides and histories stay. This cannot be undone.\nWithout --rule it also forgets what the client has used of its quotas, except those for a lifetime.",
		SuggestFor: []string{"unlock", "clear"},
		Example:    "  weir reset alice --rule login\n  weir reset 203.0.113.7",
	}
	flags.addDigest(cmd)
	passing := addPassingFlags(cmd)
	return withRedis(cmd, func(ctx context.Context, c *connection, args []string) (report, error) {
		t, err := flags.target(args)
		switch {
		case err != nil:
		case !t.hasCounters():
			err = wrongCall("a range has no counter of its own; reset one address at a time")
		case !passing.force:
			err = c.checkRule(ctx)
		}
		if err != nil {
			return nil, err
		}
		names, err := c.control.Reset(ctx, t.client, c.rule)
		if err != nil && len(names) == 0 {
			return nil, err
		}
		r := resetReport{Changed: len(names) > 0, Rules: append([]string{}, names...), Notes: passing.notes(), target: t}
		if !r.Changed {
			r.Notes = append(r.Notes, c.counterNotes(t, false, c.firstForms(ctx, t))...)
		}
		return r, err
	})
}

type resetReport struct {
	Changed bool     `json:"changed"`
	Rules   []string `json:"rules"`
	Notes   []string `json:"notes"`

	target target
}

func (r resetReport) describe(p *page) {
	if r.Changed {
		p.line("Reset " + r.target.String() + " under " + strings.Join(r.Rules, ", ") + ". This cannot be undone.")
	}
	p.lines(r.Notes)
}
