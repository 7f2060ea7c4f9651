package apptest

import (
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

// PerMinute returns a rule that allows n requests a minute, from all clients together.
func PerMinute(name string, n int64) gate.Rule {
	return gate.Rule{Name: name, Key: keyfunc.Global(), Limit: core.SlidingLog{Max: n, Per: time.Minute}}
}

// Succeeded is a RefundOn or ResetOn that accepts every status below 400.
func Succeeded(status int) bool { return status < 400 }

// WantCharged requires that a failed POST /login stays charged under both RefundOn and ResetOn.
func WantCharged(t *testing.T, mount func(*App, []gate.Rule) http.Handler) {
	a, refunded, reset := New(t, redistest.Mini(t)), PerMinute("refunded", 1), PerMinute("reset", 1)
	refunded.RefundOn, reset.ResetOn = Succeeded, Succeeded
	a.Serve(mount(a, []gate.Rule{refunded, reset}))
	Send(a.Request(t.Context(), "POST /login"))
	assert.Equal(t, "left", a.Left(refunded)+a.Left(reset), 0)
}
