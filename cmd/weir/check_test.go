package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

func runCheck(t *testing.T, policy string, flags ...string) (output string, status int) {
	t.Chdir(t.TempDir())
	assert.OK(t, os.WriteFile("policy.yaml", []byte(policy), 0o600))
	var out strings.Builder
	status = run(t.Context(), append([]string{"check", "policy.yaml"}, flags...), &out, &out)
	return out.String(), status
}

func TestCheckPrintsTheErrorThatTheManualShows(t *testing.T) {
	manual, err := os.ReadFile("../../docs/policy.md")
	assert.OK(t, err)
	output, status := runCheck(t, "rules:\n- name: api\n  key: ip\n  limit: {type: sliding_log, max: 5, per: 60}\n")
	assert.Equal(t, "status", status, exitFailure)
	assert.Contains(t, string(manual), "$ weir check policy.yaml\n"+output+"```")
}

func TestCheckPassesWarningsAndTheApplicationsNames(t *testing.T) {
	const policy = "rules:\n- {name: api, key: tenant, when: beta, except: /, limit: {type: blocklist}}\n"
	output, status := runCheck(t, policy)
	assert.Equal(t, "status", status, 0)
	assert.Contains(t, output, "policy.yaml:2: warning: ", "1 rule, 1 warning.", "Options.Keys: tenant", "Options.Conditions: beta")

	output, _ = runCheck(t, policy, "--json")
	var r checkReport
	assert.OK(t, json.Unmarshal([]byte(output), &r))
	assert.Equal(t, "JSON", fmt.Sprint(r.Valid, r.Rules, r.Keys, r.Conditions, len(r.Warnings)), "true [api] [tenant] [beta] 1")
	assert.Contains(t, output, `"errors": []`)
}

func TestCheckFindsNothingInTheExample(t *testing.T) {
	var out strings.Builder
	assert.Equal(t, "status", run(t.Context(), []string{"check", "../../example/policy.yaml"}, &out, &out), 0)
	assert.Contains(t, out.String(), " 0 warnings.")
}
