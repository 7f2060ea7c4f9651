package gate_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func warningsFor(t *testing.T, change func(*gate.Rule)) []string {
	var log redistest.Log
	limiter, err := core.NewLocal(core.Options{Logger: log.Logger()})
	assert.OK(t, err)
	api := rule("api", hundred)
	change(&api)
	newGate(t, limiter, 0, api)
	return log.Lines("")
}

func TestALikelyMistakeGetsOneWarning(t *testing.T) {
	for fix, change := range map[string]func(*gate.Rule){
		"did you mean POST?":   func(r *gate.Rule) { r.Routes = []string{"GET /a", "PSOT /login"} },
		"did you mean GET?":    func(r *gate.Rule) { r.Except = []string{"gett /health"} },
		"did you mean DELETE?": func(r *gate.Rule) { r.Costs = map[string]int64{"DELTE /a": 2} },
		"leave the method out": func(r *gate.Rule) { r.Routes = []string{"ALL /login"} },
		"lower the cost":       func(r *gate.Rule) { r.Costs = map[string]int64{"/export": 101} },
		"raise the limit":      func(r *gate.Rule) { r.Costs, r.Shadow = map[string]int64{"/export": 101}, true },
	} {
		warnings := warningsFor(t, change)
		assert.Equal(t, fix, len(warnings), 1)
		assert.Contains(t, warnings[0], "rule=api", fix)
	}
}

func TestASoundRuleGetsNoWarning(t *testing.T) {
	warnings := warningsFor(t, func(r *gate.Rule) {
		r.Routes, r.Costs = []string{"PROPFIND /dav/", "post /a", "* /b", "/c"}, map[string]int64{"/a": 100, "/b": 0}
	})
	assert.Equal(t, "warnings", strings.Join(warnings, ""), "")
}
