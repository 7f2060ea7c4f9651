package policyfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

func assertWarnings(t *testing.T, text string, wanted ...string) {
	t.Helper()
	file, err := Parse([]byte(text))
	assert.OK(t, err)
	got := file.Warnings()
	if len(got) != len(wanted) {
		t.Errorf("%s\ngave %q, wanted %q", text, got, wanted)
		return
	}
	for i, warning := range got {
		assert.Contains(t, warning.String(), wanted[i])
	}
}

// withPlans returns a rule for each list of plans, and one that has a plain limit.
func withPlans(lists ...string) string {
	var text strings.Builder
	text.WriteString("rules:\n")
	for i, plans := range lists {
		fmt.Fprintf(&text, "- name: r%d\n  key: ip\n  plans:\n", i)
		for plan := range strings.FieldsSeq(plans) {
			fmt.Fprintf(&text, "    %s: {type: unlimited}\n", plan)
		}
	}
	return text.String() + "- {name: plain, key: ip, limit: {type: unlimited}}\n"
}

func TestWarnsOfPlansThatDifferBetweenRules(t *testing.T) {
	assertWarnings(t, withPlans("free Pro", "pro FREE"))
	assertWarnings(t, withPlans("free enterprise", "free Enterprse", "free enterprise"),
		`line 11: rules[1].plans.Enterprse: other rules spell it "enterprise", and here a request on that plan is answered with 500`)
	assertWarnings(t, withPlans("pro", "por"), `line 5: rules[0].plans.pro: other rules spell it "por"`, `line 9: rules[1].plans.por: other rules spell it "pro"`)
	assertWarnings(t, withPlans("free", "free business startup"), "line 4: rules[0].plans: it lacks business, startup, which other rules have")
	assertWarnings(t, withPlans("tier1 tier2", "tier1"), "rules[1].plans: it lacks tier2,")
	assertWarnings(t, strings.Replace(withPlans("free", "free business"), "key: ip", "key: ip\n  shadow: true", 1), "is not counted")
}

func TestWarnsOfAnExemptionThatAProxyWouldFallInto(t *testing.T) {
	policy := withFields("key: ip")
	for _, network := range []string{
		"private", "UNIX", "127.0.0.1", "10.1.0.0/16", "172.0.0.0/8", "192.168.1.7", "169.254.0.0/16", "::1", "fd00::/8",
		"fe80::1%eth0", "::ffff:10.0.0.1", "::ffff:10.0.0.0/104", "127.0.0.1:80", "[::1]", "192.0.2.1, private",
	} {
		exempt := fmt.Sprintf("exempt: [198.51.100.7, %q]\n", network)
		assertWarnings(t, policy+exempt, "line 3: exempt: behind a proxy at ")
		assertWarnings(t, policy+exempt+"trusted_hops: 1")
		assertWarnings(t, policy+exempt+"trusted_proxies: 10.0.0.1")
	}
	assertWarnings(t, policy+"exempt: [192.0.2.0/24, 172.32.0.1, '2001:db8::/32']")
	assertWarnings(t, policy+"exempt: 0.0.0.0/0, 192.0.2.1", "exempts every address")
}
