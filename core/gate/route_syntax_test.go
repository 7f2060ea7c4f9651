package gate_test

import (
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

func TestForeignRouteSyntaxIsRefusedWithTheNearestForm(t *testing.T) {
	for fix, routes := range map[string][]string{
		"write {name} for one segment, or a final * for everything below": {
			"/api/*.json", "/*.css", "/api/**.js", "/a/*-old", "/a/*_old", "/a/*.{js,css}", "/a/img*", "/a/.*", "/a/...", "/a/+",
			"/{id}.{ext}", "/{a}-{b...}", "/{a:[0-9]+}-{b:[0-9]+}", "/:id.json", "/:from-:to", "/user_:name", "/login(.:format)",
			"/{*rest}", "/{**rest}", "/{...rest}", "/{name=**}", "/:path*", "/:path+", "/:", "/{}", "/{{id}}", "/${id}",
			"/[id]", "/[...slug]", "/<int:id>", "/u-<id>",
			"/{path:.*}", "/{path:.+}", `/{file:.*\.css}`, `/{path:\S+}`, "/{path:[^.]+}", "/{path:path}", "/{path:*}",
		},
		"an entry of its own": {
			"/login,/signup", "/a, /b", "/a /b", "/a|/b", "/a;/b", "POST /a, POST /b", "GET, POST /a", "GET|POST /a", "/{a,b}", "/(a|b)", "/{a|b}",
		},
		"one route with it and one without": {"/u/:id?", "/u/{id?}"},
		"not a regular expression":          {"/login$", "^/x", "POST ^/x", "/v[0-9]+/login", `/u/\d+`, "/a/.+", "/a/(.+)", `/u/:id(\d+)`},
		"write %2C":                         {"/maps/@52.5,13.4"},
		"write %24":                         {"/price$"},
		"write %25":                         {"/100%", "/users/%d"},
		"remove it":                         {"/login\u200b", `/login"`, "/login”"},
	} {
		for _, route := range routes {
			for _, r := range []gate.Rule{{Routes: []string{route}}, {Except: []string{route}}, {Costs: map[string]int64{route: 0}}} {
				t.Run(route, func(t *testing.T) {
					r.Name, r.Key, r.Limit = "api", keyfunc.Global(), hundred
					_, err := gate.NewRuleSet(r)
					assert.Error(t, err, core.ErrInvalid, fix)
				})
			}
		}
	}
}

func TestUnusualPathsCanBeRoutes(t *testing.T) {
	for route, path := range map[string]string{
		"/$metadata": "/$metadata", "/Products(1)": "/Products(1)", "/Products('a')/$count": "/Products('a')/$count",
		"/v1/x:run": "/v1/x:run", "/shop.v1.Accounts/Login": "/shop.v1.Accounts/Login", "/c++/@me/~a=b": "/c++/@me/~a=b",
		"/.well-known/a.json": "/.well-known/a.json", "/a%2Cb%3Bc%24": "/a,b;c$", "/%3Aid": "/:id", "/%2A.css": "/*.css",
		"/%5Bid%5D": "/[id]", "/a%7Cb": "/a%7Cb", "/größe": "/gr%C3%B6%C3%9Fe",
		"/u/:user-id": "/u/1", "/u/{book.name}": "/u/1", "/u/{größe}": "/u/1", "/u/**": "/u/1/2", "/u/*file_path": "/u/1/2",
	} {
		assert.Equal(t, "Routes "+route, charge(t, gate.Rule{Routes: []string{route}}, "GET "+path), 1)
		assert.Equal(t, route+" on another path", charge(t, gate.Rule{Routes: []string{route}}, "GET /other"), 0)
	}
}

func TestRoutesAcceptAPatternWithinOneSegment(t *testing.T) {
	for _, route := range []string{"/{id:[0-9]{2,4}}", `/{v:\d+\.?\d*}`, "/{id:(?:12|34)}", "/{id:[0-9.]+}"} {
		assert.Equal(t, route, charge(t, gate.Rule{Routes: []string{route}}, "GET /12"), 1)
	}
}
