package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/prom"
)

type api struct {
	limiter     *core.Limiter
	metrics     *prometheus.Registry
	notices     *notices
	proAccounts sync.Map
	purchases   purchases
	syncJobs    chan string

	// These stand for the real work.
	render      func()
	generate    func(context.Context)
	callPartner func(account string)
}

func newAPI(rdb redis.UniversalClient, opts core.Options) (*api, error) {
	collector := prom.New(prom.Options{})
	notices := &notices{logger: slog.Default(), sent: make(map[accountQuota]time.Time)}
	opts.Observe, opts.OnUsage = collector.Observe, notices.onUsage
	limiter, err := core.New(rdb, opts)
	if err != nil {
		return nil, err
	}
	collector.Watch(limiter)
	a := &api{
		limiter: limiter, metrics: prometheus.NewRegistry(), notices: notices, syncJobs: make(chan string, 100),
		purchases:   purchases{packs: map[string]map[string]bool{}},
		render:      func() { time.Sleep(time.Second) },
		generate:    think,
		callPartner: func(account string) { slog.Info("calling the partner's API", "account", account) },
	}
	a.metrics.MustRegister(collector)
	a.proAccounts.Store("bob", true)
	return a, nil
}

func (a *api) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /hello":                       say("hello"),
		"POST /shops/{shop}/domains":       say("the domain is bound"),
		"GET /data":                        say("some data"),
		"POST /login":                      login,
		"POST /export":                     forAccounts(a.export),
		"GET /stream":                      forAccounts(a.stream),
		"GET /quota":                       forAccounts(a.showQuota),
		"POST /sync":                       forAccounts(a.queueSync),
		"POST /support/upgrades/{account}": forSupport(a.upgrade),
		"POST /support/packs/{account}/{payment}": forSupport(a.addPack),
		"DELETE /support/locks/{user}":            forSupport(a.unlock),
		"POST /support/blocks/{account}":          forSupport(a.block),
		"DELETE /support/blocks/{account}":        forSupport(a.unblock),
		"GET /metrics":                            promhttp.HandlerFor(a.metrics, promhttp.HandlerOpts{}).ServeHTTP,
	}
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { answer(w, text, nil) }
}

func answer(w http.ResponseWriter, text string, err error) {
	if err != nil {
		slog.Error("a request failed", "error", err)
		http.Error(w, "try again later", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, text)
}

func login(w http.ResponseWriter, r *http.Request) {
	var form struct{ User, Password string }
	if json.NewDecoder(r.Body).Decode(&form) != nil || form.Password != password {
		http.Error(w, "wrong user or password", http.StatusUnauthorized)
		return
	}
	answer(w, "welcome", nil)
}

func (a *api) export(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("fail") {
		http.Error(w, "the export failed", http.StatusInternalServerError)
		return
	}
	a.render()
	answer(w, "your export", nil)
}

func (a *api) upgrade(w http.ResponseWriter, r *http.Request) {
	a.proAccounts.Store(r.PathValue("account"), true)
	answer(w, "upgraded", nil)
}

func (a *api) unlock(w http.ResponseWriter, r *http.Request) {
	a.reset(w, r, core.Check{Name: "login", Key: loginName(r.PathValue("user")), Limit: loginLock})
}

func (a *api) block(w http.ResponseWriter, r *http.Request) {
	answer(w, "blocked for an hour", a.limiter.Block(r.Context(), "blocked", r.PathValue("account"), time.Hour))
}

func (a *api) unblock(w http.ResponseWriter, r *http.Request) {
	a.reset(w, r, core.Check{Name: "blocked", Key: r.PathValue("account"), Limit: core.Blocklist{}})
}

func (a *api) reset(w http.ResponseWriter, r *http.Request, check core.Check) {
	found, err := a.limiter.Reset(r.Context(), check)
	answer(w, fmt.Sprint("lifted: ", found), err)
}

func (a *api) queueSync(w http.ResponseWriter, r *http.Request) {
	select {
	case a.syncJobs <- accountOf(r):
		answer(w, "queued", nil)
	default:
		http.Error(w, "the queue is full", http.StatusServiceUnavailable)
	}
}

// work calls the partner's API for each queued job, no faster than the partner allows.
func (a *api) work(ctx context.Context) {
	for {
		select {
		case account := <-a.syncJobs:
			if _, err := a.limiter.Wait(ctx, partnerPace); err == nil {
				a.callPartner(account)
			}
		case <-ctx.Done():
			return
		}
	}
}
