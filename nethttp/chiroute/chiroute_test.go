package chiroute_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
	"github.com/weir/weir/nethttp/chiroute"
)

type layer = func(http.Handler) http.Handler

func serve(h http.Handler, line string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

// named answers with its template and its parameter, as predict should have.
func named(template string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Served", template+" "+chi.URLParam(r, "id"))
	}
}

func predict(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if template := chiroute.Template(r); template != "" {
			w.Header().Set("Predicted", template+" "+r.PathValue("id"))
		}
		next.ServeHTTP(w, r)
	})
}

func addRoutes(r chi.Router, prefix string) {
	for _, pattern := range []string{"/login", "/spec.json", "/users/{id}"} {
		r.Post(pattern, named(prefix+pattern))
	}
	r.Get("/page", named(prefix+"/page"))
}

// application has middleware in four places: on the root, on a group, on the subrouter
// in that group, and on a router mounted in the subrouter.
func application(at [4][]layer) http.Handler {
	root := chi.NewRouter()
	root.Use(at[0]...)
	addRoutes(root, "")
	root.Post("/*", named("/*"))
	root.With(at[1]...).Route("/api", func(api chi.Router) {
		api.Use(at[2]...)
		addRoutes(api, "/api")
		api.Post("/", named("/api"))
		shop := chi.NewRouter()
		shop.Use(at[3]...)
		addRoutes(shop, "/api/{shop}/v1")
		api.Mount("/{shop}/v1", shop)
	})
	root.Get("/api", named("/api"))
	return root
}

func TestTemplateIsWhatChiServes(t *testing.T) {
	var requests []string
	for _, prefix := range []string{"POST ", "POST /api", "POST /api/acme/v1", "POST //api", "HEAD ", "HEAD /api", "GET /api"} {
		for _, path := range []string{
			"/", "/login", "/login.json", "/login.a.b", "/login/", "/login//", "/login.json/", "/login/.json", "//login",
			"/x/../login", "/%6cogin", "/%6cogin.x", "/spec.json", "/spec.json.x", "/users/7.json", "/page", "/page.x", "/none",
		} {
			requests = append(requests, prefix+path)
		}
	}
	requests = append(requests, "POST /api", "POST /api.json", "GET /api", "BREW /login")
	for set, rewriters := range [][]layer{
		nil, {middleware.URLFormat}, {middleware.StripSlashes}, {middleware.CleanPath}, {middleware.GetHead},
		{middleware.CleanPath, middleware.StripSlashes, middleware.URLFormat, middleware.GetHead},
		{middleware.URLFormat, middleware.StripSlashes},
	} {
		for _, theirs := range []int{0, 2, 3} {
			for ours := range 4 {
				var at [4][]layer
				at[theirs] = rewriters
				for position := range len(at[ours]) + 1 {
					placed, reached := at, false
					note := func(next http.Handler) http.Handler {
						return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
							reached = true
							next.ServeHTTP(w, r)
						})
					}
					placed[ours] = slices.Insert(slices.Clone(at[ours]), position, note, predict)
					app := application(placed)
					for _, line := range requests {
						reached = false
						if header := serve(app, line).Header(); reached {
							what := fmt.Sprintf("%s with set %d in place %d, and weir at %d in place %d", line, set, theirs, position, ours)
							assert.Equal(t, what, header.Get("Predicted"), header.Get("Served"))
						}
					}
				}
			}
		}
	}
}

func TestAfterTheApplicationsOwnRewrite(t *testing.T) {
	lowerCase := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			chi.RouteContext(r.Context()).RoutePath = strings.ToLower(r.URL.Path)
			next.ServeHTTP(w, r)
		})
	}
	for ours := range 4 {
		at := [4][]layer{{lowerCase}, nil, nil, {middleware.URLFormat}}
		at[ours] = append(at[ours], predict)
		header := serve(application(at), "POST /API/acme/V1/Users/7.json").Header()
		assert.Equal(t, fmt.Sprint("place ", ours), header.Get("Predicted"), "/api/{shop}/v1/users/{id} 7")
	}
}

func TestInsideAHiddenRouter(t *testing.T) {
	root, hidden := chi.NewRouter(), chi.NewRouter()
	hidden.Use(middleware.URLFormat)
	addRoutes(hidden.With(predict), "/api")
	root.Mount("/api", middleware.NoCache(hidden))
	assert.Equal(t, "template", serve(root, "POST /api/users/7.json").Header().Get("Predicted"), "/api/users/{id} 7")
}

func TestOutsideChiThereIsNoTemplate(t *testing.T) {
	assert.Equal(t, "template", chiroute.Template(httptest.NewRequest(http.MethodGet, "/login", nil)), "")
}

func TestNoSpellingDodgesARule(t *testing.T) {
	rewriters := []layer{middleware.CleanPath, middleware.StripSlashes, middleware.URLFormat}
	for position := range len(rewriters) + 1 {
		limiter, err := core.NewLocal(core.Options{})
		assert.OK(t, err)
		t.Cleanup(func() { _ = limiter.Close() })
		once := core.SlidingLog{Max: 1, Per: time.Hour}
		limit := nethttp.MustNew(limiter, nethttp.Options{Route: chiroute.Template, Rules: []nethttp.Rule{
			{Name: "login", Routes: []string{"POST /login", "POST /api/login"}, Key: keyfunc.IP(), Limit: once},
			{Name: "user", Routes: []string{"POST /users/{id}"}, Key: keyfunc.Param("id"), Limit: once},
		}})
		app := application([4][]layer{slices.Insert(slices.Clone(rewriters), position, limit)})
		for _, path := range []string{"/login", "/users/7", "/users/8.json", "/other"} {
			assert.Equal(t, path, serve(app, "POST "+path).Code, http.StatusOK)
		}
		for _, path := range []string{"/login", "/login.json", "//login.x/", "/api/login.json", "/users/7.json", "//users/8"} {
			assert.Equal(t, path, serve(app, "POST "+path).Code, http.StatusTooManyRequests)
		}
	}
}

func TestATraceIsKeyedOnTheParameterThatItsHandlerReads(t *testing.T) {
	limiter, err := core.NewLocal(core.Options{})
	assert.OK(t, err)
	router := chi.NewRouter()
	router.Use(nethttp.MustNew(limiter, nethttp.Options{Route: chiroute.Template, Rules: []nethttp.Rule{
		{Name: "user", Key: keyfunc.Param("id"), Limit: core.SlidingLog{Max: 1, Per: time.Hour}},
	}}), middleware.URLFormat)
	router.Handle("/users/{id}", named("/users/{id}"))
	router.Get("/files/{id}/{name}", named("/files/{id}/{name}"))
	router.Trace("/files/{name}/{id}", named("/files/{name}/{id}"))
	assert.Equal(t, "the first", serve(router, "TRACE /users/7.a").Code, http.StatusOK)
	assert.Equal(t, "another extension", serve(router, "TRACE /users/7.b").Code, http.StatusTooManyRequests)
	assert.Equal(t, "a GET whose TRACE would have another id", serve(router, "GET /files/7/8").Code, http.StatusTooManyRequests)
}
