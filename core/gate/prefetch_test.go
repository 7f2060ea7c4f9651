package gate_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

func TestARulesPrefetchIsValidatedAndReachesItsCheck(t *testing.T) {
	rule := gate.Rule{Name: "hot", Key: keyfunc.Global(), Limit: core.FixedWindow{Max: 9, Per: time.Second}, Prefetch: 5}
	check, err := rule.Check(keyfunc.NewRequest(httptest.NewRequest(http.MethodGet, "/", nil), "", nil))
	assert.OK(t, err)
	assert.Equal(t, "Prefetch", check.Prefetch, 5)

	limiter, err := core.NewLocal(core.Options{})
	assert.OK(t, err)
	rule.Limit = core.SlidingLog{Max: 9, Per: time.Second}
	_, err = gate.New(limiter, gate.Options{Rules: []gate.Rule{rule}})
	assert.Error(t, err, core.ErrInvalid, "hot", "Prefetch")
}
