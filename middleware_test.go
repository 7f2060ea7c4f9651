package weir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/assert"
	"github.com/weir/weir/internal/redistest"
	"github.com/weir/weir/keyfunc"
)

const (
	limitHeader     = "X-RateLimit-Limit"
	remainingHeader = "X-RateLimit-Remaining"
)

// scenarios are the stories that every adapter must tell alike, over real HTTP.
var scenarios = map[string]func(*testing.T, *app){
	"headers, the 429 and the retry": func(t *testing.T, a *app) {
		a.use(gate.Rule{Name: "api", Key: keyfunc.IP(), Limit: core.FixedWindow{Max: 10, Per: time.Minute}})
		for left := 9; left >= 0; left-- {
			a.gets(200, "GET /a").has(t, limitHeader, "10", remainingHeader, fmt.Sprint(left), "Retry-After", "")
		}
		a.Advance(20 * time.Second)
		before := time.Now().Unix()
		denied := a.gets(429, "GET /a")
		denied.has(t, "Retry-After", "40", "Cache-Control", "no-store", limitHeader, "10", remainingHeader, "0")
		assert.Contains(t, denied.body, `\"api\"`)
		reset, _ := strconv.ParseInt(denied.Get("X-RateLimit-Reset"), 10, 64)
		assert.Equal(t, "reset is in Unix seconds", before+40 <= reset && reset <= time.Now().Unix()+41, true)
		assert.Equal(t, "handled", a.handled.Load(), 10)
		a.Advance(40 * time.Second)
		a.gets(200, "GET /a")
	},
	"waits are rounded up": func(t *testing.T, a *app) {
		a.use(perMinute("api", 1))
		for wait, seconds := range map[time.Duration]time.Duration{100 * time.Millisecond: 1, 1400 * time.Millisecond: 2} {
			a.gets(200, "GET /a")
			a.Advance(time.Minute - wait)
			a.gets(429, "GET /a").has(t, "Retry-After", fmt.Sprint(int(seconds)))
			a.Advance(seconds * time.Second)
		}
		a.gets(200, "GET /a")
	},
	"rules are decided together": func(t *testing.T, a *app) {
		all, login := perMinute("all", 5), perMinute("login", 1)
		all.Except, login.Routes = []string{"GET /b"}, []string{"post /login"}
		a.use(all, login)
		a.gets(200, "POST /login").has(t, limitHeader, "1")
		a.gets(429, "POST /login")
		a.gets(429, "POST /l%6Fgin")
		a.gets(200, "GET /a").has(t, limitHeader, "5", remainingHeader, "3")
		a.gets(200, "GET /b").has(t, limitHeader, "")
	},
	"Skip and When": func(t *testing.T, a *app) {
		api := perMinute("api", 1)
		api.When = func(r keyfunc.Request) bool { return r.Route == "/u/{id}" }
		a.stack(layer{rules: []gate.Rule{api}, skip: func(r keyfunc.Request) bool { return r.Value("user") == "admin" }})
		a.gets(200, "GET /u/1")
		a.gets(200, "GET /u/1", "User", "admin").has(t, limitHeader, "")
		a.gets(200, "GET /a")
		a.gets(429, "GET /u/1")
	},
	"a key for each route": func(_ *testing.T, a *app) {
		api := perMinute("api", 1)
		api.Key = keyfunc.Join(keyfunc.IP(), keyfunc.Route())
		a.use(api)
		a.gets(200, "GET /u/1")
		a.gets(429, "HEAD /u/2")
		a.gets(200, "GET /a")
		a.gets(404, "GET /nowhere")
		a.gets(429, "PUT /elsewhere")
	},
	"a key for each user and parameter": func(_ *testing.T, a *app) {
		api := perMinute("api", 1)
		api.Key = keyfunc.Join(keyfunc.User("user"), keyfunc.Param("id"))
		a.use(api)
		a.gets(200, "GET /u/a", "User", "ann")
		a.gets(429, "GET /u/%61", "User", "ann")
		a.gets(200, "GET /u/b", "User", "ann")
		a.gets(200, "GET /u/a", "User", "bo")
	},
	"no key is a 400 that charges nothing": func(t *testing.T, a *app) {
		all, keyed := perMinute("all", 5), perMinute("keyed", 5)
		keyed.Key = keyfunc.Header("Tenant")
		a.use(all, keyed)
		assert.Contains(t, a.gets(400, "GET /a").body, "Tenant")
		a.gets(400, "GET /a", "Tenant", " ")
		assert.Equal(t, "left, handled, logged", fmt.Sprint(a.left(all), a.handled.Load(), a.log.Lines("")), "5 0 []")
	},
	"a key in the body": func(t *testing.T, a *app) {
		login := perMinute("login", 1)
		login.Key = keyfunc.Body("user")
		a.handle = func(x exchange) { _, _ = io.Copy(x, x.HTTP.Body) }
		a.use(login)
		assert.Equal(t, "the handler's body", a.gets(200, `POST /login {"user":"alice"}`).body, `{"user":"alice"}`)
		a.gets(429, "POST /login user=alice", "Content-Type", "application/x-www-form-urlencoded")
		a.gets(400, `POST /login {"user":"decoy","USER":"alice"}`)
		a.gets(413, "POST /login "+strings.Repeat(" ", 65<<10))
	},
	"plans": func(t *testing.T, a *app) {
		plans := map[string]core.Limit{"top": core.Unlimited{}, "free": core.Quota{Max: 1, Per: core.Day}, "broken": core.Quota{}}
		a.use(gate.Rule{Name: "plan", Key: keyfunc.Global(), LimitFor: func(r keyfunc.Request) (core.Limit, error) {
			switch name := r.Param("id"); name {
			case "unpaid":
				return nil, fmt.Errorf("billing: %w", keyfunc.StatusError{Status: 402, Err: errors.New("pay first")})
			case "down":
				return nil, errors.New("private detail")
			default:
				return plans[name], nil
			}
		}})
		a.gets(200, "GET /u/free")
		a.gets(429, "GET /u/free")
		a.gets(200, "GET /u/top").has(t, limitHeader, "")
		assert.Contains(t, a.gets(402, "GET /u/unpaid").body, "pay first")
		for plan, logged := range map[string]string{"missing": "nil limit", "broken": "Quota.Per", "down": "private detail"} {
			assert.Equal(t, "detail in the body", strings.Contains(a.gets(500, "GET /u/"+plan).body, logged), false)
			assert.Equal(t, "logged", len(a.log.Lines(logged)), 1)
		}
	},
	"costs": func(t *testing.T, a *app) {
		api := perMinute("api", 5)
		api.Cost = func(r keyfunc.Request) (int64, error) { return strconv.ParseInt(r.Param("id"), 10, 64) }
		a.use(api)
		a.gets(429, "GET /u/6").has(t, "Retry-After", "")
		a.gets(500, "GET /u/-1")
		a.gets(200, "GET /u/5").has(t, remainingHeader, "0")
		a.gets(200, "GET /u/0").has(t, remainingHeader, "")
	},
	"a shadow refuses nothing": func(t *testing.T, a *app) {
		rules := []gate.Rule{perMinute("spent", 1), perMinute("keyless", 1), perMinute("costly", 1), perMinute("broken", 1)}
		rules[1].Key, rules[2].Costs = keyfunc.Header("Absent"), map[string]int64{"/a": 2}
		rules[3].Limit, rules[3].LimitFor = nil, func(keyfunc.Request) (core.Limit, error) { return core.Quota{}, nil }
		for i := range rules {
			rules[i].Shadow, rules[i].OnOutage = true, core.FailClosed
		}
		a.handle = func(x exchange) { _, _ = fmt.Fprint(x, x.decision.Results[0].Allowed) }
		a.use(rules...)
		assert.Equal(t, "verdicts", a.gets(200, "GET /a").body+" "+a.gets(200, "GET /a").body, "true false")
		assert.OK(t, a.Client.Close())
		a.gets(200, "GET /a").has(t, limitHeader, "")
	},
	"outage policies": func(t *testing.T, a *app) {
		local, open, closed := perMinute("local", 1), perMinute("open", 1), perMinute("closed", 1)
		local.Routes, open.Routes, closed.Routes = []string{"/a"}, []string{"/b"}, []string{"/login"}
		open.OnOutage, closed.OnOutage = core.FailOpen, core.FailClosed
		a.use(local, open, closed)
		assert.OK(t, a.Client.Close())
		for _, status := range []int{200, 429} {
			a.gets(status, "GET /a")
			a.gets(200, "GET /b")
			a.gets(503, "POST /login").has(t, "Retry-After", "1")
		}
		assert.Equal(t, "log lines", len(a.log.Lines("")), 1)
	},
	"stacked middlewares show the stricter, and hand on the innermost": func(t *testing.T, a *app) {
		a.handle = func(x exchange) { _, _ = fmt.Fprint(x, x.decision.Max) }
		for _, maxes := range [][2]int64{{100, 1}, {1, 100}} {
			a.stack(layer{rules: []gate.Rule{perMinute("outer", maxes[0])}}, layer{rules: []gate.Rule{perMinute("inner", maxes[1])}})
			allowed := a.gets(200, "GET /a")
			allowed.has(t, limitHeader, "1", remainingHeader, "0")
			assert.Equal(t, "the handler's decision", allowed.body, fmt.Sprint(maxes[1]))
			a.gets(429, "GET /a").has(t, limitHeader, "1")
			a.Advance(time.Minute)
		}
	},
	"one Name in two middlewares is one counter": func(_ *testing.T, a *app) {
		a.use(perMinute("shared", 1))
		a.gets(200, "GET /a")
		a.use(perMinute("shared", 1))
		a.gets(429, "GET /a")
	},
	"CORS first": func(t *testing.T, a *app) {
		a.outer = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if w.Header().Set("Access-Control-Allow-Origin", "*"); r.Method != http.MethodOptions {
					next.ServeHTTP(w, r)
				}
			})
		}
		a.use(perMinute("api", 1))
		a.gets(200, "OPTIONS /login")
		a.gets(200, "POST /login")
		a.gets(200, "OPTIONS /login")
		a.gets(429, "POST /login").has(t, "Access-Control-Allow-Origin", "*")
	},
	"a custom Denied": func(t *testing.T, a *app) {
		a.stack(layer{rules: []gate.Rule{perMinute("api", 1)}, denied: func(w http.ResponseWriter, d core.Decision) {
			w.WriteHeader(http.StatusTeapot)
			_, _ = fmt.Fprint(w, d.Name, " ", w.Header().Get("Retry-After"))
		}})
		a.gets(200, "GET /a")
		assert.Equal(t, "body", a.gets(418, "GET /a").body, "api 60")
		assert.Equal(t, "handled", a.handled.Load(), 1)
	},
	"30 parallel wrong passwords": func(t *testing.T, a *app) {
		a.handle = func(x exchange) { x.WriteHeader(http.StatusUnauthorized) }
		a.use(gate.Rule{
			Name: "login", Key: keyfunc.Body("user"), RefundOn: succeeded,
			Limit: core.Lockout{Max: 10, Per: time.Minute, LockFor: time.Minute},
		})
		var guesses sync.WaitGroup
		for range 30 {
			guesses.Go(func() { send(a.request(t.Context(), `POST /login {"user":"alice"}`)) })
		}
		guesses.Wait()
		assert.Equal(t, "handled", a.handled.Load(), 10)
	},
	"RefundOn and ResetOn follow the status, and a panic is a 500": func(t *testing.T, a *app) {
		refunded, reset := perMinute("refunded", 9), perMinute("reset", 9)
		refunded.RefundOn, reset.ResetOn = func(status int) bool { return status == 500 }, succeeded
		a.handle = func(x exchange) {
			status, err := strconv.Atoi(x.Param("id"))
			if err != nil {
				panic(err)
			}
			x.WriteHeader(status)
		}
		a.use(refunded, reset)
		a.gets(401, "GET /u/401")
		a.gets(500, "GET /u/500")
		a.gets(500, "GET /u/panic")
		assert.Equal(t, "left", fmt.Sprint(a.left(refunded), a.left(reset)), "8 6")
		a.gets(204, "GET /u/204")
		assert.Equal(t, "left", fmt.Sprint(a.left(refunded), a.left(reset)), "7 9")
	},
	"methods that a path does not serve share the key of unmatched requests": func(t *testing.T, a *app) {
		each := perMinute("each", 1)
		each.Key = keyfunc.Route()
		a.use(each)
		a.gets(404, "GET /nowhere")
		for _, method := range []string{"DELETE", "AAA"} {
			a.gets(429, method+" /a").has(t, "X-RateLimit-Limit", "1")
		}
		a.gets(200, "GET /a")
	},
	"server-sent events flush": func(t *testing.T, a *app) {
		api, received := perMinute("api", 1), make(chan struct{})
		api.RefundOn = succeeded
		a.handle = func(x exchange) {
			_, _ = io.WriteString(x, "data: 1\n\n")
			x.ResponseWriter.(http.Flusher).Flush()
			assert.OK(t, http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Time{}))
			<-received
		}
		a.use(api)
		stream, err := http.DefaultClient.Do(a.request(t.Context(), "GET /a"))
		assert.OK(t, err)
		_, err = io.ReadFull(stream.Body, make([]byte, 9))
		close(received)
		assert.OK(t, err)
		_, _ = io.Copy(io.Discard, stream.Body)
		assert.OK(t, stream.Body.Close())
		assert.Equal(t, "refunded", a.left(api), 1)
	},
	"a hijacked connection works, and its charge stands": func(t *testing.T, a *app) {
		api := perMinute("api", 1)
		api.RefundOn = func(int) bool { return true }
		a.handle = func(x exchange) {
			conn, _, err := x.ResponseWriter.(http.Hijacker).Hijack()
			assert.OK(t, err)
			_, _ = io.WriteString(conn, "HTTP/1.1 401 No\r\nConnection: close\r\n\r\n")
			_ = conn.Close()
		}
		a.use(api)
		a.gets(401, "GET /a")
		a.active.Wait()
		assert.Equal(t, "left", a.left(api), 0)
	},
	"a slot is freed by a return or a panic": func(t *testing.T, a *app) {
		slots := gate.Rule{Name: "slots", Key: keyfunc.Global(), Limit: core.InFlight{Max: 1}}
		a.handle = func(x exchange) {
			if x.Route == "/b" {
				panic("handler")
			}
			_, _ = fmt.Fprint(x, a.left(slots))
		}
		a.use(slots)
		a.gets(500, "GET /b")
		assert.Equal(t, "left during the request", a.gets(200, "GET /a").body, "0")
		assert.Equal(t, "left after it", a.left(slots), 1)
	},
	"a slot outlasts a disconnect and its lease, and earns no refund": func(t *testing.T, a *app) {
		const lease = 30 * time.Millisecond
		slots, api := gate.Rule{Name: "slots", Key: keyfunc.Global(), Limit: core.InFlight{Max: 1, Lease: lease}}, perMinute("api", 5)
		api.RefundOn = succeeded
		ctx, hangUp := context.WithCancel(t.Context())
		gone, finish := make(chan struct{}), make(chan struct{})
		a.handle = func(x exchange) {
			hangUp()
			<-x.HTTP.Context().Done()
			close(gone)
			<-finish
		}
		a.use(slots, api)
		send(a.request(ctx, "GET /a"))
		<-gone
		for range 4 {
			a.Advance(lease / 2)
			redistest.Eventually(t, "the lease is renewed", func() bool {
				d, err := a.limiter.Peek(t.Context(), core.Check{Name: "slots", Key: "global", Limit: slots.Limit})
				return err == nil && d.ResetAfter == lease
			})
		}
		a.gets(429, "GET /a")
		close(finish)
		a.active.Wait()
		assert.Equal(t, "left", fmt.Sprint(a.left(slots), a.left(api)), "1 4")
	},
	"a client that has gone is not served, charged or logged": func(t *testing.T, a *app) {
		ctx, hangUp := context.WithCancel(t.Context())
		api := perMinute("api", 1)
		api.When = func(r keyfunc.Request) bool {
			hangUp()
			<-r.HTTP.Context().Done()
			return true
		}
		a.use(api)
		send(a.request(ctx, "GET /a"))
		a.active.Wait()
		assert.Equal(t, "left, handled, logged", fmt.Sprint(a.left(api), a.handled.Load(), a.log.Lines("")), "1 0 []")
	},
	"a handler peeks at its rule": func(t *testing.T, a *app) {
		quota := gate.Rule{Name: "quota", Key: keyfunc.User("user"), Limit: core.Quota{Max: 9, Per: core.Week}, Except: []string{"/b"}}
		a.handle = func(x exchange) {
			check, err := quota.Check(x.Request)
			assert.OK(t, err)
			d, err := a.limiter.Peek(t.Context(), check)
			assert.OK(t, err)
			_, _ = fmt.Fprint(x, d.Remaining)
		}
		a.use(quota)
		a.gets(200, "GET /a", "User", "ann")
		assert.Equal(t, "ann and bo", a.gets(200, "GET /b", "User", "ann").body+a.gets(200, "GET /b", "User", "bo").body, "89")
	},
}

func TestScenarios(t *testing.T) {
	for name, scenario := range scenarios {
		for framework, mount := range frameworks {
			t.Run(name+"/"+framework, func(t *testing.T) {
				redistest.OnEach(t, func(t *testing.T, store *redistest.Timed) {
					a := newApp(t, store)
					a.mount = mount
					scenario(t, a)
				})
			})
		}
	}
}
