package core_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func get(l *core.Limiter, opts nethttp.Options, handler http.HandlerFunc) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	nethttp.MustNew(l, opts)(handler).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w
}

func asClient(keyfunc.Request) (string, error) { return "client", nil }

func TestAFailedExportIsRefundedThoughRedisWentDownMeanwhile(t *testing.T) {
	t.Parallel()
	server, f := redistest.Start(t), &feed{}
	l, c := newLimiter(t, server.Client(), core.Options{Timeout: faultTimeout, OnUsage: f.add}), check(counting(100)["Quota"])
	rule := nethttp.Rule{Name: c.Name, Key: asClient, Limit: c.Limit, Costs: map[string]int64{"/": 20}, RefundOn: func(status int) bool { return status >= 500 }}
	get(l, nethttp.Options{Rules: []nethttp.Rule{rule}}, func(w http.ResponseWriter, _ *http.Request) {
		server.Do("save")
		server.Kill()
		w.WriteHeader(http.StatusInternalServerError)
	})
	assert.Equal(t, "billed, and owed", fmt.Sprint(f.of(c), l.Stats().Owed), "0 20")
	server.Restart()
	redistest.Eventually(t, "nothing is owed", func() bool { return l.Stats().Owed == 0 })
	assert.Equal(t, "used, and written back", fmt.Sprint(peek(t, newLimiter(t, server.Client(), core.Options{}), c).Used, l.Stats().WrittenBack), "0 20")
}

func TestRightLoginsLockNoAccountWhileResetsFail(t *testing.T) {
	for _, mishap := range []mishap{refused, repliesLate} {
		onGatedRedis(t, impatient, func(t *testing.T, g *gated) {
			c := check(counting(5)["Lockout"])
			g.used(c)
			g.link.set(mishap)
			rule := nethttp.Rule{Name: c.Name, Key: asClient, Limit: c.Limit, ResetOn: func(status int) bool { return status < 400 }}
			for range 10 {
				assert.Equal(t, "status", get(g.Limiter, nethttp.Options{Rules: []nethttp.Rule{rule}}, func(http.ResponseWriter, *http.Request) {}).Code, http.StatusOK)
			}
			g.link.set(noMishap)
			time.Sleep(2 * sec)
			assert.Equal(t, "in Redis", g.inRedis(c), 0)
		})
	}
}

func TestAStreamStopsOnlyForAnEnforcedDebt(t *testing.T) {
	never, all := func(keyfunc.Request) bool { return false }, func(keyfunc.Request) bool { return true }
	budget := nethttp.Rule{Name: "tokens", Key: asClient, Limit: counting(15)["Quota"]}
	shadow, elsewhere, other := budget, budget, nethttp.Rule{Name: "other", Key: asClient, Limit: hourly}
	shadow.Shadow, elsewhere.When = true, never
	for name, story := range map[string]struct {
		opts nethttp.Options
		want string
	}{
		"enforced":             {nethttp.Options{Rules: []nethttp.Rule{budget}}, "2 chunks, billed 20"},
		"a shadow":             {nethttp.Options{Rules: []nethttp.Rule{shadow}}, "5 chunks, billed 50"},
		"exempt from all":      {nethttp.Options{Rules: []nethttp.Rule{budget}, Skip: all}, "5 chunks, billed 0"},
		"exempt from the rule": {nethttp.Options{Rules: []nethttp.Rule{elsewhere, other}}, "5 chunks, billed 0"},
	} {
		f := &feed{}
		l := newLocal(t, core.Options{OnUsage: f.add})
		sent := get(l, story.opts, func(w http.ResponseWriter, r *http.Request) {
			d, _ := nethttp.Decision(r)
			for spent := int64(10); spent <= 50; spent += 10 {
				_, _ = fmt.Fprintln(w, "chunk")
				if result, err := l.Settle(r.Context(), d, "tokens", spent); err != nil || !result.Allowed {
					return
				}
			}
		})
		assert.Equal(t, name, fmt.Sprint(strings.Count(sent.Body.String(), "chunk"), " chunks, billed ", f.of(named("tokens", nil))), story.want)
	}
}
