package policyfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
)

func TestNothingIsLostAfterDocumentMarkers(t *testing.T) {
	const policy = "rules:\n- name: a\n  limit: {type: unlimited}\n  key: ip\n"
	lines := []string{"", "---\n", "...\n", "--- # note\n", "... # note\n", "# note\n\n"}
	for i := range 6 * 6 * 6 {
		markers := lines[i%6] + lines[i/6%6] + lines[i/36]
		if !strings.ContainsAny(markers, "-.") {
			continue
		}
		t.Run(markers, func(t *testing.T) {
			for _, rest := range []string{policy, "- {name: b, key: ip, limit: {type: unlimited}}\n", "exempt: 192.0.2.1\n"} {
				_, err := Parse([]byte(policy + markers + rest))
				assert.Error(t, err, core.ErrInvalid, fmt.Sprintf("line %d: a second document", strings.Count(policy+markers, "\n")+1))
			}
			for _, text := range []string{markers + policy, policy + markers} {
				_, err := Parse([]byte(text))
				assert.OK(t, err)
			}
		})
	}
}
