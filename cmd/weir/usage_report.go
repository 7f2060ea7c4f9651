package main

import (
	"bufio"
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/core/control"
)

// usageReport is written to a bufio.Writer, whose Flush reports any error.
type usageReport struct {
	query   control.HistoryQuery
	clients []*clientUsage
	// inDoubt says that nothing shows the rule to exist.
	inDoubt bool
}

// clientUsage is small, since all are held to be sorted.
type clientUsage struct {
	key, digest           string
	units, used, capacity int64
	// days has two varints for each: how many days after the one before it is, and its units.
	days []byte
}

type dayEntry struct {
	Day   string `json:"day"`
	Units int64  `json:"units"`
}

const secondsInADay = 86_400

func usageOf(h *control.ClientHistory, withDays bool) *clientUsage {
	u := &clientUsage{key: h.Key, digest: h.Digest, units: h.Units, used: h.Used, capacity: h.Max}
	if !withDays {
		return u
	}
	days, before := make([]byte, 0, 256), int64(0)
	for _, d := range h.Days {
		_, offset := d.Day.Zone()
		date := (d.Day.Unix() + int64(offset)) / secondsInADay
		days, before = binary.AppendVarint(binary.AppendVarint(days, date-before), d.Units), date
	}
	u.days = slices.Clone(days)
	return u
}

func (u *clientUsage) dayEntries() []dayEntry {
	entries, date := []dayEntry{}, int64(0)
	for rest := u.days; len(rest) > 0; {
		later, n := binary.Varint(rest)
		units, m := binary.Varint(rest[n:])
		date, rest = date+later, rest[n+m:]
		entries = append(entries, dayEntry{time.Unix(date*secondsInADay, 0).UTC().Format(time.DateOnly), units})
	}
	return entries
}

func (r *usageReport) isOfOne() bool { return r.query.Client != control.Client{} }

func (r *usageReport) spanText() string {
	if q := r.query; !q.To.IsZero() {
		return "from " + q.From.Format(time.DateOnly) + " to " + q.To.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	return "this month"
}

type usageEntry struct {
	Key      string     `json:"key"`
	Digest   string     `json:"digest"`
	Units    int64      `json:"units"`
	Used     int64      `json:"used"`
	Capacity int64      `json:"capacity"`
	Days     []dayEntry `json:"days"`
}

// writeJSON puts each client on a line of its own.
func (r *usageReport) writeJSON(out *bufio.Writer) {
	_, _ = fmt.Fprintf(out, `{"rule": %q, "clients": [`+"\n", r.query.Name) // A valid name needs no escapes.
	var p page
	for i, u := range r.clients {
		if i > 0 {
			p.text.WriteByte(',')
		}
		_ = p.json(usageEntry{u.key, u.digest, u.units, u.used, u.capacity, u.dayEntries()}, "") // Strings and numbers always marshal.
		_, _ = p.text.WriteTo(out)
	}
	_, _ = out.WriteString("]}\n")
}

func (r *usageReport) writeCSV(out *bufio.Writer) {
	table, digits := csv.NewWriter(out), func(n int64) string { return strconv.FormatInt(n, 10) }
	defer table.Flush()
	if !r.isOfOne() {
		_ = table.Write([]string{"key", "digest", "units"})
		for _, u := range r.clients {
			_ = table.Write([]string{asText(u.key), asText(u.digest), digits(u.units)})
		}
		return
	}
	_ = table.Write([]string{"key", "digest", "day", "units"})
	for _, u := range r.clients {
		for _, d := range u.dayEntries() {
			_ = table.Write([]string{asText(u.key), asText(u.digest), d.Day, digits(d.Units)})
		}
	}
}

var (
	// Where the decimal sign is a comma, a spreadsheet starts a cell after a semicolon too.
	formulaStart = regexp.MustCompile(`(^|;)([\s"]*[=+\-@'＝＋－＠])`)
	// These would be shown as another number, or as a date.
	numberOrDate = regexp.MustCompile(`^ *[\d.][\d.,:/%eE+ -]*$`)
	plainNumber  = regexp.MustCompile(`^(0|[1-9]\d{0,10})$`)
)

// asText puts an apostrophe before what a spreadsheet would run or change.
func asText(cell string) string {
	cell = safe(cell)
	if _, err := netip.ParseAddr(cell); err != nil && numberOrDate.MatchString(cell) && !plainNumber.MatchString(cell) {
		return "'" + cell
	}
	return formulaStart.ReplaceAllString(cell, "$1'$2")
}

const usageBarWidth = 30

func (r *usageReport) writeText(out *bufio.Writer) {
	var p page
	defer func() { _, _ = p.text.WriteTo(out) }()
	switch {
	case len(r.clients) == 0 && r.query.Over > 0:
		p.line(fmt.Sprintf("No client has used %d%% of its capacity under %s.", r.query.Over, r.query.Name))
	case len(r.clients) == 0 && r.isOfOne():
		p.line(fmt.Sprintf("No use is recorded for %s under %s %s.", target{client: r.query.Client}, r.query.Name, r.spanText()))
	case len(r.clients) == 0:
		p.line(fmt.Sprintf("No use is recorded under %s %s.", r.query.Name, r.spanText()))
	case r.isOfOne():
		for _, u := range r.clients { // A Ring whose shards have changed can have it twice.
			r.describeDays(&p, u)
		}
	default:
		r.listClients(out)
	}
}

func (r *usageReport) describeDays(p *page, u *clientUsage) {
	var rows [][]string
	var most int64
	for _, d := range u.dayEntries() {
		most = max(most, d.Units)
	}
	for _, d := range u.dayEntries() {
		rows = append(rows, []string{d.Day, number(d.Units), barOfWidth(d.Units, most, usageBarWidth)})
	}
	p.table([]string{"DAY", "UNITS", "RELATIVE"}, rows)
	p.line(fmt.Sprintf("In all: %s under %s %s.", howMany(int(u.units), "unit"), r.query.Name, r.spanText()))
	if u.capacity > 0 {
		p.line("Its current period has " + u.standing() + ".")
	}
}

func (u *clientUsage) standing() string {
	if u.capacity == 0 {
		return "-"
	}
	return fmt.Sprintf("%s of %s (%d%%)", number(u.used), number(u.capacity), u.used*100/u.capacity)
}

// listClients aligns its own columns, since a table would hold every line.
func (r *usageReport) listClients(out *bufio.Writer) {
	const usedNow = "USED NOW"
	var total int64
	most := max(r.clients[0].units, 1)
	unitsWidth, standingWidth := max(len(number(most)), len("UNITS")), len(usedNow)
	for _, u := range r.clients {
		total, standingWidth = total+u.units, max(standingWidth, len(u.standing()))
	}
	row := func(units, bar, standing, digest, key string) {
		_, _ = fmt.Fprintf(out, "%*s  %-12s  %-*s  %-16s  %s\n", unitsWidth, units, bar, standingWidth, standing, digest, key)
	}
	row("UNITS", "RELATIVE", usedNow, "DIGEST", "KEY")
	for _, u := range r.clients {
		key := "-"
		if u.key != "" {
			key = shellQuote(u.key)
		}
		row(number(u.units), bar(u.units, most), u.standing(), u.digest, key)
	}
	_, _ = fmt.Fprintf(out, "In all: %s by %s under %s %s.\n", howMany(int(total), "unit"), howMany(len(r.clients), "client"), r.query.Name, r.spanText())
}
