package policyfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

const paidPlan = `exempt: [203.0.113.0/24]
rules:
- name: included
  when: signed_in
  key: user
  limit: {type: quota, max: 5, per: month}
  costs: {/export: 20}
  history: {days: 400, zone: Europe/Berlin}
- name: prepaid
  Overflow-Of: included
  key: user
  plans: {free: {type: quota, max: 0, per: Lifetime}, paid: {type: quota, max: 100, per: lifetime}}
`

func TestAChainIsBuilt(t *testing.T) {
	rules, err := ParseFor([]byte(paidPlan), Application{User: keyfunc.Global(), Plan: func(keyfunc.Request) (string, error) { return "free", nil }})
	assert.OK(t, err)
	limit, err := rules[1].LimitFor(keyfunc.Request{})
	assert.OK(t, err)
	assert.Equal(t, "the limit", limit, core.Limit(core.Quota{Per: core.Lifetime}))
	assert.Equal(t, "the rest", fmt.Sprint(rules[0].History.Days, rules[0].History.Zone, rules[1].When == nil, rules[1].OverflowOf), "400 Europe/Berlin trueincluded")
	file, err := Parse([]byte(paidPlan))
	assert.OK(t, err)
	assert.Equal(t, "warnings", fmt.Sprint(file.Warnings()), "[]")
}

func TestABadChainOrHistoryGetsOneMessage(t *testing.T) {
	for change, message := range map[[2]string]string{
		{"Of: included", "Of: includd"}:                       `line 10: rules[1].Overflow-Of: it is "includd", and nothing beside it`,
		{"Of: included", "Of: prepaid"}:                       "line 10: rules[1].Overflow-Of: it is \"prepaid\", which makes a loop",
		{"Of: included", "Of: included\n  when: anonymous"}:   "line 11: rules[1].when: it is set, but a rule that takes the overflow",
		{"Of: included", "Of: included\n  routes: [/a]"}:      "line 11: rules[1].routes: it is set",
		{"Of: included", "Of: included\n  refund_on: [5xx]"}:  "line 11: rules[1].refund_on: it is set",
		{"when: signed_in", "shadow: true"}:                   "line 4: rules[0].shadow: it is set, and a link of a chain cannot be a shadow",
		{"quota, max: 0, per: Lifetime", "in_flight, max: 1"}: "line 12: rules[1].plans: it is of the type in_flight",
		{"days: 400", "days: 801"}:                            "line 8: rules[0].history.days: it is 801, and must be from 1 to 800",
		{"days: 400, ", ""}:                                   `"days" is missing`,
		{"Europe/Berlin", "Europe/Berlim"}:                    "line 8: rules[0].history.zone: \"Europe/Berlim\" is not a known time zone",
		{"when: signed_in", "prefetch: 5"}:                    "history cannot go with Prefetch",
		{"max: 5, per: month", "max: 0, per: month"}:          "must be from 1",
	} {
		_, err := Parse([]byte(strings.Replace(paidPlan, change[0], change[1], 1)))
		assert.Error(t, err, core.ErrInvalid, message)
		assert.Equal(t, "problems in "+err.Error(), strings.Count(err.Error(), "\n"), 1)
	}
}
