package weir_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func init() { maps.Copy(scenarios, slowingScenarios) }

func scanners() gate.Rule {
	return gate.Rule{
		Name: "scanners", Key: keyfunc.Global(), CountOn: func(status int) bool { return status == http.StatusNotFound },
		Limit: core.Lockout{Max: 3, Per: time.Minute, LockFor: time.Minute, MaxLockFor: time.Hour},
	}
}

var slowingScenarios = map[string]func(*testing.T, *apptest.App){
	"only 404s earn a ban, and a longer one each time": func(t *testing.T, a *apptest.App) {
		a.Use(scanners(), apptest.PerMinute("api", 100))
		for _, seconds := range []string{"60", "120", "240"} {
			for range 3 {
				a.Gets(200, "GET /a").Has(t, limitHeader, "100")
				a.Gets(404, "GET /nowhere")
				a.Active.Wait()
			}
			a.Gets(429, "GET /a").Has(t, "Retry-After", seconds)
			a.Advance(4 * time.Minute)
		}
	},
	"good requests in parallel, and cancelled ones, add nothing to CountOn": func(t *testing.T, a *apptest.App) {
		rule := scanners()
		rule.CountOn = func(status int) bool { return status != http.StatusOK }
		a.Use(rule)
		var arrived, clients sync.WaitGroup
		finish := make(chan struct{})
		arrived.Add(30)
		a.Handle = func(x apptest.Exchange) {
			arrived.Done()
			if x.HTTP.URL.Path == "/b" {
				<-x.HTTP.Context().Done()
				panic("the client has left")
			}
			<-finish
		}
		ctx, cancel := context.WithCancel(t.Context())
		for range 10 {
			clients.Go(func() { apptest.Send(a.Request(ctx, "GET /b")) })
			clients.Go(func() { a.Gets(200, "GET /a") })
			clients.Go(func() { a.Gets(200, "GET /a") })
		}
		arrived.Wait()
		cancel()
		close(finish)
		clients.Wait()
		a.Active.Wait()
		assert.Equal(t, "left", a.Left(rule), 3)
	},
	"a status that was sent counts though its client then leaves": func(t *testing.T, a *apptest.App) {
		a.Use(scanners())
		ctx, cancel := context.WithCancel(t.Context())
		a.Handle = func(x apptest.Exchange) {
			x.WriteHeader(http.StatusNotFound)
			_ = http.NewResponseController(x.ResponseWriter).Flush()
			cancel()
			<-x.HTTP.Context().Done()
		}
		apptest.Send(a.Request(ctx, "GET /a"))
		a.Active.Wait()
		assert.Equal(t, "left", a.Left(scanners()), 2)
	},
	"a CountOn rule that is mounted twice counts once": func(t *testing.T, a *apptest.App) {
		a.Stack(apptest.Layer{Rules: []gate.Rule{scanners()}}, apptest.Layer{Rules: []gate.Rule{scanners()}})
		a.Gets(404, "GET /nowhere")
		a.Active.Wait()
		assert.Equal(t, "left", a.Left(scanners()), 2)
	},
	"a request leaves its queue with its client, and keeps its body": func(t *testing.T, a *apptest.App) {
		rule := gate.Rule{Name: "slow", Key: keyfunc.Global(), Limit: core.FixedWindow{Max: 1, Per: time.Hour}, Queue: 2 * time.Hour}
		arrived := make(chan struct{}, 3)
		rule.When = func(keyfunc.Request) bool { arrived <- struct{}{}; return true }
		a.Handle = func(x apptest.Exchange) { _, _ = io.Copy(x, x.HTTP.Body) }
		a.Use(rule)
		assert.Equal(t, "the body", a.Gets(200, "POST /login a form").Body, "a form")
		<-arrived
		for _, line := range []string{"GET /a", "POST /login a form"} {
			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-arrived; cancel() }()
			apptest.Send(a.Request(ctx, line))
			a.Active.Wait()
		}
		assert.Equal(t, "handled", a.Handled.Load(), 1)
	},
	"a request waits for a slot": func(t *testing.T, a *apptest.App) {
		a.Use(gate.Rule{Name: "slots", Key: keyfunc.Global(), Limit: core.InFlight{Max: 1}, Queue: time.Minute})
		var inside sync.Mutex
		a.Handle = func(apptest.Exchange) {
			assert.Equal(t, "alone in the handler", inside.TryLock(), true)
			inside.Unlock()
		}
		var clients sync.WaitGroup
		for range 8 {
			clients.Go(func() { a.Gets(200, "GET /a") })
		}
		clients.Wait()
	},
}

// burst sends requests in order at one instant of synctest's clock, and gives the status and the time of each answer.
func burst(handler http.Handler, targets []string, meanwhile func()) (answers []string, recorders []*httptest.ResponseRecorder) {
	began := time.Now()
	answers, recorders = make([]string, len(targets)), make([]*httptest.ResponseRecorder, len(targets))
	var clients sync.WaitGroup
	for i, target := range targets {
		clients.Go(func() {
			recorders[i] = httptest.NewRecorder()
			handler.ServeHTTP(recorders[i], httptest.NewRequest(http.MethodGet, target, nil))
			answers[i] = fmt.Sprint(recorders[i].Code, " ", time.Since(began))
		})
		synctest.Wait()
	}
	meanwhile()
	clients.Wait()
	return answers, recorders
}

func TestAQueueInMiddleware(t *testing.T) {
	slow := gate.Rule{Name: "slow", Key: keyfunc.Global(), Limit: core.TokenBucket{Rate: 1, Per: time.Second}, Queue: 2 * time.Second}
	keyed := gate.Rule{Name: "keyed", Key: keyfunc.Query("k"), Limit: core.Unlimited{}}
	for _, mounts := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			limiter, err := core.NewLocal(core.Options{})
			assert.OK(t, err)
			rules, err := gate.NewRuleSet(slow, keyed)
			assert.OK(t, err)
			var handler http.Handler = endpoint{name: "app"}
			for range mounts {
				handler = nethttp.MustNew(limiter, nethttp.Options{RuleSet: rules})(handler)
			}
			began := time.Now()
			answers, recorders := burst(handler, []string{"/?k=1", "/?k=1", "/", "/?k=1", "/?k=1"}, func() {
				if mounts == 1 { // Those that wait keep the rule that they began with.
					assert.OK(t, rules.Replace(keyed))
				}
			})
			assert.Equal(t, "answers", fmt.Sprint(answers), "[200 0s 200 1s 429 0s 200 2s 429 0s]")
			assert.Equal(t, "the reset of one that waited", recorders[3].Header().Get("X-RateLimit-Reset"), strconv.FormatInt(began.Unix()+3, 10))
			assert.Equal(t, "the wait behind the others", recorders[4].Header().Get("Retry-After"), "3")
		})
	}
}

func TestStackedMiddlewareKeepsARequestsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, err := core.NewLocal(core.Options{})
		assert.OK(t, err)
		slot := gate.Rule{Name: "slot", Key: keyfunc.Global(), Limit: core.InFlight{Max: 1}, Queue: time.Second}
		once := gate.Rule{Name: "once", Key: keyfunc.Query("k"), Limit: core.Quota{Max: 1, Per: core.Day}}
		slowly := func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { time.Sleep(10 * time.Millisecond); next.ServeHTTP(w, r) })
		}
		inner := nethttp.MustNew(limiter, nethttp.Options{Rules: []gate.Rule{slot, once}})(endpoint{name: "app"})
		handler := nethttp.MustNew(limiter, nethttp.Options{Rules: []gate.Rule{slot}})(slowly(inner))
		answers, _ := burst(handler, []string{"/?k=a", "/?k=a", "/?k=b", "/?k=c"}, func() {})
		assert.Equal(t, "answers", fmt.Sprint(answers), "[200 10ms 429 20ms 200 30ms 200 40ms]")
	})
}

func TestCountOnExcludesOtherFields(t *testing.T) {
	for problem, spoil := range map[string]func(*gate.Rule){
		"CountOn cannot go with RefundOn": func(r *gate.Rule) { r.RefundOn = apptest.Succeeded },
		"CountOn cannot go with Queue":    func(r *gate.Rule) { r.Queue = time.Second },
		"CountOn cannot go with Prefetch": func(r *gate.Rule) { r.Limit, r.Prefetch = core.Quota{Max: 9, Per: core.Day}, 2 },
		"CountOn is set, but does not":    func(r *gate.Rule) { r.Limit = core.InFlight{Max: 1} },
		"CountOn is set, and a link":      func(r *gate.Rule) { r.Limit, r.OverflowOf = core.Unlimited{}, "included" },
	} {
		rule := scanners()
		spoil(&rule)
		_, err := gate.NewRuleSet(paidPlan()[0], rule)
		assert.Error(t, err, core.ErrInvalid, problem)
	}
}
