package examples_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

func Example_gateway() {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/hints") {
			w.WriteHeader(http.StatusEarlyHints)
		}
		if r.URL.Path == "/hints/crash" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("X-RateLimit-Remaining", "5000")
	}))
	defer backend.Close()
	upstream, _ := url.Parse(backend.URL)
	limiter := newLimiter()

	limit := nethttp.MustNew(limiter, nethttp.Options{Rules: []nethttp.Rule{
		{Name: "gateway", Key: keyfunc.IP(), Limit: core.SlidingLog{Max: 3, Per: time.Minute}},
	}})
	gateway := limit(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
		r.SetXForwarded()
	}})

	server := httptest.NewServer(gateway)
	defer server.Close()
	for _, path := range []string{"/", "/hints", "/hints/crash", "/"} {
		response, err := http.Get(server.URL + path)
		if err != nil {
			panic(err)
		}
		_ = response.Body.Close()
		fmt.Println(response.StatusCode, response.Header.Values("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 [2]
	// 200 [1]
	// 502 [0]
	// 429 [0]
}
