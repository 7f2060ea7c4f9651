package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/spelling"
)

// Advice returns what is valid in the rule's Routes, Except and Costs, but probably not what
// its author meant: the slips that [New] logs, and any route where the rule can never apply.
// It returns nothing if one of those fields is invalid.
func (r Rule) Advice() []FieldError {
	parsed := rule{Rule: r}
	if parsed.parseRoutes() != nil {
		return nil
	}
	advice := parsed.slips()
	if len(r.Routes) == 0 && parsed.exempts(&route{ending: anything}) {
		advice = append(advice, FieldError{Name: r.Name, Field: "Name",
			Problem: "the rule can never apply, since except or a cost of 0 covers every route; narrow that, or remove the rule"})
	}
	for _, route := range parsed.routes {
		if parsed.exempts(&route) {
			advice = append(advice, *r.badEntry("Routes", route.text,
				fmt.Sprintf("the rule can never apply to %.70q, since except or a cost of 0 covers it; narrow that, or remove the route", route.text)))
		}
	}
	return advice
}

// slips returns the unknown methods, and the costs that the limit could never pay.
func (r *rule) slips() (advice []FieldError) {
	checkMethod := func(field string, entry route) {
		if entry.method != "" && !slices.Contains(knownMethods, entry.method) {
			advice = append(advice, *r.badEntry(field, entry.text, "a route has an unknown method, and may never match; "+fixForMethod(entry.method)))
		}
	}
	for _, entry := range r.routes {
		checkMethod("Routes", entry)
	}
	for _, entry := range r.except {
		checkMethod("Except", entry)
	}
	capacity := core.Describe(r.Limit).Max
	for _, entry := range r.costs {
		checkMethod("Costs", entry.route)
		if capacity > 0 && entry.cost > capacity && r.links == nil && !isForLife(r.Limit) {
			advice = append(advice, *r.badEntry("Costs", entry.text, fmt.Sprintf(
				"a route costs %d where the limit allows %d, so it is always refused; lower the cost, or raise the limit's max or burst", entry.cost, capacity)))
		}
	}
	return advice
}

// knownMethods are those of HTTP, with the commonest first, and of WebDAV and caches.
var knownMethods = strings.Fields(`GET POST PUT DELETE PATCH HEAD OPTIONS CONNECT TRACE QUERY
	PROPFIND PROPPATCH MKCOL MKCALENDAR COPY MOVE LOCK UNLOCK REPORT SEARCH ACL LINK UNLINK PURGE BAN`)

func fixForMethod(method string) string {
	nearest := slices.MinFunc(knownMethods, func(a, b string) int { return spelling.Distance(method, a) - spelling.Distance(method, b) })
	if spelling.Distance(method, nearest) > 2 || method == "ANY" || method == "ALL" {
		return "leave the method out to cover them all"
	}
	return "did you mean " + nearest + "?"
}

// exempts reports whether Except, or a cost of 0, covers all of a route.
func (r *rule) exempts(whole *route) bool {
	if slices.ContainsFunc(r.except, func(except route) bool { return except.covers(whole) }) {
		return true
	}
	for _, entry := range r.costs { // The most specific come first, and win.
		switch {
		case entry.cost > 0 && entry.overlaps(whole):
			return false
		case entry.covers(whole):
			return true
		}
	}
	return false
}

// isForLife reports whether a limit's capacity is whatever its client has bought so far.
func isForLife(limit core.Limit) bool {
	quota, _ := limit.(core.Quota)
	return quota.Per == core.Lifetime
}
