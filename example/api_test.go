package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

// site is one instance of the API, behind a trusted proxy on loopback.
type site struct {
	*api
	*redistest.Timed
	t   *testing.T
	url string
}

func newSite(t *testing.T, framework string, rdb *redis.Client) *site {
	a, err := newAPI(rdb, core.Options{Timeout: time.Minute})
	assert.OK(t, err)
	a.render, a.generate = func() {}, func(context.Context) {}
	byIP, err := keyfunc.NewIP(keyfunc.IPOptions{TrustedProxies: []string{"127.0.0.1"}})
	assert.OK(t, err)
	rules, err := a.ruleSet(t.Context(), "", byIP)
	assert.OK(t, err)
	server := httptest.NewServer(authenticate(frameworks[framework](a, rules)))
	t.Cleanup(func() {
		server.Close()
		assert.OK(t, a.limiter.Close())
	})
	return &site{api: a, t: t, url: server.URL}
}

// send makes a request, "METHOD /path body", as an account or from an address.
func (s *site) send(who, request string) (status int, body string) {
	parts := append(strings.SplitN(request, " ", 3), "")
	r, _ := http.NewRequest(parts[0], s.url+parts[1], strings.NewReader(parts[2]))
	r.Header.Set("Authorization", "Bearer "+who+"-token")
	r.Header.Set("X-Forwarded-For", who)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s *site) gets(status int, who, request string, parts ...string) {
	s.t.Helper()
	got, body := s.send(who, request)
	assert.Equal(s.t, request+" ("+body+")", got, status)
	assert.Contains(s.t, body, parts...)
}

// served sends requests in parallel, and returns how many were not answered with 429.
func (s *site) served(n int, who, request string) int64 {
	var served atomic.Int64
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if status, _ := s.send(who, request); status != http.StatusTooManyRequests {
				served.Add(1)
			}
		})
	}
	wg.Wait()
	return served.Load()
}

const (
	wrongLogin = `POST /login {"user":"alice","password":"guess"}`
	rightLogin = `POST /login {"user":" Alice","password":"secret"}`
)

var stories = map[string]func(*testing.T, *site){
	"hello and the domain lockout": func(t *testing.T, s *site) {
		assert.Equal(t, "hello", s.served(8, "192.0.2.1", "GET /hello"), 5)
		assert.Equal(t, "domains", s.served(12, "192.0.2.1", "POST /shops/acme/domains"), 10)
		s.gets(200, "192.0.2.1", "POST /shops/other/domains")
		s.Advance(10*time.Minute - time.Second)
		s.gets(429, "192.0.2.2", "POST /shops/%61cme/domains", "retry in 1 s")
		s.Advance(time.Second)
		s.gets(200, "192.0.2.1", "POST /shops/acme/domains")
	},
	"a scanner is banned for longer each time": func(t *testing.T, s *site) {
		for _, ban := range []time.Duration{time.Minute, 2 * time.Minute} {
			for range 20 {
				s.gets(404, "192.0.2.1", "GET /wp-admin")
			}
			s.gets(429, "192.0.2.1", "GET /data", "scanners", fmt.Sprint("retry in ", ban.Seconds(), " s"))
			assert.Equal(t, "others served", s.served(30, "192.0.2.2", "GET /data"), 30)
			s.Advance(ban)
		}
	},
	"anonymous callers behind a proxy": func(t *testing.T, s *site) {
		assert.Equal(t, "served", s.served(70, "192.0.2.1", "GET /data"), 60)
		s.gets(429, "198.51.100.7, 192.0.2.1", "GET /data", "anonymous")
		s.gets(200, "192.0.2.2", "GET /data")
		s.gets(200, "alice", "GET /data")
	},
	"plans, and an upgrade that keeps the usage": func(t *testing.T, s *site) {
		assert.Equal(t, "pro rate", s.served(60, "bob", "GET /data"), 50)
		for range 20 {
			assert.Equal(t, "free rate", s.served(7, "alice", "GET /data"), 5)
			s.Advance(time.Second)
		}
		s.gets(429, "alice", "GET /data", "quota")
		s.gets(200, "support", "POST /support/upgrades/alice")
		s.gets(200, "alice", "GET /data")
		s.gets(200, "alice", "GET /quota", "9899 of 10000")
		s.Advance(29 * 24 * time.Hour) // into April
		s.gets(200, "alice", "GET /quota", "10000 of 10000")
	},
	"only failed logins lock, and support unlocks": func(t *testing.T, s *site) {
		for range 12 {
			s.gets(200, "192.0.2.1", rightLogin)
		}
		assert.Equal(t, "guesses", s.served(30, "192.0.2.2", wrongLogin), 10)
		s.gets(429, "192.0.2.3", rightLogin, "retry in 600 s")
		s.gets(401, "alice", "DELETE /support/locks/alice")
		s.gets(200, "support", "DELETE /support/locks/ALICE", "lifted: true")
		s.gets(200, "192.0.2.3", rightLogin)
	},
	"an export costs 20 of the quota and one of the rate": func(t *testing.T, s *site) {
		s.gets(200, "alice", "POST /export")
		s.gets(500, "alice", "POST /export?fail")
		assert.Equal(t, "rate left", s.served(5, "alice", "GET /quota"), 3)
		s.Advance(time.Second)
		s.gets(200, "alice", "GET /quota", "80 of 100")
	},
	"two exports at a time": func(_ *testing.T, s *site) {
		started, finish := make(chan struct{}), make(chan struct{})
		s.render = func() { started <- struct{}{}; <-finish }
		var exports sync.WaitGroup
		for range 2 {
			exports.Go(func() { s.send("bob", "POST /export") })
			<-started
		}
		s.gets(429, "bob", "POST /export", "exports")
		close(finish)
		exports.Wait()
		s.gets(500, "bob", "POST /export?fail")
		s.gets(200, "bob", "GET /quota", "9960 of 10000")
	},
	"a block leaves the quota alone": func(_ *testing.T, s *site) {
		s.gets(200, "alice", "GET /data")
		s.gets(200, "support", "POST /support/blocks/alice")
		s.gets(429, "alice", "GET /data", "blocked", "retry in 3600 s")
		s.gets(200, "bob", "GET /data")
		s.gets(200, "support", "DELETE /support/blocks/alice", "lifted: true")
		s.gets(200, "alice", "GET /quota", "99 of 100")
	},
	"a shadow rule shows in the metrics only": func(t *testing.T, s *site) {
		assert.Equal(t, "served", s.served(5, "alice", "GET /data"), 5)
		s.gets(200, "192.0.2.1", "GET /metrics", `weir_decisions_total{outcome="shadow-denied",rule="trial"} 2`)
	},
}

func TestAPI(t *testing.T) { tell(t, stories) }

// tell runs each story in every framework, on every store.
func tell(t *testing.T, stories map[string]func(*testing.T, *site)) {
	for framework := range frameworks {
		for name, story := range stories {
			t.Run(framework+"/"+name, func(t *testing.T) {
				redistest.OnEach(t, func(t *testing.T, store *redistest.Timed) {
					s := newSite(t, framework, store.Client)
					s.Timed = store
					story(t, s)
				})
			})
		}
	}
}

func TestWorkersShareOnePace(t *testing.T) {
	server, calls := redistest.Start(t), make(chan struct{})
	start := time.Now()
	for framework := range frameworks {
		s := newSite(t, framework, server.Client())
		s.callPartner = func(string) { calls <- struct{}{} }
		go s.work(t.Context())
		assert.Equal(t, "queued", s.served(4, "bob", "POST /sync"), 4)
	}
	for range 12 {
		<-calls
	}
	// Only a lower bound, which a slow machine cannot break.
	assert.Equal(t, "12 calls take 11 intervals", time.Since(start) >= 11*50*time.Millisecond, true)
}
