package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// spanFlags choose some whole days.
type spanFlags struct {
	month, from, to string
	given           func(flag string) bool
}

func (f *spanFlags) addTo(cmd *cobra.Command) {
	f.given = cmd.Flags().Changed
	cmd.Flags().StringVar(&f.month, "month", "", "a `MONTH` such as 2031-03")
	cmd.Flags().StringVar(&f.from, "from", "", "the first day, as a `DATE` such as 2031-03-15")
	cmd.Flags().StringVar(&f.to, "to", "", "the last day, as a `DATE`, which is included (default today)")
}

// span returns the first day and the one after the last, or zeros if no flag is given.
func (f *spanFlags) span(now time.Time) (from, until time.Time, err error) {
	switch {
	case f.given("month") && (f.given("from") || f.given("to")):
		return from, until, wrongCall("give --month, or --from and --to, but not both")
	case f.given("month"):
		from, found := parseAny(f.month, "2006-1", "2006/1", "2006.1", "200601", "1/2006", "1-2006", "1.2006", "Jan 2006", "January 2006")
		if !found {
			return from, until, wrongCall(fmt.Sprintf("--month: %.40q is not a month such as 2031-03", f.month))
		}
		return from, from.AddDate(0, 1, 0), nil
	case f.given("to") && !f.given("from"):
		return from, until, wrongCall("--to needs --from")
	case !f.given("from"):
		return from, until, nil
	}
	if from, err = parseDay("--from", f.from); err != nil {
		return from, until, err
	}
	last := now.UTC().Add(14 * time.Hour).Truncate(day) // Today, where it is latest.
	if f.given("to") {
		if last, err = parseDay("--to", f.to); err != nil {
			return from, until, err
		}
	}
	if last.Before(from) {
		return from, until, wrongCall("the span ends on " + last.Format(time.DateOnly) + ", before it begins on " + from.Format(time.DateOnly))
	}
	return from, last.AddDate(0, 0, 1), nil
}

var eitherOrder = regexp.MustCompile(`^\s*\d\d?[/-]\d\d?[/-]\d+\s*$`)

// parseDay returns a date as a midnight in UTC.
func parseDay(flag, text string) (time.Time, error) {
	t, found := parseAny(text, "2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04")
	switch hour, minute, second := t.Clock(); {
	case eitherOrder.MatchString(text):
		return t, wrongCall(fmt.Sprintf("%s: in %.40q either the day or the month could come first; write it as 2031-03-15", flag, text))
	case !found:
		return t, wrongCall(fmt.Sprintf("%s: %.40q is not a date such as 2031-03-15", flag, text))
	case hour+minute+second > 0:
		return t, wrongCall(fmt.Sprintf("%s: a history has whole days, so leave the time out of %.40q", flag, text))
	}
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC), nil
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	text = strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " "))
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
