package chat_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/example/gateway/chat"
	"github.com/weir/weir/internal/testkit/assert"
)

const (
	// ask reserves its 32 bytes and 68 tokens.
	ask      = `{"stream":true, "max_tokens":68}`
	reserved = 100

	route = "/v1/chat/completions"
	sse   = "text/event-stream; charset=utf-8"
	plain = "application/json"
	usage = `{"choices":[],"usage":{"total_tokens":42}}`
	done  = "data: [DONE]\n\n"
)

func event(data string) string { return "data: " + data + "\n\n" }

func says(text string) string {
	return event(`{"choices":[{"delta":{"content":"` + text + `"}}],"usage":null}`)
}

// answers sends a body at once, and leaves the response open.
func answers(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
		_ = http.NewResponseController(w).Flush()
	}
}

// rig is a gateway in front of a stand-in. Each account has 10 million tokens and two slots.
type rig struct {
	t                 *testing.T
	gateway, upstream *httptest.Server

	mu    sync.Mutex
	bills map[string]int64
}

func start(t *testing.T, upstream http.HandlerFunc) *rig {
	g := &rig{t: t, upstream: httptest.NewServer(upstream), bills: map[string]int64{}}
	t.Cleanup(g.upstream.Close)
	limiter, err := core.NewLocal(core.Options{OnUsage: func(_ context.Context, u core.Usage) {
		if u.Name == chat.TokensRule {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.bills[u.Key] += u.Units
		}
	}})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	handler, err := chat.New(limiter, chat.Options{
		Upstream: g.upstream.URL, UpstreamKey: "upstream-key",
		Accounts: map[string]string{"k": "alice", "k2": "alice", "b": "bob"},
		Budget:   core.Quota{Max: 10_000_000, Per: core.Month}, Parallel: 2,
	})
	assert.OK(t, err)
	g.gateway = httptest.NewServer(handler)
	t.Cleanup(g.gateway.Close)
	return g
}

// request returns a call from alice, with headers given as names and values in turn.
func (g *rig) request(body string, headers ...string) *http.Request {
	r, err := http.NewRequestWithContext(g.t.Context(), http.MethodPost, g.gateway.URL+route, strings.NewReader(body))
	assert.OK(g.t, err)
	r.Header.Set("Authorization", "Bearer k")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func (g *rig) open(r *http.Request) *http.Response {
	g.t.Helper()
	response, err := g.gateway.Client().Do(r)
	assert.OK(g.t, err)
	g.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// call requires a response that ends cleanly, and returns its body.
func (g *rig) call(r *http.Request, status int) string {
	g.t.Helper()
	response := g.open(r)
	body, err := io.ReadAll(response.Body)
	assert.OK(g.t, err)
	assert.Equal(g.t, "status", response.StatusCode, status)
	return string(body)
}

// billed closes the gateway, which waits for its handlers, and checks alice's bill and that there is no other.
func (g *rig) billed(wanted int64) {
	g.t.Helper()
	g.gateway.Close()
	g.mu.Lock()
	defer g.mu.Unlock()
	assert.Equal(g.t, "alice's bill", g.bills["alice"], wanted)
	delete(g.bills, "alice")
	assert.Equal(g.t, "other bills", len(g.bills), 0)
}
