package gate_test

import (
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/control"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestDraft10NeverOverstatesTheRateUnderAnOverride(t *testing.T) {
	bucket := core.TokenBucket{Rate: 10, Per: time.Second, Burst: 50}
	for name, c := range map[string]struct {
		limit    core.Limit
		override control.Override
		policy   string
	}{
		"a grant":                     {bucket, control.Override{Extra: 950}, `"api";q=1000;w=100`},
		"a fraction of a second":      {bucket, control.Override{Extra: 1}, `"api";q=51;w=6`},
		"centuries to fill":           {bucket, control.Override{Extra: 1e11}, `"api";q=100000000050`},
		"a Max":                       {bucket, control.Override{Max: 500}, `"api";q=500;w=5`},
		"a Max that rounds the rate":  {bucket, control.Override{Max: 6}, `"api";q=6;w=3`},
		"a Percent":                   {bucket, control.Override{Percent: 50}, `"api";q=25;w=5`},
		"a Percent that rounds Burst": {core.TokenBucket{Rate: 3, Per: time.Minute}, control.Override{Percent: 50}, `"api";q=1;w=30`},
		"a grant on a window":         {core.FixedWindow{Max: 50, Per: time.Minute}, control.Override{Extra: 950}, `"api";q=1000;w=60`},
	} {
		t.Run(name, func(t *testing.T) {
			client := redistest.Mini(t).Client
			operator, err := control.New(client, control.Options{})
			assert.OK(t, err)
			c.override.Name, c.override.Key = "api", "global"
			assert.OK(t, operator.Set(t.Context(), c.override))
			limiter, err := core.New(client, core.Options{Live: true, Timeout: time.Minute})
			assert.OK(t, err)
			defer func() { assert.OK(t, limiter.Close()) }()
			assert.OK(t, limiter.Ping(t.Context())) // Ping waits for the overrides.

			header := through(newGate(t, limiter, gate.IETFDraft10, rule("api", c.limit)))
			assert.Equal(t, "policy", structured(t, header, "RateLimit-Policy"), c.policy)
		})
	}
}
