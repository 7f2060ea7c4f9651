package examples_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func Example_queue() {
	limiter, upstream := newLimiter(), nothing

	eachClient := nethttp.MustNew(limiter, nethttp.Options{Rules: []nethttp.Rule{
		{Name: "client", Key: keyfunc.IP(), Limit: core.InFlight{Max: 5}},
	}})
	queue := nethttp.MustNew(limiter, nethttp.Options{Rules: []nethttp.Rule{
		{Name: "pace", Key: keyfunc.Global(), Limit: core.TokenBucket{Rate: 10, Per: time.Second, Burst: 1}, Queue: 2 * time.Second},
		{Name: "upstream", Key: keyfunc.Global(), Limit: core.InFlight{Max: 8}, Queue: 2 * time.Second},
	}})
	handler := eachClient(queue(upstream))

	repeat(3, handler, "", "GET /")
	// Output: [200 200 200]
}

func Example_scanners() {
	scanners := nethttp.Rule{
		Name: "scanners", Key: keyfunc.IP(),
		CountOn: func(status int) bool { return status == http.StatusNotFound },
		Limit:   core.Lockout{Max: 20, Per: time.Minute, LockFor: 10 * time.Minute, MaxLockFor: 24 * time.Hour},
	}

	limit := nethttp.MustNew(newLimiter(), nethttp.Options{Rules: []nethttp.Rule{scanners}})
	for range 19 {
		call(limit(http.NotFoundHandler()), "", "GET /wp-admin")
	}
	repeat(2, limit(nothing), "", "GET /")
	repeat(2, limit(http.NotFoundHandler()), "", "GET /wp-admin")
	// Output:
	// [200 200]
	// [404 429]
}

func Example_growingLocks() {
	accountName := func(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

	guesser := nethttp.Rule{
		Name: "guesser", Routes: []string{"POST /login"},
		Key:      keyfunc.Join(keyfunc.Map(keyfunc.Body("user"), accountName), keyfunc.IP()),
		Limit:    core.Lockout{Max: 2, Per: 10 * time.Minute, LockFor: 10 * time.Minute, MaxLockFor: 24 * time.Hour},
		RefundOn: func(status int) bool { return status == http.StatusOK },
	}

	wrong := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	handler := nethttp.MustNew(newLimiter(), nethttp.Options{Rules: []nethttp.Rule{guesser}})(wrong)
	repeat(2, handler, "", `POST /login {"user":"alice"}`)
	fmt.Println(call(handler, "", `POST /login {"user":"Alice"}`).Header().Get("Retry-After"))
	// Output:
	// [401 401]
	// 600
}
