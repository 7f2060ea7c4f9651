package weir_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw"
	"github.com/weir/weir/ginmw"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func loginLock(key keyfunc.Func) gate.Rule {
	return gate.Rule{
		Name: "login", Routes: []string{"POST /login"}, Key: key, Limit: core.Lockout{Max: 99, Per: time.Hour, LockFor: time.Hour},
		RefundOn: func(status int) bool { return status == http.StatusTeapot },
	}
}

func TestALockoutCountsGuessesByEachMethodThatItsHandlerWasAddedFor(t *testing.T) {
	for _, c := range []struct {
		what    string
		key     keyfunc.Func
		request string
		status  int
		counted int64
	}{
		{"a body", keyfunc.Global(), "PUT /login password=a", 200, 1},
		{"a body that the rule refunds", keyfunc.Global(), "PUT /login password=a", 418, 0},
		{"a query with a password", keyfunc.Query("user"), "GET /login?user=global&password=a", 200, 1},
		{"one that is spelled otherwise", keyfunc.Global(), "GET /login?User_%50wd=a", 302, 1},
		{"the page with a query", keyfunc.Global(), "GET /login?next=/password&code_challenge=a&country_code=de&passive=1&password_reset=1", 200, 0},
		{"a link that fills in the form", keyfunc.Query("user"), "GET /login?user=global", 200, 0},
		{"one that the key cannot read", keyfunc.Query("user"), "GET /login?user=global&user=b", 200, 0},
		{"a guess without the key", keyfunc.Query("user"), "GET /login?password=a", 401, 0},
		{"nothing to guess with", keyfunc.Global(), "GET /login", 401, 0},
	} {
		a, lock := apptest.New(t, redistest.Mini(t)), loginLock(c.key)
		for name, handler := range routersWith(a.Limiter, lock, "/login", "GET", "POST", "PUT") {
			assert.Equal(t, name+": "+c.what, spent(t, a, lock, handler, c.request, c.status), c.counted)
		}
	}
}

func TestTheNamesOfASecret(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	handler := routersWith(a.Limiter, lock, "/login", "GET", "POST")["gin"]
	for _, name := range []string{"pass", "pw", "passwd", "password2", "user[password]", "client_secret", "totp", "userPin", "code", "2fa-code", "a;password", "password;a"} {
		assert.Equal(t, name, spent(t, a, lock, handler, "GET /login?"+name+"=a", 200), 1)
	}
}

func TestALockoutCountsBasicCredentialsOrAChunkedBodyOnAnotherMethod(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	for name, handler := range routersWith(a.Limiter, lock, "/login", "GET", "POST", "PUT") {
		basic := httptest.NewRequest(http.MethodGet, "/login", nil)
		basic.SetBasicAuth("ann", "guess")
		chunked := httptest.NewRequest(http.MethodPut, "/login", io.NopCloser(strings.NewReader("password=a")))
		for _, r := range []*http.Request{basic, chunked} {
			before := a.Left(lock)
			r.Header.Set("Status", "401")
			handler.ServeHTTP(httptest.NewRecorder(), r)
			assert.Equal(t, name+": "+r.Method, before-a.Left(lock), 1)
		}
	}
}

func TestALockoutCountsAGuessInThePathOfAnotherMethod(t *testing.T) {
	for parameter, counted := range map[string]int64{"code": 1, "id": 0} {
		a, lock, mux := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global()), http.NewServeMux()
		lock.Routes = []string{"POST /passes/{any}"}
		mux.HandleFunc("GET /passes/{"+parameter+"}", obedient)
		handler := nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{lock}})(mux)
		assert.Equal(t, parameter, spent(t, a, lock, handler, "GET /passes/1", 401), counted)
	}
}

func TestALockoutCountsGuessesThroughACatchAllForGET(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	for name, handler := range routersWith(a.Limiter, lock, "/{rest...}", "GET") {
		assert.Equal(t, name+": a guess", spent(t, a, lock, handler, "GET /login?password=a", 401), 1)
		assert.Equal(t, name+": the page", spent(t, a, lock, handler, "GET /login?next=/", 200), 0)
	}
}

func TestALockoutCoversAHandlerThatIsWrappedOnceForEachMethod(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	rules, handler := []gate.Rule{lock}, http.HandlerFunc(obedient)
	mux, engine, router := http.NewServeMux(), gin.New(), echo.New()
	mux.Handle("POST /login", http.MaxBytesHandler(handler, 999))
	mux.Handle("PUT /login", handler)
	engine.Use(ginmw.MustNew(a.Limiter, ginmw.Options{Rules: rules}))
	engine.POST("/login", gin.WrapH(handler), func(*gin.Context) {})
	engine.PUT("/login", gin.WrapH(handler))
	router.Use(echomw.MustNew(a.Limiter, echomw.Options{Rules: rules}))
	router.POST("/login", echo.WrapHandler(handler)).Name = "login"
	router.PUT("/login", echo.WrapHandler(handler))
	for name, handler := range map[string]http.Handler{"ServeMux": nethttp.MustNew(a.Limiter, nethttp.Options{Rules: rules})(mux), "gin": engine, "echo": router} {
		assert.Equal(t, name, spent(t, a, lock, handler, "PUT /login password=a", 401), 1)
	}
}

func TestALoginPageFromAFallbackIsNoGuess(t *testing.T) {
	for _, template := range []string{"/t/1/login", "/t/{id}/login"} {
		for _, rest := range []string{"/*", template} {
			a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
			lock.Routes = []string{"POST " + template}
			for name, handler := range withFallbacks(a.Limiter, lock, template, rest) {
				for request, counted := range map[string]int64{"GET /t/1/login": 0, "HEAD /t/1/login": 0, "GET /t/1/login?password=a": 1, "PUT /t/1/login": 1} {
					assert.Equal(t, name+" "+rest+": "+request, spent(t, a, lock, handler, request, 404), counted)
				}
			}
		}
	}
}

func TestAPagesStyleSheetIsNoGuess(t *testing.T) {
	a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
	handler := nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{lock}})(http.HandlerFunc(obedient))
	for request, counted := range map[string]int64{"GET /login.css": 0, "GET /login.css?password=a": 1, "PUT /login.css": 1, "GET /login.x": 1} {
		assert.Equal(t, request, spent(t, a, lock, handler, request, 200), counted)
	}
}

func TestAGuessThroughAFallbackHasTheKeyOfTheRoute(t *testing.T) {
	for _, rest := range []string{"/*", "/u/{id}/verify"} {
		lock := loginLock(keyfunc.Join(keyfunc.Param("id"), keyfunc.Route()))
		lock.Routes, lock.Limit = []string{"POST /u/{id}/verify"}, core.Lockout{Max: 1, Per: time.Hour, LockFor: time.Hour}
		a, id := apptest.New(t, redistest.Mini(t)), 0
		for name, handler := range withFallbacks(a.Limiter, lock, "/u/{id}/verify", rest) {
			id++
			path := fmt.Sprintf("/u/%d/verify", id)
			assert.Equal(t, name+": POST", ask(handler, "POST "+path, 401), 401)
			assert.Equal(t, name+" "+rest+": PUT", ask(handler, "PUT "+path, 401), 429)
		}
	}
}

func TestALockoutCoversWhatEchosLastParameterTakes(t *testing.T) {
	a, lock, quota, router := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global()), monthly(9), echo.New()
	lock.Routes, quota.Routes = []string{"POST /login/{provider}"}, []string{"POST /login/{provider}"}
	router.POST("/login/:provider", echo.WrapHandler(http.HandlerFunc(obedient)))
	handler := nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{lock, quota}})(router)
	assert.Equal(t, "guesses", spent(t, a, lock, handler, "POST /login/local/x", 401), 1)
	assert.Equal(t, "left of a quota, which any other router would not reach", a.Left(quota), 9)
}

func TestOnlyTheHandlerThatChecksASecretClearsTheCount(t *testing.T) {
	for _, c := range []struct {
		route, request string
		left           int64
	}{
		{"/auth/login", "POST /auth/login", 99},
		{"/auth/login", "GET /auth/login", 98},
		{"POST /auth/", "POST /auth/login", 99},
		{"POST /auth/", "POST /auth/nothing", 98},
	} {
		for name := range withFallbacks(apptest.New(t, redistest.Mini(t)).Limiter, monthly(1), "/a", "/*") {
			a, lock := apptest.New(t, redistest.Mini(t)), loginLock(keyfunc.Global())
			lock.Routes, lock.ResetOn = []string{c.route}, func(status int) bool { return status == http.StatusOK }
			handler := withFallbacks(a.Limiter, lock, "/auth/login", "/*")[name]
			ask(handler, "POST /auth/login", 401)
			assert.Equal(t, name+": status", ask(handler, c.request, 200), 200)
			assert.Equal(t, fmt.Sprint(name, c), a.Left(lock), c.left)
		}
	}
}

func TestA405IsNoGuessButCountsAgainstARate(t *testing.T) {
	lock, rate := loginLock(keyfunc.Global()), apptest.PerMinute("rate", 9)
	rate.Routes = lock.Routes
	a := apptest.New(t, redistest.Mini(t))
	handler := nethttp.MustNew(a.Limiter, nethttp.Options{Rules: []gate.Rule{lock, rate}})(http.HandlerFunc(obedient))
	assert.Equal(t, "guesses", spent(t, a, lock, handler, "OPTIONS /login", 405), 0)
	assert.Equal(t, "rate", spent(t, a, rate, handler, "PUT /login", 405), 1)
}
