package weir_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/core/policy"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func monthly(n int64) gate.Rule {
	return gate.Rule{Name: "quota", Key: keyfunc.Global(), Limit: core.Quota{Max: n, Per: core.Month}}
}

func failed(status int) bool { return status >= 500 }

func parsed(t *testing.T, text string, opts policy.Options) []gate.Rule {
	rules, err := policy.Parse([]byte(text), opts)
	assert.OK(t, err)
	return rules
}

// proxyTo returns a handler that is a bare ReverseProxy.
func proxyTo(t *testing.T, upstream http.HandlerFunc) func(apptest.Exchange) {
	server := httptest.NewServer(upstream)
	t.Cleanup(server.Close)
	target, err := url.Parse(server.URL)
	assert.OK(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	return func(x apptest.Exchange) { proxy.ServeHTTP(x.ResponseWriter, x.HTTP) }
}

// manualDeadline is a context whose deadline passes when the test says so.
type manualDeadline struct {
	context.Context
	passed chan struct{}
}

func (c *manualDeadline) Done() <-chan struct{} { return c.passed }

func (c *manualDeadline) Err() error {
	select {
	case <-c.passed:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

// evasions are the ways in which a client might get more than its limit.
var evasions = map[string]func(*testing.T, *apptest.App){
	"a proxy that names no client exempts nobody": func(t *testing.T, a *apptest.App) {
		a.Use(parsed(t, "trusted_proxies: [127.0.0.0/24]\nexempt: [private]\nrules: [{name: api, key: ip, limit: {type: sliding_log, max: 1, per: 1m}}]", policy.Options{})...)
		a.Gets(200, "GET /a")
		a.Gets(429, "GET /a")
		a.Gets(200, "GET /a", "X-Forwarded-For", "192.168.0.1").Has(t, limitHeader, "")
		assert.Equal(t, "log lines", len(a.Log.Lines("")), 1)
		assert.Contains(t, a.Log.Lines("")[0], "sent no X-Forwarded-For")
	},
	"a proxy that is not trusted exempts nobody": func(t *testing.T, a *apptest.App) {
		a.Use(parsed(t, "exempt: [127.0.0.0/8]\nrules: [{name: api, key: ip, limit: {type: sliding_log, max: 1, per: 1m}}]", policy.Options{})...)
		a.Gets(200, "GET /a", "X-Forwarded-For", "192.0.2.1")
		a.Gets(429, "GET /a", "X-Forwarded-For", "192.0.2.2")
		assert.Equal(t, "log lines", len(a.Log.Lines("")), 1)
		a.Gets(429, "GET /a", "X-Real-IP", "192.0.2.2")
		a.Gets(200, "GET /a").Has(t, limitHeader, "")
	},
	"an error is not anonymous": func(t *testing.T, a *apptest.App) {
		const signedIn = "rules: [{name: quota, when: signed_in, key: global, limit: {type: quota, max: 9, per: month}}]"
		byKey, byHand := keyfunc.Header("X-Api-Key"), monthly(9)
		byHand.When = func(r keyfunc.Request) bool { _, err := byKey(r); return err == nil }
		for _, rules := range [][]gate.Rule{parsed(t, signedIn, policy.Options{User: byKey}), {byHand}} {
			a.Use(rules...)
			a.Gets(200, "GET /a").Has(t, limitHeader, "")
			a.Gets(400, "GET /a", "X-Api-Key", "real", "X-Api-Key", "decoy")
		}
		a.Stack(apptest.Layer{Rules: []gate.Rule{monthly(9)}, Skip: func(r keyfunc.Request) bool { return !byHand.When(r) }})
		a.Gets(200, "GET /a", "X-Api-Key", "real", "X-Api-Key", "decoy").Has(t, limitHeader, "9")

		type account struct{ name string }
		a.Outer = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), account{}, &account{"ann"})))
			})
		}
		a.Use(parsed(t, signedIn, policy.Options{User: keyfunc.User(account{})})...)
		a.Gets(500, "GET /a")
		assert.Equal(t, "log lines", len(a.Log.Lines("not a string")), 1)
	},
	"a method that is asked for in a header is limited": func(t *testing.T, a *apptest.App) {
		deletes, all := apptest.PerMinute("deletes", 1), apptest.PerMinute("all", 9)
		deletes.Routes, all.Except = []string{"DELETE /login"}, []string{"POST /login"}
		a.Use(deletes, all)
		a.Gets(200, "POST /login").Has(t, limitHeader, "")
		a.Gets(200, "POST /login", "X-HTTP-Method-Override", "delete")
		a.Gets(429, "POST /login?_method=DELETE")
		assert.Equal(t, "left of the rule that exempts a POST", a.Left(all), 8)
	},
	"requests without a key count under the other rules": func(t *testing.T, a *apptest.App) {
		login, all, reset := apptest.PerMinute("login", 9), apptest.PerMinute("all", 5), apptest.PerMinute("reset", 9)
		slots := gate.Rule{Name: "slots", Key: keyfunc.Global(), Limit: core.InFlight{Max: 9}}
		login.Key, login.Routes, reset.ResetOn = keyfunc.Body("user"), []string{"POST /login"}, func(status int) bool { return status == 400 }
		a.Use(login, all, reset, monthly(9), slots)
		a.Gets(200, "GET /a")
		for _, status := range []int{400, 400, 400, 400, 429} {
			a.Gets(status, `POST /login {"other":1}`)
		}
		assert.Equal(t, "left", fmt.Sprint(a.Left(monthly(9)), a.Left(slots), a.Left(reset)), "8 9 8")
	},
	"an answer that breaks off stays charged": func(t *testing.T, a *apptest.App) {
		quota := monthly(9)
		quota.RefundOn = failed
		a.Handle = proxyTo(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "900 tokens")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})
		a.Use(quota)
		assert.Equal(t, "body", a.Gets(200, "GET /a").Body, "900 tokens")
		a.Active.Wait()
		assert.Equal(t, "left", a.Left(quota), 8)
	},
	"an answer that outlasts the deadline stays charged": func(t *testing.T, a *apptest.App) {
		quota, deadline := monthly(9), &manualDeadline{passed: make(chan struct{})}
		quota.RefundOn = failed
		a.Outer = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				deadline.Context = context.WithoutCancel(r.Context())
				next.ServeHTTP(w, r.WithContext(deadline))
			})
		}
		a.Handle = proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "900 tokens")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		a.Use(quota)
		got, err := http.DefaultClient.Do(a.Request(t.Context(), "GET /a"))
		assert.OK(t, err)
		close(deadline.passed)
		a.Active.Wait()
		assert.OK(t, got.Body.Close())
		assert.Equal(t, "status", got.StatusCode, 200)
		assert.Equal(t, "left", a.Left(quota), 8)
	},
	"a client's own deadline earns no refund once output has begun": func(t *testing.T, a *apptest.App) {
		quota := monthly(9)
		quota.RefundOn = failed
		a.Handle = func(x apptest.Exchange) {
			x.Header().Set("Content-Type", "application/connect+json")
			end := fmt.Sprintf(`{"error":{"code":%q}}`, x.HTTP.Header.Get("Code"))
			if x.HTTP.Header.Get("Rows") != "" {
				_, _ = io.WriteString(x, "\x00\x00\x00\x00\x02{}")
			}
			_, _ = fmt.Fprintf(x, "\x02\x00\x00\x00%c%s", len(end), end)
		}
		a.Use(quota)
		for _, c := range []struct {
			code, rows, header, timeout string
			charged                     int64
		}{
			{"deadline_exceeded", "yes", "Connect-Timeout-Ms", "600000", 1}, {"internal", "yes", "Grpc-Timeout", "1n", 1},
			{"deadline_exceeded", "", "Connect-Timeout-Ms", "200", 0}, {"internal", "yes", "Grpc-Timeout", "1H", 0},
			{"deadline_exceeded", "yes", "Other", "200", 0},
		} {
			before := a.Left(quota)
			a.Gets(200, "POST /login", "Code", c.code, "Rows", c.rows, c.header, c.timeout)
			a.Active.Wait()
			assert.Equal(t, fmt.Sprint(c), before-a.Left(quota), c.charged)
		}
	},
	"a proxied response has weir's headers once": func(t *testing.T, a *apptest.App) {
		a.Handle = proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Path == "/b" {
				w.WriteHeader(http.StatusEarlyHints)
			}
			w.Header().Set(remainingHeader, "5000")
		})
		a.Stack(apptest.Layer{Rules: []gate.Rule{apptest.PerMinute("outer", 99)}}, apptest.Layer{Rules: []gate.Rule{monthly(9)}})
		a.Gets(200, "GET /a").Has(t, limitHeader, "9", remainingHeader, "8")
		a.Gets(200, "GET /b").Has(t, limitHeader, "9", remainingHeader, "7")
		a.Gets(200, "POST /login body", "Expect", "100-continue").Has(t, limitHeader, "9", remainingHeader, "6")
	},
	"a handler cannot spoil the headers, and a shared cache gets none": func(t *testing.T, a *apptest.App) {
		a.Handle = func(x apptest.Exchange) {
			clear(x.Header())
			x.Header().Set("Cache-Control", x.HTTP.Header.Get("Wanted"))
			if x.Route == "/a" {
				x.Header()[limitHeader] = []string{"5000"} // It is not in net/http's spelling.
				_, _ = io.Copy(x.ResponseWriter, struct{ io.Reader }{strings.NewReader("a file")})
			}
		}
		a.Stack(apptest.Layer{Rules: []gate.Rule{monthly(99)}, Headers: gate.XRateLimit | gate.IETFDraft10})
		for _, line := range []string{"GET /a", "GET /b"} {
			a.Gets(200, line, "Wanted", "private").Has(t, limitHeader, "99")
			for _, shared := range []string{"max-age=9, Public", "s-maxage=9"} {
				a.Gets(200, line, "Wanted", shared).Has(t, limitHeader, "", remainingHeader, "", "RateLimit", "", "RateLimit-Policy", "")
			}
		}
	},
	"a middleware that is mounted twice charges once": func(t *testing.T, a *apptest.App) {
		set, err := gate.NewRuleSet(monthly(10))
		assert.OK(t, err)
		for _, twice := range []apptest.Layer{{RuleSet: set}, {Rules: []gate.Rule{monthly(10)}}} {
			a.Stack(twice, apptest.Layer{Rules: []gate.Rule{apptest.PerMinute("between", 99)}}, twice)
			for range 10 {
				a.Gets(200, "GET /a")
			}
			a.Gets(429, "GET /a")
			a.Advance(32 * 24 * time.Hour)
		}
	},
	"a counter that two middlewares share is settled once, under the inner limit": func(t *testing.T, a *apptest.App) {
		a.Handle = func(x apptest.Exchange) {
			_, err := a.Limiter.Settle(t.Context(), x.Decision, "quota", 5)
			assert.OK(t, err)
		}
		a.Outer = nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{monthly(100)}})
		a.Use(monthly(10), apptest.PerMinute("inner", 9))
		for _, status := range []int{200, 200, 429} {
			a.Gets(status, "GET /a")
		}
		assert.Equal(t, "left", a.Left(monthly(100)), 90)
	},
	"an inner rule on the same counter keeps the outer one's force and its refunds": func(_ *testing.T, a *apptest.App) {
		outer, shadow := monthly(3), monthly(1)
		outer.RefundOn, shadow.Shadow = failed, true
		a.Handle = func(x apptest.Exchange) {
			if x.Route == "/b" {
				x.WriteHeader(http.StatusBadGateway)
			}
		}
		for _, inner := range []gate.Rule{shadow, monthly(9)} {
			a.Stack(apptest.Layer{Rules: []gate.Rule{outer}}, apptest.Layer{Rules: []gate.Rule{inner}})
			a.Gets(502, "GET /b")
			a.Active.Wait()
			for _, status := range []int{200, 200, 200, 429} {
				a.Gets(status, "GET /a")
			}
			a.Advance(32 * 24 * time.Hour)
		}
	},
	"a hijacked connection holds its slot": func(t *testing.T, a *apptest.App) {
		slots, hijacked := gate.Rule{Name: "slots", Key: keyfunc.Global(), Limit: core.InFlight{Max: 2}}, make(chan net.Conn, 3)
		a.Handle = func(x apptest.Exchange) {
			conn, _, err := http.NewResponseController(x.ResponseWriter).Hijack()
			assert.OK(t, err)
			hijacked <- conn
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
		}
		a.Use(slots)
		for _, status := range []int{200, 200, 429} {
			a.Gets(status, "GET /a")
			a.Active.Wait()
		}
		for _, left := range []int64{1, 2} {
			conn := <-hijacked
			_, _ = conn.Close(), conn.Close()
			assert.Equal(t, "left", a.Left(slots), left)
		}
	},
}

func TestEvasions(t *testing.T) {
	for name, evasion := range evasions {
		for framework, mount := range apptest.Frameworks {
			t.Run(name+"/"+framework, func(t *testing.T) {
				a := apptest.New(t, redistest.Mini(t))
				a.Mount = mount
				evasion(t, a)
			})
		}
	}
}

func TestAGRPCWaitThatNoClientCouldReadSaysNotToRetry(t *testing.T) {
	for framework, mount := range apptest.Frameworks {
		limiter, err := core.NewLocal(core.Options{})
		assert.OK(t, err)
		for days, pushback := range map[time.Duration]string{24: "2073", 30: "-1"} {
			rule := gate.Rule{Name: "api", Key: keyfunc.Global(), Limit: core.SlidingLog{Max: 1, Per: days * 24 * time.Hour}}
			handler := mount(limiter, []apptest.Layer{{Rules: []gate.Rule{rule}}}, func(apptest.Exchange) {})
			var w *httptest.ResponseRecorder
			for range 2 {
				r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("POST /login HTTP/2.0\r\nContent-Type: application/grpc\r\n\r\n")))
				assert.OK(t, err)
				w = httptest.NewRecorder()
				handler.ServeHTTP(w, r)
			}
			assert.Equal(t, framework, fmt.Sprintf("%.4s", w.Header().Get("Grpc-Retry-Pushback-Ms")), pushback)
		}
	}
}

func TestAHandlerThatDispatchesRequestsPaysForEach(t *testing.T) {
	a, mux := apptest.New(t, redistest.Mini(t)), http.NewServeMux()
	limited := nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{monthly(20)}})(mux)
	mux.HandleFunc("/batch", func(_ http.ResponseWriter, r *http.Request) {
		for range 3 {
			one := httptest.NewRequestWithContext(r.Context(), "GET", "/one", nil)
			if r.URL.Query().Has("clone") {
				one = r.Clone(r.Context())
				one.URL.Path = "/one"
			}
			limited.ServeHTTP(httptest.NewRecorder(), one)
		}
	})
	a.Serve(limited)
	a.Gets(200, "POST /batch")
	assert.Equal(t, "left", a.Left(monthly(20)), 16)
	a.Gets(200, "POST /batch?clone")
	assert.Equal(t, "left after clones, the first of which passes for the batch", a.Left(monthly(20)), 13)
}

func TestABodyThatTheClientSpoilsEarnsNoRefund(t *testing.T) {
	for framework, mount := range apptest.Frameworks {
		a, quota := apptest.New(t, redistest.Mini(t)), monthly(9)
		quota.RefundOn = failed
		handler := mount(a.Limiter, []apptest.Layer{{Rules: []gate.Rule{quota}}}, func(x apptest.Exchange) {
			_, _ = io.Copy(io.Discard, x.HTTP.Body)
			x.WriteHeader(http.StatusBadGateway)
		})
		for _, ending := range []string{"0", "ZZ"} {
			r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(
				"POST /login HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n" + ending + "\r\n\r\n")))
			assert.OK(t, err)
			handler.ServeHTTP(httptest.NewRecorder(), r)
		}
		assert.Equal(t, framework, a.Left(quota), 8)
	}
}
