package policyfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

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
