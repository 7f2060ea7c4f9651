package gate_test

import (
	"fmt"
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

func TestAdviceNamesTheFieldAndTheEntry(t *testing.T) {
	type routes = []string
	type costs = map[string]int64
	for _, c := range []struct {
		rule   gate.Rule
		places string
	}{
		{gate.Rule{Except: routes{"/a", "GETT /b"}, Costs: costs{"/c": 101}, Limit: hundred}, "[Except:GETT /b Costs:/c]"},
		{gate.Rule{Costs: costs{"/c": 101}, Limit: core.Unlimited{}}, "[]"},
		{gate.Rule{Except: routes{"/"}}, "[Name:]"},
		{gate.Rule{Except: routes{"GET /", "/{$}", "/{x}/"}}, "[]"},
		{gate.Rule{Routes: routes{"/a", "/a/{$}", "/a/b", "/b"}, Except: routes{"/a/"}}, "[Routes:/a/{$} Routes:/a/b]"},
		{gate.Rule{Routes: routes{"HEAD /u/me", "/u/me", "GET /u/me/"}, Except: routes{"GET /u/{id}"}}, "[Routes:HEAD /u/me]"},
		{gate.Rule{Routes: routes{"/u/{id}"}, Except: routes{"/u/me"}}, "[]"},
		{gate.Rule{Routes: routes{"/a", "/b/", "/c/d"}, Costs: costs{"/": 0, "/b/x": 2, "POST /c/{x}": 2}}, "[Routes:/a]"},
		{gate.Rule{Routes: routes{"GET /a", "/b"}, Costs: costs{"/": 0, "POST /a": 2, "/b/c": 2}}, "[Routes:GET /a Routes:/b]"},
		{gate.Rule{Routes: routes{"/a"}, Costs: costs{"/": 2, "/a": 0}}, "[Routes:/a]"},
		{gate.Rule{Routes: routes{"PSOT /a", "invalid"}}, "[]"},
	} {
		var places []string
		for _, advice := range c.rule.Advice() {
			places = append(places, advice.Field+":"+advice.Entry)
		}
		assert.Equal(t, fmt.Sprint(c.rule.Routes, c.rule.Except, c.rule.Costs), fmt.Sprint(places), c.places)
	}
}
