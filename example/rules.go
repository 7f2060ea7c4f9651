package main

import (
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

type plan struct{ rate, quota, overage, tokens core.Limit }

var plans = map[string]plan{
	"free": {
		rate: core.TokenBucket{Rate: 5, Per: time.Second}, quota: core.Quota{Max: 100, Per: core.Month},
		overage: core.Quota{Max: 0, Per: core.Lifetime}, tokens: core.Quota{Max: 1000, Per: core.Month},
	},
	"pro": {
		rate: core.TokenBucket{Rate: 50, Per: time.Second}, quota: core.Quota{Max: 10_000, Per: core.Month},
		overage: core.Quota{Max: 90_000, Per: core.Month}, tokens: core.Quota{Max: 100_000, Per: core.Month},
	},
}

var (
	byAccount = keyfunc.User(accountKey{})
	loginLock = core.Lockout{Max: 10, Per: 10 * time.Minute, LockFor: 10 * time.Minute}
	// partnerPace is shared by the workers of every process.
	partnerPace = core.Check{Name: "partner", Key: "all", Limit: core.TokenBucket{Rate: 20, Per: time.Second, Burst: 1}}
)

func signedIn(r keyfunc.Request) bool  { return accountOf(r.HTTP) != "" }
func anonymous(r keyfunc.Request) bool { return !signedIn(r) }

// loginName makes every spelling of a user name one account, and one counter.
func loginName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// rules is all the limiting that the API does.
func (a *api) rules(byIP keyfunc.Func) []gate.Rule {
	return append([]gate.Rule{
		{Name: "hello", Routes: []string{"GET /hello"}, Key: byIP, Limit: core.SlidingLog{Max: 5, Per: time.Minute}},
		{
			Name: "domains", Routes: []string{"POST /shops/{shop}/domains"}, Key: keyfunc.Param("shop"),
			Limit: core.Lockout{Max: 10, Per: 10 * time.Minute, LockFor: 10 * time.Minute},
		},
		{
			Name: "anonymous", When: anonymous, Except: []string{"GET /metrics"}, Key: byIP,
			Limit: core.SlidingLog{Max: 60, Per: time.Minute},
		},
		{
			Name: "scanners", Key: byIP, CountOn: func(status int) bool { return status == http.StatusNotFound },
			Limit: core.Lockout{Max: 20, Per: time.Minute, LockFor: time.Minute, MaxLockFor: 24 * time.Hour},
		},
		{
			Name: "login", Routes: []string{"POST /login"}, Key: keyfunc.Map(keyfunc.Body("user"), loginName),
			Limit: loginLock, RefundOn: func(status int) bool { return status == http.StatusOK },
		},
		{Name: "blocked", When: signedIn, Key: byAccount, Limit: core.Blocklist{}},
		{
			Name: "rate", When: signedIn, Key: byAccount,
			LimitFor: func(r keyfunc.Request) (core.Limit, error) { return a.planOf(r.HTTP).rate, nil },
		},
		a.tokensRule(),
		{Name: "exports", When: signedIn, Routes: []string{"POST /export"}, Key: byAccount, Limit: core.InFlight{Max: 2}},
		{Name: "trial", When: signedIn, Key: byAccount, Limit: core.SlidingLog{Max: 3, Per: time.Minute}, Shadow: true},
	}, a.billingRules()...)
}

// tokensRule only reserves. The handler in stream.go settles the real cost.
func (a *api) tokensRule() gate.Rule {
	return gate.Rule{
		Name: "tokens", When: signedIn, Routes: []string{"GET /stream"}, Key: byAccount, History: core.History{Days: 400},
		LimitFor: func(r keyfunc.Request) (core.Limit, error) { return a.planOf(r.HTTP).tokens, nil },
		Costs:    map[string]int64{"GET /stream": reservedTokens},
	}
}
