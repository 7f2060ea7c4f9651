package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/weir/weir/core/control"
)

type usageFlags struct {
	targetFlags
	spanFlags
	over string
	csv  bool
}

func usageCommand() *cobra.Command {
	var flags usageFlags
	cmd := &cobra.Command{
		Use:   "usage [KEY] --rule NAME",
		Short: "Show what clients have been billed, by day",
		Long: `List the clients of a rule that has a History, by their units, highest first. With a KEY, show
that client day by day. Days are those of the history's own zone, and the default span is this month.
A key shows only if the application lists its rule in core.Options.ShowKeys.`,
		Example: `  weir usage --rule included
  weir usage --rule overage --month 2031-03 --csv > march.csv
  weir usage --rule included --over 80%
  weir usage acme --rule included --from 2031-03-15 --to 2031-04-14`,
	}
	flags.addDigest(cmd)
	flags.addTo(cmd)
	cmd.Flags().StringVar(&flags.over, "over", "", "only the clients that have now used at least this `PERCENT` of their capacity")
	cmd.Flags().BoolVar(&flags.csv, "csv", false, "print CSV, for a spreadsheet")
	return withRedis(cmd, func(ctx context.Context, c *connection, args []string) (report, error) {
		q, err := flags.query(c, args)
		if err != nil {
			return nil, err
		}
		r, err := c.readUsage(ctx, q, cmd.ErrOrStderr())
		if err != nil {
			return nil, err
		}
		if r.inDoubt {
			_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "weir: no client has a history under %s here; if one should, check --rule, --prefix and --redis\n", q.Name)
		}
		// An export is too large to be made as one page.
		out := bufio.NewWriter(cmd.OutOrStdout())
		switch {
		case c.json:
			r.writeJSON(out)
		case flags.csv:
			r.writeCSV(out)
		default:
			r.writeText(out)
		}
		if err := out.Flush(); err != nil {
			return nil, failure("cannot write the output: " + err.Error())
		}
		return nil, nil
	})
}

func (f *usageFlags) query(c *connection, args []string) (q control.HistoryQuery, err error) {
	q.Name = c.rule
	ofOne := len(args) > 0 || f.given("digest")
	switch {
	case c.rule == "":
		return q, wrongCall("say which rule, with --rule; weir rules lists them")
	case c.json && f.csv:
		return q, wrongCall("give --json or --csv, but not both")
	case ofOne && f.given("over"):
		return q, wrongCall("--over chooses among all clients, so it takes no KEY")
	case ofOne:
		t, err := f.target(args)
		if err != nil {
			return q, err
		} else if !t.hasCounters() {
			return q, wrongCall("a range has no history of its own; give one address")
		}
		q.Client = t.client
	case f.given("over"):
		if q.Over, err = parseCount("--over", strings.TrimSuffix(strings.TrimSpace(f.over), "%"), mostPercent); err != nil {
			return q, err
		}
	}
	q.From, q.To, err = f.span(time.Now())
	return q, err
}

// readUsage returns nothing unless it has every client, since people invoice from it.
func (c *connection) readUsage(ctx context.Context, q control.HistoryQuery, stderr io.Writer) (*usageReport, error) {
	r, found := &usageReport{query: q}, 0
	var progress *progressbar.ProgressBar
	if isTerminal(stderr) {
		progress = newProgress(stderr, unknownSize, "Reading clients", progressbar.OptionShowCount())
		defer func() { _ = progress.Clear() }()
	}
	q.Progress = func(done, total int) {
		found = total
		if progress != nil {
			if total > 0 && progress.GetMax() != total {
				progress.ChangeMax(total)
			}
			_ = progress.Set(done)
		}
	}
	for h, err := range c.control.History(ctx, q) {
		switch {
		case errors.Is(err, control.ErrCannotList) && !isRefusal(err):
			return nil, failure("this server cannot list its keys, so weir usage needs a KEY here")
		case errors.Is(err, context.Canceled):
			return nil, failure("interrupted")
		case err != nil:
			return nil, err
		}
		r.clients = append(r.clients, usageOf(&h, c.json || r.isOfOne()))
	}
	slices.SortFunc(r.clients, func(a, b *clientUsage) int {
		return cmp.Or(cmp.Compare(b.units, a.units), strings.Compare(a.key, b.key), strings.Compare(a.digest, b.digest))
	})
	if len(r.clients) == 0 {
		published, err := c.checkHistory(ctx)
		r.inDoubt = !published && found == 0
		return r, err
	}
	return r, nil
}

// checkHistory refuses a --rule that has no History, as far as live processes have said.
func (c *connection) checkHistory(ctx context.Context) (published bool, err error) {
	rules, _ := c.control.Rules(ctx) // A history can be read without them.
	if len(rules) == 0 || slices.ContainsFunc(rules, func(r control.Rule) bool { return r.Name == c.rule && r.History }) {
		return len(rules) > 0, nil
	}
	return true, cmp.Or(c.checkRule(ctx), wrongCall("the rule "+c.rule+" keeps no history; set its History, or history: {days: 400} in a policy"))
}
