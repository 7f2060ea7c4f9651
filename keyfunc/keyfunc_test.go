package keyfunc_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

func routed(method, target, route string) keyfunc.Request {
	return keyfunc.NewRequest(httptest.NewRequest(method, target, nil), route, nil)
}

func constant(key string) keyfunc.Func {
	return func(keyfunc.Request) (string, error) { return key, nil }
}

func logged(r keyfunc.Request, log *redistest.Log) keyfunc.Request {
	r.SetLogger(log.Logger())
	return r
}

func TestHeaderAndQuery(t *testing.T) {
	header := keyfunc.Header(" x-api-key")
	assert.Equal(t, "header", keyOf(t, header, from("", "X-API-Key", "Ab ", "Ab ")), "Ab")
	assert.Equal(t, "host", keyOf(t, keyfunc.Header("host"), routed("GET", "http://Shop.Example/", "")), "shop.example")
	for _, lines := range [][]string{nil, {""}, {" \t"}} {
		_, err := header(from("", "X-API-Key", lines...))
		assert.Error(t, err, keyfunc.ErrNoKey, "X-Api-Key")
	}
	_, err := header(from("", "X-API-Key", "decoy", "real"))
	wantStatus(t, err, 400, "repeated")

	query := keyfunc.Query("shop")
	assert.Equal(t, "query", keyOf(t, query, routed("GET", "/?shop=%61+b", "")), "a b")
	_, err = query(routed("GET", "/?shop=", ""))
	assert.Error(t, err, keyfunc.ErrNoKey, "shop")
	_, err = query(routed("GET", "/?shop=a&shop=b", ""))
	wantStatus(t, err, 400, "repeated")
}

func TestBearer(t *testing.T) {
	bearer := keyfunc.Bearer()
	for _, value := range []string{"Bearer aB=", "bearer aB=", "BEARER   aB=", " Bearer\taB= "} {
		assert.Equal(t, value, keyOf(t, bearer, from("", "Authorization", value)), "aB=")
	}
	for _, lines := range [][]string{nil, {""}, {"Bearer"}, {"Bearer  "}, {"BeareraB="}, {"Basic aB="}} {
		_, err := bearer(from("", "Authorization", lines...))
		assert.Error(t, err, keyfunc.ErrNoKey, "Authorization")
	}
	_, err := bearer(from("", "Authorization", "Bearer decoy", "Bearer real"))
	wantStatus(t, err, 400, "repeated")
	_, err = bearer(from("", "Authorization", "Bearer real decoy"))
	wantStatus(t, err, 400, "after its token")
}

func TestParamBeforeTheRouterHasRun(t *testing.T) {
	r := routed("GET", "/u/%61%2Fb/files/x/y", "GET /u/{id}/files/{path...}")
	assert.Equal(t, "id", keyOf(t, keyfunc.Param("id"), r), "a/b")
	assert.Equal(t, "path", keyOf(t, keyfunc.Param("path"), r), "x/y")
	_, err := keyfunc.Param("other")(r)
	assert.Error(t, err, keyfunc.ErrNoKey, "other")
}

func TestUser(t *testing.T) {
	type userKey struct{}
	type name string
	of := func(user any) (string, error) {
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), userKey{}, user), "GET", "/", nil)
		return keyfunc.User(userKey{})(keyfunc.NewRequest(r, "", nil))
	}
	for user, wanted := range map[any]string{"ann": "ann", name("bo"): "bo", 7: "7", uint8(0): "0", netip.IPv6Loopback(): "::1"} {
		key, err := of(user)
		assert.OK(t, err)
		assert.Equal(t, "key", key, wanted)
	}
	for _, user := range []any{nil, " ", (*netip.Addr)(nil)} {
		_, err := of(user)
		assert.Error(t, err, keyfunc.ErrNoKey, "user")
	}
	_, err := of(struct{ ID int }{1})
	assert.Error(t, err, nil, "struct { ID int }")
	assert.Equal(t, "taken for anonymous", errors.Is(err, keyfunc.ErrNoKey), false)
}

func TestTemplatesAreSpelledOneWay(t *testing.T) {
	for template, wanted := range map[string]string{
		"GET example.com/u/{id}": "/u/{id}", "/u/:id": "/u/{id}", "/u/{id:[0-9]+}": "/u/{id}", "/f/*path": "/f/{path...}",
		"/f/*": "/f/{*...}", "/docs/{$}": "/docs/", "/v1/books:search": "/v1/books:search", "": "",
	} {
		assert.Equal(t, template, routed("GET", "/", template).Route, wanted)
	}
}

func TestRoute(t *testing.T) {
	var log redistest.Log
	route := keyfunc.Route()
	for _, c := range [][4]string{
		{"GET", "/u/1", "/u/:id", "GET /u/{id}"}, {"HEAD", "/u/2", "GET /u/{id}", "GET /u/{id}"},
		{"post", "/u/1", "/u/:id", "POST /u/{id}"}, {"GET", "/a", "", "unmatched"}, {"BREW", "/b", "", "unmatched"},
		{"BREW", "/u/1", "/u/:id", "OTHER /u/{id}"},
	} {
		assert.Equal(t, c[1], keyOf(t, route, logged(routed(c[0], c[1], c[2]), &log)), c[3])
	}
	assert.Equal(t, "advice", len(log.Lines("Options.Route")), 1)

	r := httptest.NewRequest("BREW", "/u/1", nil)
	r.Pattern = "/u/{id}"
	assert.Equal(t, "a pattern for every method", keyOf(t, route, keyfunc.NewRequest(r, r.Pattern, nil)), "/u/{id}")
}

func TestJoinKeepsPartsApart(t *testing.T) {
	seen := map[string]bool{}
	for _, parts := range [][2]string{{"a:b", "c"}, {"a", "b:c"}, {"a", "1:c"}, {"a1:", "c"}, {"c", "a:b"}} {
		key := keyOf(t, keyfunc.Join(constant(parts[0]), constant(parts[1])), from("", xff))
		assert.Equal(t, "JoinKey", keyfunc.JoinKey(parts[:]...), key)
		seen[key] = true
	}
	assert.Equal(t, "distinct keys", len(seen), 5)
	_, err := keyfunc.Join(keyfunc.Global(), constant(""))(from("", xff))
	assert.Error(t, err, keyfunc.ErrNoKey)
}

func TestFirst(t *testing.T) {
	first := keyfunc.First(keyfunc.Header("User"), keyfunc.IP())
	user, address := keyOf(t, first, from("10.0.0.1:1", "User", "192.0.2.1")), keyOf(t, first, from("192.0.2.1:1", "User"))
	assert.Equal(t, "a user named like an address", user == address, false)
	assert.Equal(t, "FirstKey", keyfunc.FirstKey(1, "192.0.2.1"), address)
	_, err := first(from("192.0.2.1:1", "User", "a", "b"))
	wantStatus(t, err, 400, "repeated")
	_, err = keyfunc.First(keyfunc.Header("A"), keyfunc.Query("b"))(from("", xff))
	assert.Error(t, err, keyfunc.ErrNoKey, `"A"`, `"b"`)
}

func TestMap(t *testing.T) {
	assert.Equal(t, "key", keyOf(t, keyfunc.Map(constant("Ann"), strings.ToLower), from("", xff)), "ann")
	_, err := keyfunc.Map(constant("Ann"), func(string) string { return "" })(from("", xff))
	assert.Error(t, err, keyfunc.ErrNoKey)
}

// Keys are digested into Redis, so their spelling is part of the stored format.
func TestKeysKeepTheirSpelling(t *testing.T) {
	assert.Equal(t, "Join", keyfunc.JoinKey("ab", "c"), "2:ab1:c")
	assert.Equal(t, "First", keyfunc.FirstKey(1, "ab"), "1/ab")
	assert.Equal(t, "Global", keyOf(t, keyfunc.Global(), from("", xff)), "global")
}

func TestBadArgumentsGiveAnErrorNotAPanic(t *testing.T) {
	for _, f := range []keyfunc.Func{
		keyfunc.Join(), keyfunc.Join(nil), keyfunc.First(), keyfunc.First(nil), keyfunc.Map(nil, nil), keyfunc.User(nil), keyfunc.User([]int{}),
	} {
		_, err := f(from("", xff))
		assert.Error(t, err, nil, "keyfunc: ")
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"/u/:id", "GET h/f/*", "/{a:[0-9]}/{$}", "/:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, template string) {
		r := routed("GET", "/u/1/x", template)
		assert.Equal(t, "is a path", strings.HasPrefix(r.Route, "/"), strings.Contains(template, "/"))
		assert.Equal(t, "a parameter is part of the path", strings.Contains(r.HTTP.URL.Path, r.Param("id")), true)
	})
}

func TestARequestFromAServeMuxPatternWithoutAMethodHasOneHandler(t *testing.T) {
	for pattern, wanted := range map[string]keyfunc.Dispatch{"/export": keyfunc.AnyMethod, "/": keyfunc.Unseen, "GET /export": keyfunc.OwnRoute} {
		mux, found := http.NewServeMux(), keyfunc.Leftover
		mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			found = keyfunc.NewRequest(r, r.Pattern, nil).Dispatch(http.MethodPost)
		})
		mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/export", nil))
		assert.Equal(t, pattern, found, wanted)
	}
}
