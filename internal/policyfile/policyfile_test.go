package policyfile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

func withFields(fields string) string {
	return "rules:\n- {name: api, limit: {type: in_flight, max: 5}, " + fields + "}\n"
}

var warningOf = map[string]string{
	withFields("key: ip, routes: [/api/a], except: [/api/]"):             `line 2: rules[0].routes[0]: the rule can never apply to "/api/a"`,
	withFields("key: ip, routes: ['GET /u/{id}'], costs: {'/u/:id': 0}"): "can never apply",
	withFields("key: ip, except: /"):                                     "covers every route",
	withFields("key: ip, routes: [/a, PSOT /login]"):                     "rules[0].routes[1]: a route has an unknown method, and may never match; did you mean POST?",
	withFields("key: ip, costs: {/export: 6}"):                           "always refused",
	withFields("key: user, when: anonymous"):                             "can never count",
	withFields("key: user"):                                              "add when: signed_in",
	withFields("key: body:user"):                                         "add the routes",
	withFields("key: ip, reset_on: 200"):                                 "use refund_on",
	withFields("key: ip") + "ip_header: X-Real-IP":                       "line 3: ip_header: the header is never believed",
	withFields("key: ip") + "exempt: 0.0.0.0/0":                          "exempts every address",
	withFields("key: ip") + "trusted_proxies: ['::/0']":                  "choose its own address",
	withFields("key: ip, routes: [/api/], except: [GET /api/, /api/a]"):  "",
	withFields("key: ip, costs: {/: 0, /export: 5}"):                     "",
	withFields("key: tenant, when: beta, reset_on: 200"):                 "",
}

func TestWarnings(t *testing.T) {
	for text, wanted := range warningOf {
		file, err := Parse([]byte(text))
		assert.OK(t, err)
		if got := file.Warnings(); len(got) != min(len(wanted), 1) || !strings.Contains(fmt.Sprint(got), wanted) {
			t.Errorf("%s\ngave %v, wanted %q", text, got, wanted)
		}
	}
}

func TestAdviceOnPlansNamesThePlanAndIsNotRepeated(t *testing.T) {
	file, err := Parse([]byte(`rules:
- name: api
  key: ip
  plans: {free: {type: in_flight, max: 5}, paid: {type: in_flight, max: 9}}
  costs:
    /a: 1
    PSOT /b: 6`))
	assert.OK(t, err)
	warnings := file.Warnings()
	assert.Equal(t, fmt.Sprint("the number of ", warnings), len(warnings), 2)
	assert.Contains(t, warnings[0].String(), "line 7: rules[0].costs.PSOT /b: ", "did you mean POST?")
	assert.Contains(t, warnings[1].String(), "line 7: rules[0].costs.PSOT /b: on the plan free, ", "costs 6 where the limit allows 5")
}

func TestEveryFieldOfEveryLimitTypeCanBeRead(t *testing.T) {
	for name, limit := range core.LimitTypes() {
		for field := range reflect.TypeOf(limit).Fields() {
			if field.IsExported() {
				_, err := Parse(fmt.Appendf(nil, "rules: [{name: a, key: ip, limit: {type: %s, %s: }}]", name, snakeCase(field.Name)))
				assert.Error(t, err, core.ErrInvalid, "limit."+snakeCase(field.Name)+": it has no value")
			}
		}
	}
}

func TestEachMistakeInALimitIsReportedOnce(t *testing.T) {
	for limit, wanted := range map[string][]string{
		"lockout":                                    {`"max" is missing`, `"per" is missing`, `"lock_for" is missing`},
		"token_bucket, burst: -4":                    {`"rate" is missing`, `"per" is missing`, "burst: it is -4"},
		"token_bucket, rate: 99999999, per: 1":       {"per: 1 has no unit"},
		"token_bucket, rate: 99999999, per: 1s":      {"rate: it is 99999999 per 1s"},
		"quota, max: x, per: mnth, start_day: 3":     {`max: "x" is not a whole number`, `per: "mnth" is not known`},
		"quota, max: 0, per: day, start_day: 3":      {"start_day: it is set, but", "max: it is 0"},
		"in_flight, max: 99999999999999999999999999": {"must be from 1 to 1000000000000"},
	} {
		_, err := Parse([]byte("rules: [{name: a, key: ip, limit: {type: " + limit + "}}]"))
		assert.Error(t, err, core.ErrInvalid, wanted...)
		assert.Equal(t, "the number of problems in "+err.Error(), strings.Count(err.Error(), "\n"), len(wanted))
	}
}

// A policy is either refused with lines, or accepted by the gate as well.
func FuzzParse(f *testing.F) {
	example, err := ReadFile("../../example/policy.yaml")
	assert.OK(f, err)
	f.Add(example)
	f.Add([]byte("%YAML 1.2\n---\nrules:\n- &a\n  ? name\n  : !!str a\n  key: [ip, header: X]\n  limit: {type: unlimited}\n- <<: [*a]\n  name: >\n    b\n"))
	for text := range warningOf {
		f.Add([]byte(text))
	}
	app := Application{User: keyfunc.Global(), Plan: keyfunc.Global()}
	f.Fuzz(func(t *testing.T, text []byte) {
		if file, err := Parse(text); err == nil {
			file.Warnings()
		}
		rules, err := ParseFor(text, app)
		problems, refused := errors.AsType[Problems](err)
		if !refused {
			_, err := gate.NewRuleSet(rules...)
			assert.OK(t, err)
		}
		for _, p := range problems {
			if p.Line < 1 || printable(p.String()) != p.String() {
				t.Errorf("the problem %q has no line, or is not safe to print", p)
			}
		}
	})
}

func TestQueuesAndBans(t *testing.T) {
	const ban = "rules:\n- {name: a, key: ip, count_on: [404], limit: {type: lockout, max: 3, per: 1m, lock_for: 1m, max_lock_for: 24h}}\n"
	file, err := Parse([]byte(ban + "- {name: b, key: ip, queue: 2s, limit: {type: in_flight, max: 3}}"))
	assert.OK(t, err)
	a := file.Rules[0]
	assert.Equal(t, "fields", fmt.Sprint(a.CountOn(404), a.CountOn(200), a.Limit.(core.Lockout).MaxLockFor, file.Rules[1].Queue), "true false 24h0m0s 2s")
	for change, message := range map[[2]string]string{
		{"[404]", "[]"}:                      "count_on: it is empty",
		{"[404]", "[404], refund_on: [200]"}: "count_on cannot go with RefundOn",
		{"[404]", "[404], queue: 2s"}:        "count_on cannot go with Queue",
		{"count_on: [404]", "queue: 2"}:      "2 has no unit",
		{"24h", "1s"}:                        "limit.max_lock_for: it is 1s, and must be from",
	} {
		_, err := Parse([]byte(strings.Replace(ban, change[0], change[1], 1)))
		assert.Error(t, err, core.ErrInvalid, message)
		assert.Equal(t, "problems in "+err.Error(), strings.Count(err.Error(), "\n"), 1)
	}
	file, err = Parse([]byte(strings.Replace(ban, "ip, count_on: [404]", "header:User, count_on: [401]", 1)))
	assert.OK(t, err)
	assert.Contains(t, fmt.Sprint(file.Warnings()), "for a login use refund_on", "ever longer locks")
}
